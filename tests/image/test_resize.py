"""Resizing, against Pillow and the definitions; and the forms that a result can take."""

import numpy as np
import pytest

import ingot
from image_files import FILTERS, by_pillow, distance, encoded, random_crop, scene
from ingot import image

PHOTO = encoded(scene(150, 200), quality=90)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("interpolation", FILTERS)
def test_any_crop_of_any_orientation_is_resized_as_by_pillow(interpolation, orientation):
    data = encoded(scene(150, 200), orientation=orientation, quality=90)
    random = np.random.default_rng(orientation)
    for _ in range(25):
        crop = random_crop(random, *image.place(data).size)
        size = tuple(random.integers(1, random.choice([12, 260]), 2).tolist())
        ours = image.decode(data, size, crop, interpolation)
        allowed = 0 if interpolation == "nearest" else 2
        assert distance(ours, by_pillow(data, size, crop, interpolation)) <= allowed, (crop, size)


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize("size", [(224, 224), (5, 3), (1, 1)])
def test_a_large_reduction_is_as_by_pillow(size, orientation):
    data = encoded(np.tile(scene(150, 200), (8, 8, 1)), orientation=orientation)
    assert (
        distance(image.decode(data, size, interpolation="bicubic"), by_pillow(data, size, None, "bicubic"))
        <= 2
    )


@pytest.mark.parametrize("orientation", [1, 6])
def test_horizontal_first_is_as_older_pillows(orientation):
    data = encoded(scene(150, 200), orientation=orientation)
    narrowed = by_pillow(data, (image.place(data).size[0], 170), None, "bicubic")
    expected = by_pillow(encoded(narrowed, "PNG"), (60, 170), None, "bicubic")
    assert distance(image.decode(data, (60, 170), None, "bicubic", horizontal_first=True), expected) <= 2
    assert distance(image.decode(data, (60, 170), None, "bicubic"), expected) > 2


@pytest.mark.parametrize("size", [(31, 47), (300, 333), (150, 9)])
def test_linear_blends_the_two_nearest_pixels(size):
    expected = pixels = scene(150, 200)
    for axis, side in enumerate(size):
        length = pixels.shape[axis]
        positions = (np.arange(side) + 0.5) * length / side - 0.5
        weights = np.array([np.interp(positions, range(length), unit) for unit in np.eye(length)])
        expected = np.moveaxis(np.tensordot(weights, expected, (0, axis)), 0, axis)
    assert distance(image.decode(pixels, size, interpolation="linear"), expected) <= 1.05


@pytest.mark.parametrize("orientation", [1, 3, 6])
@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("channels", ["rgb", "bgr", "grey"])
def test_types_layouts_and_channels(channels, layout, orientation):
    data = encoded(scene(), orientation=orientation)
    options = {"size": (37, 45), "crop": "letterbox", "fill": (10, 20, 30)}
    rgb = image.decode(data, **options)
    grey = (rgb @ [19595, 38470, 7471] + 0x8000 >> 16)[..., None]
    pixels = {"rgb": rgb, "bgr": rgb[..., ::-1], "grey": grey}[channels]
    mean, std = (np.array(each[: pixels.shape[2]]) for each in ([0.4, 0.5, 0.6], [0.2, 0.3, 0.25]))
    axes = (2, 0, 1) if layout == "NCHW" else (0, 1, 2)
    options |= {"layout": layout, "channels": channels}
    assert np.array_equal(image.decode(data, **options), pixels.transpose(axes))
    floats = image.decode(data, dtype=np.float32, mean=mean, std=std, **options)
    assert floats.dtype == np.float32
    assert distance(floats, ((pixels / 255 - mean) / std).transpose(axes)) < 1e-6


def test_rescale_replaces_the_division_by_255():
    assert np.array_equal(
        image.decode(PHOTO, dtype="float32", rescale=1, mean=100), image.decode(PHOTO) - 100.0
    )


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("crop", ["random", "center", "letterbox"])
def test_a_flip_mirrors_the_result_and_changes_nothing_else(crop, orientation):
    data = encoded(scene(), orientation=orientation)
    seen = set()
    for index in range(8):
        options = {"size": (40, 65), "crop": crop, "resize": 70, "index": index}
        flipped = image.place(data, flip=True, **options).flipped
        plain = image.decode(data, **options)
        assert np.array_equal(image.decode(data, flip=True, **options), plain[:, ::-1] if flipped else plain)
        seen.add(flipped)
    assert seen == {False, True}


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("size", [(200, 210), (100, 90), (30, 40)])
def test_fast_shifts_nothing(size, orientation):
    """A shift would show as a difference in proportion to the slope."""
    y, x = np.mgrid[:603, :805]
    waves = np.dstack([128 + 120 * np.sin(x / 30) * np.cos(y / 25)] * 3).astype(np.uint8)
    data = encoded(waves, orientation=orientation, quality=95)
    exact, fast = (
        image.decode(data, size, (51, 37, 501, 487), fast=fast)[2:-2, 2:-2, 0].astype(float)
        for fast in (False, True)
    )
    slopes = np.gradient(exact, 487 / size[0], 501 / size[1])
    shift = np.linalg.lstsq(np.reshape(slopes, (2, -1)).T, (fast - exact).ravel())[0]
    assert np.abs(shift).max() < 0.1  # pixels of the photo
    assert 0 < distance(exact, fast) <= 4


def test_fast_changes_nothing_unless_both_sides_are_halved():
    assert np.array_equal(image.decode(PHOTO, (76, 20), fast=True), image.decode(PHOTO, (76, 20)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": (0, 0)}, "size"),
        ({"size": (1, 2, 3)}, "size"),
        ({"size": 2**21}, "size"),
        ({"size": 2**40}, "out of range"),
        ({"crop": "middle"}, "crop"),
        ({"crop": (0, 0, 5)}, "crop"),
        ({"crop": (-1, 0, 5, 5)}, "starts outside"),
        ({"crop": (0, 0, 0, 5)}, "empty"),
        ({"crop": "center"}, "size"),
        ({"interpolation": "lanczos"}, "interpolation"),
        ({"dtype": "int64"}, "dtype"),
        ({"area": (0.5, 0.1)}, "area"),
        ({"dtype": "float32", "std": 0}, "std"),
        ({"dtype": "float32", "mean": float("nan")}, "mean"),
        ({"mean": 0.5}, "uint8"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(ingot.ArgumentError, match=message):
        image.decode(PHOTO, **options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"mean": (123.675, 116.28, 103.53)}, "give a rescale of 1"),
        ({"std": 255}, "give a rescale of 1"),
        ({"mean": 127.5, "std": 127.5, "rescale": 1 / 127.5}, "give a rescale of 1"),
        ({"mean": (0.485, 0.456, 0.406), "rescale": 1}, "leave out the rescale"),
        ({"mean": 123.675, "std": 0.229, "rescale": 1}, "leave out the rescale"),
    ],
)
def test_two_conventions_for_pixels_are_not_mixed(options, cause):
    with pytest.raises(ingot.ArgumentError, match=cause):
        image.decode(np.zeros((1, 1, 3), np.uint8), dtype="float32", **options)


@pytest.mark.parametrize(
    ("rescale", "mean", "std"),
    [(1, 123.675, 58.395), (1, 104, 1), (1, 0, 255), (1 / 127.5, 1, 1), (1 / 255, 0.002, 0.01)],
)
def test_either_convention_alone_is_taken(rescale, mean, std):
    result = image.decode(
        np.full((1, 1, 3), 200, np.uint8), dtype="float32", rescale=rescale, mean=mean, std=std
    )
    assert result == pytest.approx((200 * rescale - mean) / std, rel=1e-5)
