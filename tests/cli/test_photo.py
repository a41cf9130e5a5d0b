"""One photo as a command's input, and how it is prepared."""

import json
import math

import numpy as np
import pytest
from PIL import Image

import graphs
from pictures import MEAN, STD, assert_shows, centre, colour_model, mirror, picture

BILINEAR, BICUBIC = Image.Resampling.BILINEAR, Image.Resampling.BICUBIC
PHOTO = picture(75, 110)
OPEN = "n, 3, h, w"
VIT = {"image_processor_type": "ViTImageProcessor"}
STATISTICS = {"image_mean": MEAN, "image_std": STD}


@pytest.fixture
def prepare(cli, tmp_path):
    """Gives what the model received, and standard error."""
    PHOTO.save(tmp_path / "photo.png")

    def run(*flags, shape="n, 3, 28, 28", element="float", config=None, status=0):
        if config is not None:
            text = config if isinstance(config, bytes) else json.dumps(config).encode()
            (tmp_path / "preprocessor_config.json").write_bytes(text)
        model = graphs.save(mirror(shape, element), tmp_path)
        done = cli("run", model, tmp_path / "photo.png", "--no-jit", "-o", tmp_path, *flags, status=status)
        return None if status else np.load(tmp_path / "y.npy")[0], done.stderr

    return run


def test_the_demo(cli, digits):
    flags = ["--crop", "none", "--mean", 0, "--std", 1, "--top", 1, "--labels", digits / "labels.txt"]
    done = cli("run", digits / "digits.onnx", digits / "seven.png", *flags)
    assert (
        done.stdout.split()[-1] == "seven" and "stretched to 28x28" in done.stderr and "grey" in done.stderr
    )


@pytest.mark.parametrize(("shape", "side", "resize"), [("n, 3, 28, 28", 28, 32), (OPEN, 224, 256)])
def test_imagenet_is_the_default_and_is_printed(prepare, shape, side, resize):
    planes, said = prepare(shape=shape)
    assert_shows(planes, centre(PHOTO, resize, side, side), MEAN, STD)
    assert f"short side to {resize}, centre {side}x{side}, bilinear" in said and "0.485,0.456,0.406" in said


def test_flags(prepare):
    planes, _ = prepare("--resize", 40, "--interpolation", "bicubic", "--mean", 0.5, "--std", "1/4,1,2")
    assert_shows(planes, centre(PHOTO, 40, 28, 28, BICUBIC), 0.5, (0.25, 1, 2))
    planes, _ = prepare("--crop", "5,6,50,40", "--size", "10x20", "--bgr", shape=OPEN)
    assert_shows(planes[::-1], PHOTO.crop((5, 6, 55, 46)).resize((20, 10), BILINEAR), MEAN, STD)
    planes, _ = prepare("--short-side", "30,40", "--rescale", 1, "--mean", 0, "--std", 255, shape=OPEN)
    assert_shows(planes, PHOTO.resize((40, 27), BILINEAR))
    pixels, said = prepare("--crop", "letterbox", "--fill", "1,2,3", shape="n, 28, 28, 3", element="uint8")
    assert pixels[0, 0].tolist() == [1, 2, 3] and "NHWC, uint8, not normalised" in said


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--size 30", "has the height 28"),
        ("--size 0", "--size expects"),
        ("--crop middle", "--crop expects"),
        ("--crop none --resize 9", "--resize is for a centre crop"),
        ("--mean 1,2", "--mean expects"),
        ("--std 0", "--std expects"),
        ("--fill 256", "--fill expects"),
        ("--interpolation lanczos", "--interpolation expects"),
        ("--short-side 9", "leave its size open"),
    ],
)
def test_bad_flags(prepare, flags, cause):
    assert cause in prepare(*flags.split(), status=2)[1]


@pytest.mark.parametrize(
    ("config", "wanted", "mean", "std"),
    [
        (
            {"feature_extractor_type": "ConvNextFeatureExtractor", "size": 28, "crop_pct": 0.8, **STATISTICS},
            centre(PHOTO, 35, 28, 28, BICUBIC, math.floor),
            MEAN,
            STD,
        ),
        (VIT | {"size": 28, "do_resize": True}, PHOTO.resize((28, 28), BILINEAR), 0.5, 0.5),
        (
            {"image_processor_type": "BitImageProcessor", "size": {"shortest_edge": 31}, "resample": 2.0}
            | {"crop_size": {"height": 20, "width": 30}, "do_convert_rgb": True, **STATISTICS},
            centre(PHOTO, 31, 20, 30, BILINEAR, math.floor),
            MEAN,
            STD,
        ),
        (
            {
                "image_processor_type": "DeiTImageProcessorFast",
                "size": 32,
                "crop_size": 28,
                "do_normalize": False,
            },
            PHOTO.resize((32, 32), BICUBIC).crop((2, 2, 30, 30)),
            0,
            1,
        ),
        (
            {"feature_extractor_type": "DetrFeatureExtractor", "size": 30, "max_size": 40, "do_pad": True},
            PHOTO.resize((40, 27), BILINEAR),
            MEAN,
            STD,
        ),
    ],
    ids=["convnext", "vit", "bit", "deit", "detr"],
)
def test_a_config_beside_the_model(prepare, config, wanted, mean, std):
    planes, said = prepare(shape=OPEN, config=config)
    assert_shows(planes, wanted, mean, std)
    assert "preprocessor_config.json' says" in said and "not applied" not in said


def test_flags_come_after_a_config(prepare):
    settings = VIT | {"size": 50, "resample": 1, "colour": "sepia"}
    config = json.dumps(settings, indent=1).replace("\n", "\r\n").encode("utf-8-sig")
    planes, said = prepare("--crop", "none", "--interpolation", "bicubic", config=config)
    assert_shows(planes, PHOTO.resize((28, 28), BICUBIC), 0.5, 0.5)
    assert '"colour" is not applied' in said
    assert "as for ImageNet" in prepare("--preprocess", "imagenet")[1]


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (VIT | {"size": 28, "do_thumbnail": True}, '"do_thumbnail" is true, a step that Ingot lacks'),
        (VIT | {"size": 50}, "does not give photos the size of input 'x'"),
        (b'{"size": 28,\n}', "line 2"),
    ],
)
def test_a_config_that_cannot_be_honoured(prepare, config, cause):
    assert cause in prepare(config=config, status=1)[1]


@pytest.fixture
def red(tmp_path):
    Image.new("RGB", (20, 30), "red").save(tmp_path / "red", "JPEG")
    return tmp_path / "red"


def test_a_fixed_batch_is_filled_but_not_shown(cli, tmp_path, red):
    done = cli("run", graphs.save(colour_model(4), tmp_path), f"x={red}", "--top", 1, "--json", "--no-jit")
    (output,) = json.loads(done.stdout)["outputs"]
    assert output["shape"] == [1, 3] and [row[0]["class"] for row in output["top"]] == [0]


def test_a_bad_photo_is_named(cli, tmp_path, red):
    model = graphs.save(colour_model(), tmp_path)
    (tmp_path / "cut.JPG").write_bytes(red.read_bytes()[:100])
    assert "cut.JPG': " in cli("bench", model, red, tmp_path / "cut.JPG", "--no-jit", status=1).stderr
    assert "absent.png': cannot read" in cli("run", model, tmp_path / "absent.png", status=1).stderr
    assert "limit" in cli("run", model, red, "--max-pixels", 599, "--no-jit", status=1).stderr


def test_the_other_commands_show_the_operator(cli, tmp_path, red):
    model = graphs.save(colour_model(), tmp_path)
    plan = json.loads(cli("explain", model, "--preprocess", "auto", "--json").stdout)
    assert plan["kernels"][0]["nodes"] == ["preprocess"] and plan["sizes"] == {"n": 1}
    for stage in ["--after", "onnx"], []:
        assert "preprocess" in cli("graph", model, "--crop", "letterbox", *stage).stdout
    assert "sequence" in cli("inspect", model, "--preprocess", "auto").stdout
    assert "PrepareImages" in cli("profile", model, red, "--runs", 2, "--no-jit").stdout
    assert (
        json.loads(cli("bench", model, red, red, "--runs", 2, "--seconds", 0.01, "--json").stdout)["runs"]
        == 2
    )
    assert "agree" in cli("check", model, red).stdout
