"""The benchmark of the interfaces, each of which must give the loaded model's answer."""

import numpy as np
import pytest

from ingot_bench import interfaces
from ingot_bench.engines import Job


@pytest.mark.unsanitized
def test_every_interface_is_timed(digits, build):
    job = Job(digits / "digits.onnx", {"image": np.load(digits / "seven.npy")}, {}, threads=1)
    native, *others = interfaces.cells(job, build, rounds=1, turn_seconds=0.001)
    assert float(native.replace(",", "")) > 0
    assert len(others) == interfaces.HEADER.count("---:") - 2


def test_a_cost_is_a_time_for_short_runs_and_a_share_for_long_ones():
    assert interfaces.cost([3e-6, 4e-6, 9e-6], [1e-6, 2e-6, 3e-6]) == "+2.0 µs"
    assert interfaces.cost([1.03, 2.06, 9], [1, 2, 3]) == "+3%"
