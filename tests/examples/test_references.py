"""What the documents point to must exist: links, paths in the tree, and quoted code."""

import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.unsanitized

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("bench/*.md"), *ROOT.glob("examples/*/*.md")]
# A path may start at the root, at the page, or in src/.
FOLDERS = [folder.name for folder in (ROOT / "src").iterdir()] + ["src", "tests", "scripts", "cmake", "bench"]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_paths_lead_somewhere(page):
    text = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{file}#{anchor}"
    paths = re.findall(rf"`((?:{'|'.join(FOLDERS)})/[\w./-]*)`", text)
    starts = ROOT, page.parent, ROOT / "src"
    assert [path for path in paths if not any((start / path).exists() for start in starts)] == []


def test_the_contributors_examples_are_the_real_code():
    text = (ROOT / "CONTRIBUTING.md").read_text()
    excerpts = re.findall(r"```(?:c|python)\n *(?://|#) (\S+)\n(.*?)```", text, re.DOTALL)
    assert len(excerpts) == len(re.findall(r"```(?:c|python)\n", text)) > 0
    for path, excerpt in excerpts:
        source = {line.strip() for line in (ROOT / path).read_text().splitlines()}
        assert {line.strip() for line in excerpt.splitlines()} - source <= {"", "..."}, path
