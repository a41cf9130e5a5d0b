"""C, Python, the command and a compiled library prepare a photo alike."""

import json
from pathlib import Path

import numpy as np
import pytest

import graphs
import ingot
from pictures import MEAN, STD, assert_shows, centre, mirror, picture
from programs import output

PHOTO = picture(333, 500)
LEVIT = {"image_processor_type": "LevitImageProcessor", "size": 28, "crop_size": 28, "resample": 2}


@pytest.fixture(scope="module")
def program(root, build, tmp_path_factory):
    path, source = tmp_path_factory.mktemp("c") / "prepare", Path(__file__).parent / "programs" / "prepare.c"
    output("cc", source, f"-I{root}/include", f"-L{build}", "-lingot", f"-Wl,-rpath,{build}", "-o", path)
    return path


@pytest.fixture
def fronts(cli, program, tmp_path):
    """The pixels on which all three agree."""
    photo, saved = tmp_path / "photo.png", tmp_path / "y.npy"
    PHOTO.save(photo)

    def prepare(shape, python, flags, c):
        model = graphs.save(mirror(shape), tmp_path)
        wanted = ingot.load(model, jit=False, preprocess=python).run({"x": [photo]})["y"]
        cli("run", model, photo, "--no-jit", "-o", tmp_path, *flags)
        np.testing.assert_array_equal(np.load(saved), wanted)
        saved.unlink()
        output(program, model, photo, saved, c)
        np.testing.assert_array_equal(np.load(saved), wanted)
        return wanted[0]

    return prepare


@pytest.mark.unsanitized
@pytest.mark.parametrize(("side", "resize"), [(28, 32), (112, 128), (224, 256), (300, 342)])
def test_one_rule_for_the_centre(fronts, side, resize):
    shape, plain = f"n, 3, {side}, {side}", ["--mean", 0, "--std", 1]
    planes = fronts(shape, {}, plain, "")
    assert_shows(planes, centre(PHOTO, resize, side, side))
    np.testing.assert_array_equal(
        fronts(shape, {"crop": "center"}, [*plain, "--crop", "center"], "center"), planes
    )
    alone = ingot.image.decode(np.asarray(PHOTO), side, "center", dtype="float32", layout="NCHW")
    np.testing.assert_array_equal(alone, planes)


@pytest.mark.unsanitized
def test_a_centre_that_is_not_square_is_as_large_as_fits(fronts):
    assert_shows(fronts("n, 3, 40, 30", {}, ["--mean", 0, "--std", 1], "center"), centre(PHOTO, 40, 40, 30))


@pytest.mark.unsanitized
def test_auto(fronts, tmp_path):
    assert_shows(fronts("n, 3, h, w", "auto", [], "auto"), centre(PHOTO, 256, 224, 224), MEAN, STD)
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(LEVIT))
    assert_shows(fronts("n, 3, h, w", "auto", [], "auto"), centre(PHOTO, 32, 28, 28), MEAN, STD)


@pytest.mark.parametrize("preprocess", [{}, "auto"])
def test_the_demo_reads_a_seven(digits, preprocess):
    model = ingot.load(digits / "digits.onnx", jit=False, preprocess=preprocess)
    assert model.run({"image": [digits / "seven.png"]})["probabilities"].argmax() == 7


@pytest.mark.unsanitized
def test_a_library_says_what_it_holds(cli, tmp_path):
    model, library = graphs.save(mirror("n, 3, h, w"), tmp_path), tmp_path / "levit.so"
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(LEVIT))
    PHOTO.save(tmp_path / "photo.png")
    words = ingot.compile(model, library, preprocess="auto")["images"]
    assert words.startswith("short side to 32, centre 28x28, bilinear; RGB") and "0.485,0.456,0.406" in words
    assert words in (tmp_path / "levit.h").read_text()
    opened = ingot.load_compiled(library)
    assert (
        opened.description["images"] == ingot.load(model, jit=False, preprocess="auto").description["images"]
    )
    assert_shows(opened.run({"x": [tmp_path / "photo.png"]})["y"][0], centre(PHOTO, 32, 28, 28), MEAN, STD)
    for said in cli("inspect", library).stdout, cli("run", library, tmp_path / "photo.png").stderr:
        assert all(part in said for part in words.split("; "))
