"""The benchmark of more threads than cores."""

import os

import numpy as np

from ingot_bench import crowding
from ingot_bench.engines import Job


def test_a_row_has_every_figure_and_the_affinity_is_put_back(digits):
    allowed = os.sched_getaffinity(0)
    job = Job(digits / "digits.onnx", {"image": np.load(digits / "seven.npy")}, {}, threads=1)
    name, *cells = crowding.row("digits", job, cores=1, rounds=2, idle_seconds=0.01).strip("| ").split(" | ")
    assert name == "digits" and cells[0] == "1" and len(cells) == crowding.HEADER.count("---:")
    assert os.sched_getaffinity(0) == allowed
