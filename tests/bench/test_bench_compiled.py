"""The benchmark of compiled libraries, whose C programs must give the loaded model's answer."""

import numpy as np
import pytest

from ingot_bench import compiled
from ingot_bench.engines import Job


@pytest.mark.unsanitized
def test_a_row_has_every_figure(digits):
    job = Job(digits / "digits.onnx", {"image": np.load(digits / "seven.npy")}, {}, threads=1)
    name, *cells = compiled.row("digits", job, rounds=1).strip("| ").split(" | ")
    assert name == "digits" and len(cells) == compiled.HEADER.count("---:")
    assert 20 < float(cells[0]) < 300
