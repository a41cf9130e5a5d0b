"""Configs of transformers, timm and OpenCLIP. sweep_processors.py compares with the first two."""

import json
import math
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import graphs
import ingot
from pictures import MEAN, STD, assert_shows, centre, encoded, mirror, picture

NEAREST, BILINEAR, BICUBIC = Image.Resampling.NEAREST, Image.Resampling.BILINEAR, Image.Resampling.BICUBIC
PHOTO = picture(75, 110)
OPEN = "n, 3, h, w"
CLIP = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
TIMM = {"input_size": [3, 28, 28], "interpolation": "bicubic", "crop_pct": 0.9, "mean": [0.5] * 3, "std": STD}


def processor(name, **settings):
    return {"image_processor_type": f"{name}ImageProcessor", **settings}


def middle(short_side, side, resample=BICUBIC):
    return centre(PHOTO, short_side, side, side, resample, math.floor)


def stretched(height, width, resample=BILINEAR):
    return PHOTO.resize((width, height), resample)


def padded(image, side, left, top):
    return image.crop((-left, -top, side - left, side - top))


def pixels(model):
    return model.run({"x": [encoded(PHOTO)]})["y"][0]


@pytest.fixture
def load(tmp_path):
    """A model with these files beside it, by their stems."""

    def load_beside(shape=OPEN, preprocess="auto", **files):
        for stem, contents in files.items():
            text = contents if isinstance(contents, bytes) else json.dumps(contents).encode()
            (tmp_path / f"{stem}.json").write_bytes(text)
        return ingot.load(graphs.save(mirror(shape), tmp_path), jit=False, threads=1, preprocess=preprocess)

    return load_beside


@pytest.mark.parametrize(
    ("config", "wanted", "mean", "std"),
    [
        (processor("ViT", size=28), stretched(28, 28), 0.5, 0.5),
        (processor("CLIP", size=30, crop_size=27), middle(30, 27), *CLIP),
        (processor("ConvNext", size=28, crop_pct=0.8), middle(35, 28), 0.5, 0.5),
        (processor("ConvNext", size=384), stretched(384, 384, BICUBIC), 0.5, 0.5),
        (processor("Levit", size=28, crop_size=28), middle(32, 28), MEAN, STD),
        (processor("PoolFormer", size=28, crop_size=28), middle(31, 28), MEAN, STD),
        (processor("Segformer", size=28, do_center_crop=True, crop_size=9), stretched(28, 28), MEAN, STD),
        (processor("Siglip", size={"height": 20, "width": 30}), stretched(20, 30, BICUBIC), 0.5, 0.5),
        (processor("Detr", size=30, max_size=40, do_pad=True), stretched(27, 40), MEAN, STD),
        (processor("RTDetr", size=[20, 30], image_mean=MEAN, image_std=STD), stretched(20, 30), 0, 1),
        (processor("SuperPoint", size=[20, 30]), stretched(20, 30), 0, 1),
        (processor("EfficientNet", size=28, resample=0), stretched(28, 28, NEAREST), 0.5, 0.25),
        (
            processor("EfficientNet", size=28, rescale_offset=True, include_top=False),
            stretched(28, 28, BICUBIC),
            1.5,
            0.5,
        ),
        (
            processor("MobileViT", size=20, crop_size=32, do_normalize=True),
            padded(Image.merge("RGB", stretched(20, 29, BICUBIC).split()[::-1]), 32, 1, 6),
            0,
            1,
        ),
        ({"size": 28, "image_mean": MEAN, "image_std": STD}, stretched(28, 28), MEAN, STD),
    ],
    ids=lambda value: value.get("image_processor_type", "unnamed") if isinstance(value, dict) else "",
)
def test_processors(load, config, wanted, mean, std):
    assert_shows(pixels(load(preprocessor_config=config)), wanted, mean, std)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (processor("Perceiver", size=28), '"PerceiverImageProcessor", a processor that Ingot cannot follow'),
        (processor("Yolos"), "cannot follow"),
        ({"feature_extractor_type": "WhisperFeatureExtractor"}, '"feature_extractor_type" is'),
        (processor("DPT", keep_aspect_ratio=True), '"keep_aspect_ratio" is true, a step that Ingot lacks'),
        (processor("DPT", size=30, ensure_multiple_of=14), "multiples of ensure_multiple_of"),
        (processor("Llava", do_pad=True), '"do_pad" is true'),
        (processor("Detr", pad_size={"height": 900, "width": 900}), '"pad_size" is'),
        (processor("DepthPro", resample=3), '"resample" is 3'),
        (processor("ViT", resample=1), '"resample" is 1'),
        (processor("ViT", size={"longest_edge": 28}), "needs a height and a width"),
        (processor("ViT", size="28"), "other than a length"),
        (processor("ViT", image_std=[1, 2]), "not one number or three"),
        (processor("ViT", do_normalize="no"), "not true or false"),
        (processor("ConvNext", crop_pct=1e-9), "not a share"),
        ({"size": 28, "do_resize": True}, '"image_mean" is absent, and no "image_processor_type"'),
        ({"size": 28, "do_normalize": False, "crop_pct": 0.9}, '"crop_pct" is 0.9, and no'),
        ({"size": 32, "do_normalize": False, "crop_size": 28, "do_center_crop": True}, '"crop_size" is 28'),
        ({"hidden_size": 768}, "none of the keys"),
        ([], "as an object"),
        (b'{"size": 28,\n}', "line 2"),
        ('{"size": 28}'.encode("utf-16"), "save the file as UTF-8"),
    ],
)
def test_what_cannot_be_followed_is_refused(load, config, cause):
    with pytest.raises(ingot.Error, match=r"preprocessor_config\.json") as raised:
        load(preprocessor_config=config)
    assert cause in str(raised.value)


def test_an_early_config_leaves_its_processor_to_the_models_type(load):
    early = {"size": 28, "do_resize": True}
    assert_shows(
        pixels(load(preprocessor_config=early, config={"model_type": "resnet"})), middle(32, 28), 0.5, 0.5
    )
    assert_shows(pixels(load(config={"model_type": "vit_mae"})), stretched(28, 28), 0.5, 0.5)
    with pytest.raises(ingot.UnsupportedError, match="the processor of a yolos"):
        load(config={"model_type": "yolos"})


def test_a_processor_config_comes_first_if_it_speaks_of_images(load):
    vit, clip = processor("ViT", size=28), processor("CLIP", size=30, crop_size=27)
    model = load(preprocessor_config=vit, processor_config={"image_processor": clip})
    assert_shows(pixels(model), middle(30, 27), *CLIP)
    assert_shows(pixels(load(processor_config={"patch_size": 14})), stretched(28, 28), 0.5, 0.5)


@pytest.mark.parametrize(
    ("shape", "config", "wanted"),
    [
        (OPEN, {"architecture": "a", "pretrained_cfg": TIMM}, centre(PHOTO, 31, 28, 28, BICUBIC)),
        (OPEN, {"architecture": "a", **TIMM}, centre(PHOTO, 31, 28, 28, BICUBIC)),
        ("n, 3, 40, 40", {"pretrained_cfg": TIMM}, centre(PHOTO, 44, 40, 40, BICUBIC)),
        (
            "n, 3, 40, 40",
            {"pretrained_cfg": TIMM | {"test_input_size": [3, 40, 40], "test_crop_pct": 1.0}},
            centre(PHOTO, 40, 40, 40, BICUBIC),
        ),
        (
            OPEN,
            {"pretrained_cfg": TIMM | {"crop_mode": "squash", "interpolation": "bilinear"}},
            stretched(31, 31).crop((2, 2, 30, 30)),
        ),
    ],
    ids=["nested", "early", "another size", "the test size", "squash"],
)
def test_timm(load, shape, config, wanted):
    assert_shows(pixels(load(shape, config=config)), wanted, 0.5, STD)


@pytest.mark.parametrize(
    "change", [{"crop_mode": "border"}, {"interpolation": "lanczos"}, {"input_size": [3, 8, 16]}]
)
def test_timm_steps_that_are_refused(load, change):
    with pytest.raises(ingot.UnsupportedError, match=next(iter(change))):
        load(config={"pretrained_cfg": TIMM | change})


def test_open_clip(load):
    config = {"model_cfg": {"vision_cfg": {"image_size": 28}}, "preprocess_cfg": {"resize_mode": "shortest"}}
    assert_shows(pixels(load(open_clip_config=config)), centre(PHOTO, 28, 28, 28, BICUBIC), *CLIP)


@pytest.mark.parametrize("other", [b"[1, 2]", b'{"limit": Infinity}', b"", b'{"crop_pct": 0.5}'])
def test_another_programs_config_is_left_alone(load, other):
    assert_shows(pixels(load("n, 3, 28, 28", config=other)), centre(PHOTO, 32, 28, 28), MEAN, STD)


@pytest.mark.parametrize(
    ("folder", "model"),
    [
        ("", "hub/onnx/model.onnx"),
        ("hub", "onnx/model.onnx"),
        ("hub/onnx", "model.onnx"),
        ("hub/onnx", "./model.onnx"),
        ("hub/onnx", "cached.onnx"),
        ("", "shortcut/model.onnx"),
        ("", "link.onnx"),
    ],
)
def test_the_config_is_found_from_any_folder(tmp_path, monkeypatch, folder, model):
    (tmp_path / "hub" / "onnx").mkdir(parents=True)
    (tmp_path / "hub" / "preprocessor_config.json").write_text(json.dumps(processor("ViT", size=28)))
    (tmp_path / "link.onnx").symlink_to(graphs.save(mirror(OPEN), tmp_path / "hub" / "onnx"))
    (tmp_path / "hub" / "onnx" / "cached.onnx").symlink_to(graphs.save(mirror(OPEN), tmp_path, "blob"))
    (tmp_path / "shortcut").symlink_to("hub/onnx")
    monkeypatch.chdir(tmp_path / folder)
    assert_shows(pixels(ingot.load(model, jit=False, preprocess="auto")), stretched(28, 28), 0.5, 0.5)


@pytest.mark.parametrize("make", [lambda path: path.symlink_to("gone"), os.mkfifo, Path.mkdir])
def test_a_config_that_cannot_be_read_is_not_passed_over(load, tmp_path, make):
    make(tmp_path / "preprocessor_config.json")
    with pytest.raises(ingot.FileError, match="preprocessor_config"):
        load()


def test_a_config_by_its_path_or_folder(load, tmp_path):
    load(preprocessor_config=processor("ViT", size=28), other={"pretrained_cfg": TIMM})
    assert_shows(
        pixels(load(preprocess=tmp_path / "other.json")), centre(PHOTO, 31, 28, 28, BICUBIC), 0.5, STD
    )
    from_bytes = graphs.load(mirror(OPEN), jit=False, preprocess=str(tmp_path))
    assert_shows(pixels(from_bytes), stretched(28, 28), 0.5, 0.5)
    assert_shows(pixels(load(preprocess="imagenet")), centre(PHOTO, 256, 224, 224), MEAN, STD)
    with pytest.raises(ingot.FileError, match="'automatic'"):
        load(preprocess="automatic")


def test_options_replace_parts_of_a_config_even_with_zeros(load):
    clip = processor("CLIP", size=32, crop_size=28)
    options = {"config": "auto", "crop": None, "interpolation": "bilinear", "mean": 0}
    assert_shows(pixels(load(preprocess=options, preprocessor_config=clip)), stretched(28, 28), 0, CLIP[1])
    assert_shows(pixels(load(preprocess={"config": "auto", "size": 14})), middle(16, 14), *CLIP)
    assert_shows(pixels(load(preprocess={"config": "auto", "channels": "bgr"}))[::-1], middle(32, 28), *CLIP)
    with pytest.raises(ingot.InputError, match="does not give photos the size of input 'x'"):
        load("n, 3, 9, 9")


def test_the_config_is_read_once(tmp_path):
    """A pickle and a variant that is compiled later have the preparation that the load had."""
    config = tmp_path / "preprocessor_config.json"
    config.write_text(json.dumps(processor("Detr", size=30, max_size=40, rescale_factor=1 / 127.5)))
    text = "(float[n, 3, h, w] x, int64[k] axes) => (y) { y = ReduceSum <keepdims = 0> (x, axes) }"
    model = ingot.load(graphs.save(graphs.parse(text), tmp_path), jit=False, preprocess="auto")
    config.unlink()
    feeds = {"x": [encoded(PHOTO)], "axes": np.array([0])}
    y = model.run(feeds)["y"]
    assert_shows(y / 2, stretched(27, 40), np.divide(MEAN, 2), STD)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).run(feeds)["y"], y)


@pytest.mark.parametrize(
    "preprocess", ["auto", {"config": "auto", "short_side": 9}, {"crop": (1, 2, 30, 40), "channels": "bgr"}]
)
def test_the_described_options_give_the_same_pixels(load, preprocess):
    model = load(preprocess=preprocess, preprocessor_config=processor("CLIP", size=30, crop_size=27))
    again = graphs.load(mirror(OPEN), jit=False, preprocess=model.description["images"]["options"])
    np.testing.assert_allclose(pixels(again), pixels(model), atol=1e-6)
