"""A build with the image and GPU parts switched off needs neither, and says so when one is asked for."""

import os
import subprocess

import pytest
from PIL import Image

import graphs
from programs import output

pytestmark = pytest.mark.unsanitized


@pytest.fixture(scope="module")
def built(source, settings, env, outside):
    known = outside / "known to pkg-config"
    known.mkdir()
    for package in "jansson", "libxxhash":
        (known / f"{package}.pc").symlink_to(output("pkg-config", "--path", package).strip())
    env = env | {"PKG_CONFIG_LIBDIR": str(known), "PKG_CONFIG_PATH": ""}
    options = ["-DINGOT_IMAGE=OFF", "-DINGOT_GPU=OFF", "-DINGOT_TESTS=OFF"]
    output(
        "cmake", "-B", "build", *options, f"-DINGOT_WERROR={settings['INGOT_WERROR']}", cwd=source, env=env
    )
    output(
        "cmake", "--build", "build", "--target", "installable", "-j", str(os.cpu_count()), cwd=source, env=env
    )
    return source / "build"


def refusal(built, *arguments):
    done = subprocess.run([built / "ingot", *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == 1, done.stderr
    return done.stderr


def test_runs_a_model_with_no_image_library(built, digits):
    printed = output(built / "ingot", "run", digits / "digits.onnx", digits / "seven.npy", "--top=1")
    assert printed.split()[-3::2] == ["7", "seven"]
    needed = output("ldd", built / "libingot.so", built / "ingot")
    assert "jansson" in needed and not any(
        name in needed for name in ("libjpeg", "libpng", "libwebp", "libtiff")
    )


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
def test_a_photo_is_refused(built, tmp_path, suffix):
    model = graphs.parse("(float[1, 3, 32, 32] x) => (float[1, 3, 1, 1] y) { y = GlobalAveragePool (x) }")
    Image.new("RGB", (40, 40)).save(photo := tmp_path / f"photo.{suffix}")
    assert "built with INGOT_IMAGE=OFF" in refusal(built, "run", graphs.save(model, tmp_path), photo)


@pytest.mark.parametrize("device", ["cuda", "opencl:0"])
def test_a_gpu_is_refused(built, digits, device):
    assert "built with INGOT_GPU=OFF" in refusal(built, "run", digits / "digits.onnx", "--device", device)
    assert "INGOT_GPU=OFF" in output(built / "ingot", "devices", "--json")


def test_a_compiled_library_refuses_photos_too(built, digits, tmp_path):
    library = tmp_path / "digits.so"
    output(
        built / "ingot", "compile", digits / "digits.onnx", "-o", library, "--crop=none", "--target=portable"
    )
    assert "built with INGOT_IMAGE=OFF" in refusal(built, "run", library, digits / "seven.png")
