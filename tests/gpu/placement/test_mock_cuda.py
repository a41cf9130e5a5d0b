"""The executor's use of CUDA's streams and addresses, on the mock driver, which aborts if it is misused."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.unsanitized

PROGRAM = """
import contextlib, sys
from types import SimpleNamespace
import graphs, ingot, placed
from graphs import normal

model = placed.named("(float[n] x, float[n] z) => (y) { y = Add (x, z) }")
with ingot.profile() as profile:
    placed.check(model, "cuda:0,2", {"x": normal(5), "z": normal(5, seed=1)})
assert [row["calls"] for row in profile.tables()["kernels"] if row["device"] != "cpu"] == [2]

loaded = graphs.load(model, device="cuda:2")
x = ingot.to_device(normal(7), "cuda:2")
y = loaded.run({"x": x, "z": x}, on_device=True)["y"]
assert (loaded.stats["backend"], y.__dlpack_device__()) == ("cuda", (2, 2))
loaded.run({"x": y, "z": normal(7)}, out={"y": x})
graphs.assert_close(x.numpy(), 3 * normal(7))

# PyTorch exports a tensor only while its device is the current one.
class Tensor:
    current = 0
    __dlpack_device__ = x.__dlpack_device__

    def __dlpack__(self, stream):
        if Tensor.current != 2:
            raise BufferError("Can't export tensors on a different CUDA device index")
        return x.__dlpack__()

@contextlib.contextmanager
def device(index):
    before, Tensor.current = Tensor.current, index
    yield
    Tensor.current = before

sys.modules["torch"] = SimpleNamespace(Tensor=Tensor, cuda=SimpleNamespace(device=device))
graphs.assert_close(loaded.run({"x": Tensor(), "z": normal(7)})["y"], 4 * normal(7))
assert Tensor.current == 0
"""


def test_two_devices_and_tensors_that_stay(root, build):
    mock = build / "tests" / "mock"
    if not (mock / "libcuda.so.1").exists():
        pytest.skip("the mock driver is built with the C tests")
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM],
        cwd=root / "tests",
        env=os.environ | {"LD_LIBRARY_PATH": str(mock)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
