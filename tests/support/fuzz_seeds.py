"""A pytest plugin that saves the small files that tests make, as seeds for the fuzz targets.

pytest -p fuzz_seeds --seeds=FOLDER     writes FOLDER/onnx, npy, pb, image and exif
"""

import hashlib
import io
from pathlib import Path

import onnx
import pytest
from PIL import Image

MOST_BYTES = 8192
TARGETS = {".onnx": "onnx", ".npy": "npy", ".npz": "npy", ".pb": "pb"}
TARGETS |= dict.fromkeys([".jpg", ".png", ".webp", ".bmp", ".tif", ".pnm"], "image")
EXIF_MARK = b"Exif\0\0"


def pytest_addoption(parser):
    parser.addoption("--seeds", type=Path, required=True, help="where to save seeds for the fuzz targets")


def keep(config, target, data):
    if 0 < len(data) <= MOST_BYTES:
        folder = config.option.seeds / target
        folder.mkdir(parents=True, exist_ok=True)
        (folder / hashlib.sha1(data).hexdigest()).write_bytes(data)


def pytest_configure(config):
    """Watches the calls through which tests turn models, tensors and images into bytes."""
    config.option.seeds = config.option.seeds.absolute()

    def watch(owner, name, target, written):
        original = getattr(owner, name)

        def watched(self, *arguments, **options):
            result = original(self, *arguments, **options)
            keep(config, target, written(result, *arguments[:1]))
            return result

        setattr(owner, name, watched)

    def in_memory(_, file=None):
        return file.getvalue() if isinstance(file, io.BytesIO) else b""

    watch(onnx.ModelProto, "SerializeToString", "onnx", lambda data: data)
    watch(onnx.TensorProto, "SerializeToString", "pb", lambda data: data)
    watch(Image.Exif, "tobytes", "exif", lambda data, *_: data.removeprefix(EXIF_MARK))
    watch(Image.Image, "save", "image", in_memory)


@pytest.fixture(autouse=True)
def keep_files(request):
    """Saves what a test leaves in its temporary folder."""
    folder = request.getfixturevalue("tmp_path") if "tmp_path" in request.fixturenames else None
    yield
    for path in folder.iterdir() if folder else ():
        if path.suffix in TARGETS and path.is_file() and path.stat().st_size <= MOST_BYTES:
            keep(request.config, TARGETS[path.suffix], path.read_bytes())
