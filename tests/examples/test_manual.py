"""Every example in the manual runs, on the real models, and prints what its page shows."""

import functools
import importlib.metadata
import importlib.util
import json
import os
import re
import shlex
import shutil
import sysconfig
from pathlib import Path

import pytest
from huggingface_hub import model_info

import exports
from manual import Reader, blocks_of, is_shown
from programs import output

pytestmark = pytest.mark.unsanitized

ROOT = Path(__file__).parents[2]
# Its commands are the benchmark's, which tests/bench runs.
MEASUREMENTS = ROOT / "docs" / "performance.md"
PAGES = [ROOT / "README.md", *sorted(set(ROOT.glob("docs/**/*.md")) - {MEASUREMENTS})]
BLOCKS = {page: blocks for page in PAGES if (blocks := blocks_of(page.read_text()))}

# tests/packaging and .ci/run install and build in these ways, and test_ray.py starts Ray with no network.
RUN_ELSEWHERE = re.compile(
    r"pip install |python3 -m venv |\. \S+/activate|scripts/require |make\b|python examples/ray_data/"
)
# These make a model's folder, which is their last word. Any page may use it.
FETCH = re.compile(r"hf download |optimum-cli export |python -m onnxruntime_genai\.models\.builder ")
FETCHES = {
    command.split()[-1]: command
    for blocks in BLOCKS.values()
    for block in blocks
    for command, _ in block.commands
    if FETCH.match(command)
}
PHOTOS = {"cat.png": "chelsea.png", "coffee.png": "coffee.png", "motorcycle.png": "motorcycle_left.png"}


def is_installed(package):
    return any(importlib.metadata.distributions(name=package))


@pytest.fixture(scope="module")
def env(build):
    path = os.pathsep.join([str(build), sysconfig.get_path("scripts"), os.environ["PATH"]])
    return os.environ | {"PATH": path, "HF_HUB_DISABLE_TELEMETRY": "1"}


@pytest.fixture(scope="module")
def lacking(cli):
    """What a block needs if it matches a pattern, for each such thing that is not here."""
    kinds = {device["kind"] for device in json.loads(cli("devices", "--json").stdout)["devices"]}
    needs = [
        (r"\bcuda\b", "a CUDA GPU", "cuda" in kinds),
        (r"\bopencl\b", "an OpenCL device", "opencl" in kinds),
        (r"import torch", "PyTorch", is_installed("torch")),
    ]
    return {pattern: what for pattern, what, is_here in needs if not is_here}


@pytest.fixture(scope="module")
def fetched(tmp_path_factory, env):
    """Gives a folder that one of the manual's commands makes, once for all pages."""
    shared = tmp_path_factory.mktemp("models")

    @functools.cache
    def fetch(name):
        repository = re.search(r" ([\w-]+/[\w.-]+) ", FETCHES[name])[1]
        try:
            model_info(repository)
        except Exception as error:  # the hub's client lets its transport's own errors through
            pytest.skip(f"cannot download {repository}: {error}")
        if repository in exports.BY_REPOSITORY and not is_installed("torch"):
            exports.BY_REPOSITORY[repository](repository, shared / name)
        else:
            output("sh", "-c", FETCHES[name], cwd=shared, env=env)
        return shared / name

    yield fetch
    shutil.rmtree(shared)


def add_photos(folder):
    package = importlib.util.find_spec("skimage") or pytest.skip("scikit-image's photos are not installed")
    folder.mkdir()
    for name, source in PHOTOS.items():
        shutil.copyfile(Path(package.origin).parent / "data" / source, folder / name)


@pytest.mark.parametrize("page", BLOCKS, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_examples_run(page, build, env, lacking, fetched, tmp_path, subtests, request):
    def skip_aloud(block, reason):
        with subtests.test():
            pytest.skip(f"{page.name}:{block.line} {reason}")

    def is_done(command):
        if command.startswith("pip install "):
            words = [re.sub(r"[\[<].*", "", word) for word in shlex.split(command, comments=True)[2:]]
            if absent := [
                word for word in words if re.fullmatch(r"\w[\w-]*", word) and not is_installed(word)
            ]:
                skip_aloud(block, f"names packages that the tests do not install: {', '.join(absent)}")
        elif FETCH.match(command):
            name = command.split()[-1]
            assert command == FETCHES[name], "another page makes that folder in another way"
            provide(name)
            if not command.startswith("hf ") and not is_installed("torch"):
                skip_aloud(block, "exports with PyTorch, so tests/support/exports.py wrote the same model")
        return bool(RUN_ELSEWHERE.match(command) or FETCH.match(command))

    def provide(name):
        if not (tmp_path / name).exists():
            add_photos(tmp_path / name) if name == "photos" else (tmp_path / name).symlink_to(fetched(name))

    if page.parent.name != "guides":  # a guide works outside the checkout
        for name in "examples", "include", "tests":
            (tmp_path / name).symlink_to(ROOT / name)
    (tmp_path / "build").symlink_to(build)
    reader = Reader(tmp_path, env | {"HOME": str(tmp_path)})
    request.addfinalizer(reader.close)
    for place, block in enumerate(BLOCKS[page]):
        if needs := [what for pattern, what in lacking.items() if re.search(pattern, block.text)]:
            skip_aloud(block, f"needs {' and '.join(needs)}")
            continue
        for name in [*FETCHES, "photos"]:
            if re.search(rf"(?<![\w/-]){name}/", block.text):
                provide(name)
        if block.file_name and block.file_name != "CMakeLists.txt":
            assert any(block.file_name in later.text for later in BLOCKS[page][place + 1 :]), block.file_name
        reader.follow(block, is_done)


@pytest.mark.parametrize(
    ("printed", "shown", "matches"),
    [
        ("7   0.98976 seven\n", "7 0.9898 seven", True),
        ("load 12.5 ms", "load 3 ms", True),
        ("a\nb\nc\nb 2", "a\n...\nb 2", True),
        ("3 threads", "2 threads", True),
        ("7 0.9798 seven", "7 0.9898 seven", False),
        ("8 0.9898 seven", "7 0.9898 seven", False),
        ("7 0.9898 eight", "7 0.9898 seven", False),
        ("a\nb", "a", False),
        ("a", "b\n...", False),
        ("a\nb", "...\nb\n...\na", False),
    ],
)
def test_only_what_varies_may_differ(printed, shown, matches):
    assert is_shown(printed, shown, [r"\d+ threads"]) == matches


@pytest.mark.parametrize(
    "page",
    [
        "```sh\nfalse | true\n```",
        "```console\n$ echo 1\n2\n```",
        "```python\n1 / 0\n```",
        "```python\nprint(1)\n```\n```text\n2\n```",
        "```text\nno example prints this\n```",
        "```c\nint fragment;\n```",
    ],
)
def test_a_wrong_example_fails(page, tmp_path, request):
    reader = Reader(tmp_path, dict(os.environ))
    request.addfinalizer(reader.close)
    with pytest.raises(AssertionError):
        for block in blocks_of(page):
            reader.follow(block)
