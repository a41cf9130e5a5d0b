"""The loader with PyTorch, where that is installed."""

import re
import runpy
import sys

import pytest

from image_files import scene
from ingot import image

torch = pytest.importorskip("torch")


def test_a_tensor_shares_the_memory_of_its_batch():
    (batch,) = image.Loader([scene()] * 2)
    assert torch.from_numpy(batch.images).data_ptr() == batch.images.ctypes.data
    assert torch.from_dlpack(batch.images).data_ptr() == batch.images.ctypes.data


def test_the_example_learns(root, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["train_with_loader.py"])
    runpy.run_path(str(root / "examples" / "train_with_loader.py"), run_name="__main__")
    assert int(re.findall(r"(\d+)%", capsys.readouterr().out)[-1]) >= 90
