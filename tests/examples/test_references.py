"""What the documents point to must exist: links, paths in the tree, and quoted code."""

import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.unsanitized

ROOT = Path(__file__).parents[2]
PAGES = [
    *ROOT.glob("*.md"),
    *ROOT.glob("docs/**/*.md"),
    *ROOT.glob("bench/*.md"),
    *ROOT.glob("examples/*/*.md"),
]
# A path may start at the root, at the page, or in src/.
FOLDERS = [folder.name for folder in (ROOT / "src").iterdir()] + ["src", "tests", "scripts", "cmake", "bench"]
SOURCES = {".c", ".h", ".inc", ".py", ".cmake"}


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def links_of(page):
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_paths_lead_somewhere(page):
    for file, anchor in links_of(page):
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{file}#{anchor}"
    paths = re.findall(rf"`((?:{'|'.join(FOLDERS)})/[\w./-]*)`", prose_of(page))
    starts = ROOT, page.parent, ROOT / "src"
    assert [path for path in paths if not any((start / path).exists() for start in starts)] == []


def test_the_code_names_only_pages_that_exist():
    folders = "bench", "cmake", "include", "python", "scripts", "src", "tests"
    files = [file for folder in folders for file in (ROOT / folder).rglob("*") if file.suffix in SOURCES]
    named = {page for file in files for page in re.findall(r"docs/[\w/-]+\.md", file.read_text())}
    assert named and [page for page in named if not (ROOT / page).exists()] == []


def test_every_page_and_picture_is_linked_to():
    linked = {(page.parent / file).resolve() for page in PAGES for file, _ in links_of(page)}
    files = [*ROOT.glob("docs/**/*.md"), *ROOT.glob("docs/images/*")]
    assert [file for file in files if file.resolve() not in linked] == []


def test_the_contributors_examples_are_the_real_code():
    text = (ROOT / "CONTRIBUTING.md").read_text()
    excerpts = re.findall(r"```(?:c|python)\n *(?://|#) (\S+)\n(.*?)```", text, re.DOTALL)
    assert len(excerpts) == len(re.findall(r"```(?:c|python)\n", text)) > 0
    for path, excerpt in excerpts:
        source = {line.strip() for line in (ROOT / path).read_text().splitlines()}
        assert {line.strip() for line in excerpt.splitlines()} - source <= {"", "..."}, path
