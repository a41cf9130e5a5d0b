"""What the last release compiled still opens, and its header still goes with today's.

The release is built from the repository's history.
"""

import itertools
import shutil
import subprocess
import threading

import numpy as np
import pytest

import graphs
import ingot
from programs import output

RELEASE = "c96877c"
MODEL = """(float[n, 8] x, int64 turns, string[m] words) => (y, count, both, list) {
    y = MatMul (x, weights)
    count = Loop (turns, , turns) <body = body (int64 i, bool c, int64 h) => (c, g) { g = Add (h, i) }>
    both = Concat <axis = 0> (words, words)
    list = SequenceConstruct (x, y) }"""
WEIGHTS = graphs.normal(8, 8)
FEEDS = {"x": graphs.normal(3, 8), "turns": 4, "words": np.array(["a", "bc"], object)}

pytestmark = pytest.mark.unsanitized


@pytest.fixture(scope="module")
def library(root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    export = ["git", "-C", root, "archive", "-o", folder / "source.tar", RELEASE]
    if not shutil.which("git") or subprocess.run(export, capture_output=True, check=False).returncode:
        pytest.skip(f"this checkout lacks the history that holds {RELEASE}")
    output("tar", "xf", "source.tar", cwd=folder)
    parts = [f"-DINGOT_{part}=OFF" for part in ("TESTS", "IMAGE", "GPU")]
    output("cmake", "-S", folder, "-B", folder / "build", "-G", "Ninja", "-DCMAKE_BUILD_TYPE=None", *parts)
    output("ninja", "-C", folder / "build", "ingot_command")
    model = graphs.save(graphs.parse(MODEL, weights=WEIGHTS), folder)
    output(folder / "build" / "ingot", "compile", model, "-o", folder / "old.so", "--target", "portable")
    return folder / "old.so"


def test_it_gives_every_kind_of_output(library):
    result = ingot.load_compiled(library).run(FEEDS)
    np.testing.assert_allclose(result["y"], FEEDS["x"] @ WEIGHTS, atol=1e-5)
    assert result["count"] == 10 and result["both"].tolist() == ["a", "bc", "a", "bc"]
    np.testing.assert_array_equal(result["list"], [FEEDS["x"], result["y"]])


def test_its_runs_can_be_limited_and_ended(library):
    model = ingot.load_compiled(library, max_run_bytes=1 << 20)
    with pytest.raises(ingot.LimitError):
        model.run(FEEDS | {"x": np.zeros((1 << 16, 8), np.float32)})
    with pytest.raises(ingot.TimedOutError):
        model.run(FEEDS | {"turns": 2**62}, timeout=0.02)
    cancel = threading.Event()
    threading.Timer(0.02, cancel.set).start()
    with pytest.raises(ingot.CancelledError):
        model.run(FEEDS | {"turns": 2**62}, cancel=cancel)
    assert model.run(FEEDS)["count"] == 10


def test_a_stream_keeps_its_state_for_it(library):
    stream = ingot.load_compiled(library).stateful({"count": "turns"})
    feeds = {name: value for name, value in FEEDS.items() if name != "turns"}
    assert [list(stream.run(feeds)) for _ in range(2)] == [["y", "both", "list"]] * 2


def test_the_command_describes_it(library, cli):
    assert "words" in cli("inspect", library).stdout


@pytest.mark.parametrize("language", ["c", "c++"])
def test_its_header_goes_with_new_ones_in_any_order(library, digits_library, root, language):
    headers = [library.with_suffix(".h"), digits_library.with_suffix(".h"), "ingot/ingot.h"]
    for order in itertools.permutations(headers):
        text = "".join(f'#include "{name}"\n' for name in order)
        text += "ingot_status ended = INGOT_CANCELLED;\ningot_entry_v2 controls;\nold_context *context;\n"
        flags = ["-fsyntax-only", "-Wall", "-Werror", "-I", root / "include"]
        output("cc", "-x", language, *flags, "-", input=text)
