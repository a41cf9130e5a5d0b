"""The image operator under a GPU scope gives the CPU's bits."""

import json
import re

import numpy as np
import pytest

import graphs
import ingot
import placed
from drawings import Drawing
from image_files import encoded, scene
from ingot.image import Frame
from pictures import MEAN, STD, mirror

# Every orientation, wide and tall so that both orders of the passes occur, and one that is enlarged.
FILES = [
    encoded(scene(*sides, seed=turn), orientation=turn)
    for turn in range(1, 9)
    for sides in [(41, 99), (150, 37)]
]
FILES += [
    encoded(scene(9, 13), "PNG"),
    encoded(scene(70, 80), "WEBP"),
    scene(33, 47),
    Frame(scene(30, 22)[..., 0].copy(), "nv12"),
]
FILES += [encoded(scene(20, 1100), orientation=7), encoded(scene(1, 1), "PNG")]  # one is resized on the host
BROKEN = [b"", FILES[0][:-400], b"GIF89a" + bytes(40), np.zeros((4, 4, 2), np.uint8)]
OPEN = "n, 3, h, w"


def both(model, device, pin=None, **preprocess):
    options = {"threads": 2, "jit": False, "preprocess": {"placements": True, **preprocess}}
    return graphs.load(model, device=device, pin=pin, **options), graphs.load(model, **options)


def assert_same(models, images, **feeds):
    got, wanted = (model.run({"x": images, **feeds}) for model in models)
    assert list(got) == list(wanted)
    for name in wanted:
        np.testing.assert_array_equal(got[name], wanted[name], name, strict=True)
    return wanted


def assert_same_failure(models, images, **feeds):
    errors = []
    for model in models:
        with pytest.raises(ingot.Error) as caught:
            model.run({"x": images, **feeds})
        errors.append((caught.type, re.sub(r" \(in rows \d+ to \d+ of the batch\)", "", str(caught.value))))
    assert errors[0] == errors[1]
    return errors[0][1]


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic", "nearest", "linear"])
@pytest.mark.parametrize(
    "options",
    [
        {"crop": None},
        {"crop": None, "fast": True, "exif": False, "horizontal_first": True},
        {"crop": (2, 3, 30, 25)},
        {"crop": "random", "seed": 5},
        {"crop": "center", "resize": 36},
        {"crop": "center", "resize": 19},
        {"crop": "letterbox", "channels": "bgr"},
    ],
    ids=str,
)
def test_every_crop_and_filter(gpu, options, interpolation):
    fixed = {"flip": True, "fill": (9, 114, 250), "mean": MEAN, "std": STD, "on_error": "skip"}
    models = both(mirror(), gpu, interpolation=interpolation, **fixed, **options)
    result = assert_same(models, [*BROKEN[:2], *FILES, *BROKEN[2:]])
    assert 4 <= sum(map(bool, result["x.errors"])) <= 9 and result["x.flipped"].any()


@pytest.mark.parametrize(
    ("shape", "element", "crop"),
    [("n, 70, 2, 3", "uint8", None), ("n, 1, 24, 32", "float16", "letterbox")],
    ids=["thin bytes, channels last", "grey halves"],
)
def test_types_and_layouts(gpu, shape, element, crop):
    assert_same(both(mirror(shape, element), gpu, crop=crop, fill=(9, 114, 250)), FILES)


def test_sizes_that_the_images_decide(two_gpus):
    models = both(mirror(OPEN), two_gpus, short_side=20, on_error="skip")
    # The second device's images are alike, but are not of the batch's size.
    result = assert_same(models, [BROKEN[0], FILES[0], FILES[1], FILES[1]])
    assert [bool(message) for message in result["x.errors"]] == [True, False, True, True]
    for images in ([FILES[1]], [scene(700, 18)], [], BROKEN):
        assert_same(models, images)


def test_a_split_batch_keeps_each_images_place(two_gpus):
    models = both(mirror(), two_gpus, crop="random", flip=True, mean=MEAN, std=STD)
    for count in (7, 2, 1, 0):
        assert_same(models, FILES[:count])
    assert_same(models, FILES[:5], **{"x.indices": np.arange(5) * 11, "x.epoch": np.array([3])})
    assert "expected 5 numbers" in assert_same_failure(models, FILES[:5], **{"x.indices": np.arange(3)})
    for broken in BROKEN:
        assert "image 3: " in assert_same_failure(models, [*FILES[:3], broken, BROKEN[0]])
    assert_same(models, FILES[:4])


def test_a_fixed_batch_is_split_and_checked(two_gpus):
    models = both(mirror("3, 3, 24, 32"), two_gpus, crop="random", flip=True, mean=MEAN, std=STD)
    assert_same(models, FILES[:3])
    with pytest.raises(ingot.InputError, match="fixed at 3, but the list of images holds 4"):
        models[0].run({"x": FILES[:4]})


def test_a_pin_moves_the_operator(gpu, two_gpus):
    options = {"crop": "random", "flip": True, "mean": MEAN, "std": STD}
    for device, pin, kernels in (two_gpus, "cpu", "prepare_images"), ("cpu", gpu, "decode_crops"):
        models = both(mirror(), device, {"preprocess": pin}, **options)
        with ingot.profile() as profile:
            assert_same(models, FILES[:3])
        assert kernels in profile.summary()


def test_the_tools_show_it(gpu, cli, explain, tmp_path):
    path = graphs.save(mirror(), tmp_path)
    plan = explain(path, gpu, "--preprocess", "auto")
    assert placed.devices_of(plan, "preprocess") == {"cpu", gpu} and not plan["host_fallbacks"]
    tables = [f"x.{part}" for part in ("crops", "first_taps", "lines", "second_taps", "windows")]
    assert sorted(placed.crossings(plan)) == [*((name, "cpu", gpu) for name in tables), ("y", gpu, "cpu")]
    assert "images are decoded on the host" in json.dumps(plan)

    drawing = Drawing(cli("graph", path, "--device", gpu, "--preprocess", "auto").stdout)
    shown = "\n".join(line for shape in drawing.nodes + drawing.clusters for line in shape.lines)
    assert "decode_crops" in shown and gpu in shown and len(drawing.all("transfer")) == len(tables) + 1

    (tmp_path / "a.jpg").write_bytes(FILES[0])
    trace = tmp_path / "trace.json"
    cli("profile", path, tmp_path / "a.jpg", "--device", gpu, "--runs", 1, "--trace", trace)
    events = [event for event in json.loads(trace.read_text())["traceEvents"] if event["ph"] == "X"]
    assert "upload x.crops" in {event["name"] for event in events}
    own = [event["args"] for event in events if "preprocess" in event.get("args", {}).get("nodes", [])]
    assert {arguments.get("device", "cpu") for arguments in own} == {"cpu", gpu}


@pytest.mark.unsanitized
@pytest.mark.parametrize("architecture", [80, 90])
def test_nvrtc_compiles_it_with_no_spills(tmp_path, monkeypatch, architecture):
    monkeypatch.setenv("INGOT_KEEP_KERNELS", str(tmp_path))
    options = {"crop": "letterbox", "mean": 0.5, "on_error": "skip"}
    try:
        graphs.load(mirror("n, 3, 224, 224"), device=f"cuda:sm_{architecture}", preprocess=options)
    except ingot.UnsupportedError as error:
        pytest.skip(str(error))
    spills = re.findall(r"(\d+) bytes spill", "".join(path.read_text() for path in tmp_path.glob("*.log")))
    assert set(spills) == {"0"}
