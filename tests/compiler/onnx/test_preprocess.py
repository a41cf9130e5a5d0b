"""The image operator in a graph: load(preprocess=...) and ONNX's ImageDecoder."""

import pickle

import numpy as np
import onnx
import pytest
from PIL import Image

import graphs
import ingot
from ingot import image
from pictures import MEAN, STD, assert_shows, centre, colour_model, encoded, mirror, picture

FILES = [
    encoded(picture(40 + 7 * i, 70 - 5 * i, seed=i), form) for i, form in enumerate(["PNG", "JPEG", "WEBP"])
]


def load(model, threads=1, **preprocess):
    return graphs.load(model, jit=False, threads=threads, preprocess=preprocess)


def test_paths_and_bytes_match_pillow(tmp_path):
    (tmp_path / "a.png").write_bytes(encoded(picture()))
    model = load(mirror(), resize=36, mean=MEAN, std=STD)
    assert [(port.name, port.kind) for port in model.inputs] == [("x", "sequence")]
    assert model.outputs[0].shape == ("n", 3, 24, 32)
    result = model.run({"x": [tmp_path / "a.png", str(tmp_path / "a.png"), encoded(picture())]})
    assert list(result) == ["y"] and result["y"].shape == (3, 3, 24, 32)
    for planes in result["y"]:
        assert_shows(planes, centre(picture(), 36, 24, 32), MEAN, STD)
    assert model.run({"x": []})["y"].shape == (0, 3, 24, 32)


@pytest.mark.parametrize("crop", ["center", "letterbox", None, (3, 4, 30, 20)])
def test_it_is_the_operator_of_ingot_image(crop):
    result = load(mirror(), threads=3, crop=crop, placements=True).run({"x": FILES})
    for i, file in enumerate(FILES):
        alone = image.decode(file, (24, 32), crop, dtype="float32", layout="NCHW")
        np.testing.assert_array_equal(result["y"][i], alone)
        placed = image.place(file, size=(24, 32), crop=crop)
        for part in "crop", "scale", "offset", "padding":
            assert tuple(result[f"x.{part}"][i]) == getattr(placed, part)


@pytest.mark.parametrize(
    ("shape", "element", "options"),
    [
        ("n, 24, 32, 3", "uint8", {}),
        ("n, 1, 24, 32", "float", {"channels": "grey", "layout": "NCHW"}),
        ("n, 24, 32, 1", "float", {"channels": "grey"}),
        ("1, 3, 24, 32", "float16", {"layout": "NCHW"}),
        ("3, 24, 32", "float", {"layout": "NCHW"}),
    ],
)
def test_the_form_comes_from_the_input(shape, element, options):
    y = load(mirror(shape, element), crop=None).run({"x": FILES[:1]})["y"]
    wanted = image.decode(FILES[0], (24, 32), dtype="uint8" if element == "uint8" else "float32", **options)
    assert y.dtype == ("float32" if element == "float" else element) and y.ndim == shape.count(",") + 1
    np.testing.assert_array_equal(y.reshape(wanted.shape), wanted.astype(y.dtype))


def test_open_sizes():
    model = mirror("n, 3, h, w")
    assert load(model, size=(10, 12)).run({"x": FILES})["y"].shape == (3, 3, 10, 12)
    fixed = graphs.load(model, jit=False, dims={"n": 3, "h": 5, "w": 6}, preprocess={})
    assert fixed.run({"x": FILES})["y"].shape == (3, 3, 5, 6)
    own = load(model, crop=None)
    assert_shows(own.run({"x": [encoded(picture())]})["y"][0], picture(), levels=0)
    with pytest.raises(ingot.InputError, match="image 1: it comes to 65 by 47, but the batch is 70 by 40"):
        own.run({"x": FILES})
    limited = load(model, short_side=20, long_side=30)
    for size, wanted in [((45, 60), (20, 26)), ((100, 25), (30, 8))]:
        (planes,) = limited.run({"x": [encoded(picture(*size))]})["y"]
        assert_shows(planes, picture(*size).resize(wanted[::-1], Image.Resampling.BILINEAR))


@pytest.mark.parametrize("order", ["rgb", "bgr"])
def test_frames(order):
    pixels = np.asarray(picture(48, 80))
    nv12 = np.random.default_rng(0).integers(0, 256, (72, 80), np.uint8)
    strided, other = pixels[:, 10:70], image.Frame(nv12, "nv12")
    frames = [
        image.Frame(strided),
        image.Frame(pixels, "bgr"),
        other,
        image.Frame(nv12[:48], "nv12", nv12[48:]),
    ]
    model = load(mirror("n, 24, 32, 3", "uint8"), crop=None, frames=order)
    y = model.run({"x": [*frames, strided]})["y"]
    for row, frame in zip(y, [*frames, image.Frame(strided, order)], strict=True):
        np.testing.assert_array_equal(row, image.decode(frame, (24, 32)))
    with pytest.raises(ingot.InputError, match=r"got \[48, 80\]"):  # a grey image, which would fit NV12
        model.run({"x": [pixels[..., 0]]})


def test_a_random_crop_depends_on_seed_epoch_and_index_alone():
    model = load(mirror(), threads=2, crop="random", flip=True, seed=5, placements=True)
    indices = np.array([7, 100, 3])
    given = model.run({"x": FILES, "x.seed": 9, "x.epoch": 2, "x.indices": indices})
    by_default = model.run({"x": FILES})
    for i, file in enumerate(FILES):
        for result, sample in (given, (9, 2, indices[i])), (by_default, (5, 0, i)):
            options = dict(zip(["seed", "epoch", "index"], sample, strict=True), crop="random", flip=True)
            wanted = image.decode(file, (24, 32), dtype="float32", layout="NCHW", **options)
            np.testing.assert_array_equal(result["y"][i], wanted)
            assert result["x.flipped"][i] == image.place(file, size=(24, 32), **options).flipped
    with pytest.raises(ingot.InputError, match="expected 3 numbers for the indices, got 2"):
        model.run({"x": FILES, "x.indices": indices[:2]})


def test_a_bad_image_is_named_or_skipped(tmp_path):
    (tmp_path / "cut.png").write_bytes(FILES[0][:200])
    feeds = {"x": [FILES[0], tmp_path / "cut.png", FILES[1]]}
    model = load(mirror(), threads=2)
    with pytest.raises(ingot.InputError, match=r"^'.*cut\.png': image 1: ") as raised:
        model.run(feeds)
    assert raised.value.image == 1
    with pytest.raises(ingot.FileError, match=r"absent\.png"):
        model.run({"x": ["absent.png"]})
    result = load(mirror(), on_error="skip").run(
        {"x": [*feeds["x"], "absent.png", np.zeros((4, 4, 2), np.uint8)]}
    )
    good, cut, also_good, absent, misshapen = result["x.errors"]
    assert (
        not good and not also_good and "cut.png" in cut and "absent.png" in absent and "4, 4, 2" in misshapen
    )
    np.testing.assert_array_equal(result["y"][[0, 2]], model.run({"x": FILES[:2]})["y"])
    assert not result["y"][[1, 3, 4]].any()


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        (mirror(), {"size": (20, 32)}, "has the height 24, but the images are to have 20"),
        (mirror(), {"dtype": "uint8"}, "is float32, but the images are to be uint8"),
        (mirror(), {"layout": "NHWC"}, "is NCHW"),
        (mirror(), {"channels": "grey"}, "has 3 channels"),
        (mirror(), {"short_side": 9}, "leave its size open"),
        (mirror(), {"input": "z"}, "an input 'z'"),
        (mirror(), {"sise": 3}, "no option 'sise'"),
        (mirror(), {"on_error": "ignore"}, "on_error"),
        (mirror(element="uint8"), {"mean": 0.5}, "cannot be normalised"),
        (mirror("n, 3, h, w"), {}, "leaves the images' size open"),
        (mirror("n, 5, 8, 8"), {}, r"takes 'x' float32 \[n, 5, 8, 8\]"),
        (mirror("n, length, 768"), {}, "1 or 3 channels"),
    ],
)
def test_options_that_do_not_fit(model, options, cause):
    with pytest.raises(ingot.Error, match=cause):
        load(model, **options)


def test_feeds_that_do_not_fit():
    with pytest.raises(ingot.InputError, match="batch is fixed at 2, but the list of images holds 3"):
        load(colour_model(2)).run({"x": FILES})
    with pytest.raises(ingot.InputError, match="expected a list of images, but got bytes"):
        load(colour_model()).run({"x": FILES[0]})


def test_other_inputs_nested_graphs_and_specialising():
    model = graphs.parse("""(float[n, 3, 8, 8] x, float[n, 3, 8, 8] z, bool c, int64[k] axes) => (y) {
        chosen = If (c) <then_branch = a () => (t) { t = Neg (x) },
                         else_branch = b () => (e) { e = Add (x, z) }>
        y = ReduceSum <keepdims = 0> (chosen, axes)
    }""")
    with pytest.raises(ingot.ArgumentError, match=r"name one: 'x' .*, 'z' "):
        load(model)
    loaded, pixels = load(model, input="x"), load(mirror("n, 3, 8, 8")).run({"x": FILES})["y"]
    for flag in True, False:
        rest = {"z": graphs.normal(3, 3, 8, 8), "c": np.array(flag), "axes": np.array([1, 3])}
        graphs.assert_same_outputs(
            loaded.run({"x": FILES} | rest), graphs.reference(model, {"x": pixels} | rest)
        )


def test_compiled_pickled_and_profiled():
    model = pickle.loads(pickle.dumps(graphs.load(colour_model(), preprocess={"crop": None})))
    with ingot.profile() as profile:
        y = model.run({"x": [encoded(Image.new("RGB", (20, 30), (255, 0, 51)))]})["y"]
    np.testing.assert_allclose(y, [[1, 0, 0.2]], atol=1e-6)
    assert "PrepareImages" in profile.summary(ceilings=False)


def test_a_file_cannot_hold_the_node():
    model = mirror()
    model.graph.node[0].op_type, model.graph.node[0].domain = "PrepareImages", "ingot"
    model.opset_import.append(onnx.helper.make_opsetid("ingot", 1))
    with pytest.raises(ingot.UnsupportedError, match="only the option `preprocess`"):
        graphs.load(model)


@pytest.mark.parametrize("pixel_format", ["RGB", "BGR", "Grayscale"])
def test_image_decoder(pixel_format):
    text = f'(uint8[n] x) => (y) {{ y = ImageDecoder <pixel_format = "{pixel_format}"> (x) }}'
    model = graphs.load(graphs.parse(text, opset=20), jit=False)
    for size in (9, 31), (40, 17):
        original = picture(*size)
        wanted = np.atleast_3d(original.convert("L" if pixel_format == "Grayscale" else "RGB"))
        y = model.run({"x": np.frombuffer(encoded(original), np.uint8)})["y"]
        np.testing.assert_array_equal(y, wanted[..., ::-1] if pixel_format == "BGR" else wanted)
    with pytest.raises(ingot.UnsupportedError, match=r"ImageDecoder.*GIF"):
        model.run({"x": np.frombuffer(encoded(picture(), "GIF"), np.uint8)})
