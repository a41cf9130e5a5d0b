"""What `models` adds to `check`: state carried between runs, cosine similarity, and downloads."""

import math
import sys
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest

from ingot_bench import downloads
from ingot_bench.accuracy import cosine_distance
from ingot_bench.cases import Case
from ingot_bench.catalogue import MODELS
from ingot_bench.check import check


def test_an_error_that_only_adds_up_over_steps_is_found(monkeypatch):
    drifting = SimpleNamespace(
        run=lambda feeds: {"next": feeds["state"] * np.float32(1.00004)},
        stats={"backend": "jit", "kernels": 1, "kernels_compiled": 1, "cache_hits": 0},
    )
    monkeypatch.setitem(sys.modules, "ingot", SimpleNamespace(load=lambda *_, **__: drifting))
    one = np.ones(1, np.float32)
    cases = [
        Case(f"step {step}", {"state": one}, {"next": one}, {"state": "next"} if step > 1 else {})
        for step in (1, 2, 3)
    ]
    verdict = check(MODELS["silero-vad-published"], "model.onnx", cases, jit=True, thread_counts=[1])
    assert verdict.failures == ["step 3: relative L2 error 1.2e-04"]


@pytest.mark.parametrize(
    ("second_item", "distance"),
    [([0, 5], 0), ([3, 4], 0.2), ([0, -1], 2), ([0, 0], 1), ([0, np.nan], math.inf)],
)
def test_cosine_distance_is_that_of_the_worst_item(second_item, distance):
    actual, expected = np.float32([[100, 0], second_item]), np.float32([[100, 0], [0, 1]])
    assert cosine_distance({"y": actual}, {"y": expected}) == pytest.approx(distance)


def test_a_file_is_read_out_of_a_wheel_and_a_missing_wheel_is_named(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "voices-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("voices/model.onnx", b"weights")
        wheel.writestr("voices-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: voices\nVersion: 1\n")
        wheel.writestr("voices-1.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    assert downloads.from_wheel("voices==1", "voices/model.onnx") == b"weights"
    with pytest.raises(downloads.DownloadError, match="could not download voices==2"):
        downloads.from_wheel("voices==2", "voices/model.onnx")
