"""A forked child cannot use its parent's GPU, and must not hang for trying."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.unsanitized

PROGRAM = """
import os, signal, sys
import graphs, ingot

model, feeds = graphs.parse("(float[n] x) => (y) { y = Neg (x) }"), {"x": graphs.normal(3)}
try:
    loaded, tensor = graphs.load(model, device="opencl:0,1"), ingot.to_device(feeds["x"], "opencl")
except ingot.UnsupportedError as error:
    sys.exit(print("no device:", error))
loaded.run(feeds)
if not os.fork():
    signal.alarm(60)
    try:
        loaded.run(feeds)
    except ingot.UnsupportedError as error:
        print(error, flush=True)
    del loaded, tensor
    os._exit(0)
assert os.wait()[1] == 0
graphs.assert_close(loaded.run(feeds)["y"], -feeds["x"])
"""


def test_a_child_is_refused_a_run_and_can_free_the_model(root):
    pocl = {"POCL_DEVICES": "pthread pthread", "POCL_CACHE_DIR": f"{os.environ['INGOT_CACHE_DIR']}/pocl"}
    said = subprocess.check_output(
        [sys.executable, "-c", PROGRAM], cwd=root / "tests", env=pocl | dict(os.environ), text=True
    )
    if said.startswith("no device"):
        pytest.skip(said)
    assert "opencl:0 cannot be used in a process that was forked" in said
