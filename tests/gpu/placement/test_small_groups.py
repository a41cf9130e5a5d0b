"""Devices whose work-groups are small. PoCL reads its limit when it starts, so each test has a process."""

import json
import os
import subprocess
import sys

import pytest

pytestmark = [pytest.mark.unsanitized, pytest.mark.usefixtures("quick_compiles")]

PROGRAM = """
import graphs, placed
from graphs import normal

text = '(float[n, 300] x) => (y) { p = MatMul (x, w)  y = Softmax (p) }'
model = graphs.parse(text, w=normal(300, 70) / 20)
placed.check(model, "opencl", {"x": normal(3, 300)}, {"x": normal(41, 300)})
"""


def test_kernels_fit_the_device(gpu, root, tmp_path):
    environment = os.environ | {"POCL_MAX_WORK_GROUP_SIZE": "32", "INGOT_KEEP_KERNELS": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], cwd=root / "tests", env=environment, capture_output=True, check=False
    )
    assert done.returncode == 0, done.stderr.decode()
    assert {path.read_text().splitlines()[0] for path in tmp_path.glob("*.cl")} == {"#define THREADS 16"}


def test_one_that_is_too_small_is_left_out_with_the_reason(gpu, cli):
    report = json.loads(cli("devices", "--json", env={"POCL_MAX_WORK_GROUP_SIZE": "8"}).stdout)
    assert "work-groups of fewer than 16 items" in str(report["missing"])
