"""Which part of an image is taken, and how that is reported."""

import math
import random

import numpy as np
import pytest

import ingot
from image_files import by_pillow, distance, encoded, scene
from ingot import image

DRAWS = 3000


def reference_crop(draw, height, width, area=(0.08, 1), aspect=(3 / 4, 4 / 3), attempts=10):
    """The rule that torchvision documents for RandomResizedCrop."""
    for _ in range(attempts):
        pixels = height * width * draw.uniform(*area)
        ratio = math.exp(draw.uniform(*map(math.log, aspect)))
        across, down = round(math.sqrt(pixels * ratio)), round(math.sqrt(pixels / ratio))
        if 0 < across <= width and 0 < down <= height:
            return draw.randint(0, width - across), draw.randint(0, height - down), across, down
    across, down = min(width, round(height * aspect[1])), min(height, round(width / aspect[0]))
    return (width - across) // 2, (height - down) // 2, across, down


def our_crops(height, width, count=DRAWS, **options):
    frames = [np.zeros((height, width, 3), np.uint8)] * count
    return next(iter(image.Loader(frames, count, size=1, interpolation="nearest", **options))).crops


def assert_same_distribution(ours, theirs):
    """Kolmogorov and Smirnov's test, at a level of 1 in 10,000."""
    for measure in (*(lambda c, i=i: c[i] for i in range(4)), lambda c: c[2] * c[3], lambda c: c[2] / c[3]):
        a, b = (np.sort(measure(np.transpose(crops))) for crops in (ours, theirs))
        both = np.concatenate([a, b])
        gap = np.abs(np.searchsorted(a, both, "right") / len(a) - np.searchsorted(b, both, "right") / len(b))
        assert gap.max() < 2.23 * math.sqrt(1 / len(a) + 1 / len(b))


@pytest.mark.parametrize(
    ("size", "options"),
    [
        ((375, 500), {}),
        ((500, 60), {}),
        ((5, 7), {}),
        ((200, 300), {"area": (0.5, 0.9), "aspect": (0.2, 3), "attempts": 2}),
    ],
)
def test_random_crops_are_distributed_as_torchvisions(size, options):
    draw = random.Random(0)
    theirs = [reference_crop(draw, *size, **options) for _ in range(DRAWS)]
    assert_same_distribution(our_crops(*size, **options), theirs)


def test_against_torchvision_itself():
    transforms = pytest.importorskip("torchvision.transforms")
    import torch

    torch.manual_seed(0)
    for size in [(375, 500), (500, 60), (5, 7)]:
        arguments = torch.empty(3, *size), (0.08, 1), (3 / 4, 4 / 3)
        theirs = np.array([transforms.RandomResizedCrop.get_params(*arguments) for _ in range(DRAWS)])
        assert_same_distribution(our_crops(*size), theirs[:, [1, 0, 3, 2]])


def test_when_no_attempt_fits_the_largest_allowed_window_is_taken():
    assert (our_crops(30, 1000, 20) == [480, 0, 40, 30]).all()
    assert (our_crops(1000, 30, 20) == [0, 480, 30, 40]).all()


def test_seed_epoch_and_index_each_give_crops_of_their_own():
    frame = np.zeros((375, 500, 3), np.uint8)
    keys = [{"seed": s, "epoch": e, "index": i} for s in range(4) for e in range(4) for i in range(4)]
    assert len({image.place(frame, crop="random", **key).crop for key in keys}) == len(keys)


@pytest.mark.parametrize("orientation", [1, 3, 6])
@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic", "nearest"])
@pytest.mark.parametrize("shape", [(90, 131), (133, 90), (90, 128), (20, 21)])
def test_a_centre_crop_is_cut_from_the_resized_image(shape, interpolation, orientation):
    data = encoded(scene(*shape), orientation=orientation)
    sides = image.place(data).size
    resized = by_pillow(data, [side * 64 // min(sides) for side in sides], None, interpolation)
    for rounds_down, halve in ((False, round), (True, math.floor)):
        top, left = halve((resized.shape[0] - 56) / 2), halve((resized.shape[1] - 50) / 2)
        ours = image.decode(
            data, (56, 50), "center", interpolation, resize=64, center_rounds_down=rounds_down
        )
        assert distance(ours, resized[top : top + 56, left : left + 50]) <= 2


def test_other_resizes_before_a_centre_crop():
    data = encoded(scene(100, 200))
    assert image.place(data, size=224, crop="center").scale == (2.56, 2.56)
    assert image.place(data, size=(300, 150), crop="center").crop == (75, 0, 50, 100)
    both = image.decode(data, 40, "center", resize=(50, 60))
    assert distance(both, by_pillow(data, (50, 60))[5:45, 10:50]) <= 2
    assert image.place(data, size=41, crop="center", resize=30).padding == (0, 5, 0, 6)


@pytest.mark.parametrize("orientation", [1, 6])
def test_a_letterbox_keeps_proportions_inside_a_border(orientation):
    data = encoded(scene(100, 200), orientation=orientation)
    inner, border = [(32, 64), (64, 32)], [((16, 17), (0, 0)), ((0, 0), (16, 17))]
    which = orientation == 6
    expected = np.pad(by_pillow(data, inner[which]), (*border[which], (0, 0)), constant_values=114)
    assert distance(image.decode(data, expected.shape[:2], "letterbox", fill=114), expected) <= 2
    place = image.place(data, size=expected.shape[:2], crop="letterbox")
    (top, bottom), (left, right) = border[which]
    assert (place.padding, place.scale) == ((left, top, right, bottom), (0.32, 0.32))


@pytest.mark.parametrize("crop", [None, "center", "letterbox", "random", (30, 20, 150, 90)])
def test_a_box_found_in_the_result_maps_back(crop):
    pixels = np.zeros((140, 220, 3), np.uint8)
    pixels[60:80, 90:120] = 255
    options = {"size": (300, 341), "crop": crop, "resize": 360, "flip": True, "area": (0.6, 1)}
    batch = next(iter(image.Loader([pixels] * 6, **options)))
    assert {place.flipped for place in batch.placements} == {False, True}
    for result, place in zip(batch.images, batch.placements, strict=True):
        rows, columns = np.nonzero(result[0] > 0.5)
        found = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        assert distance(place.to_image([found]), np.array([[90, 60, 120, 80]])) < 0.4


def test_a_crop_that_leaves_the_upright_image_is_refused():
    data = encoded(scene(90, 120), orientation=6)
    assert image.decode(data, crop=(0, 0, 90, 120)).shape == (120, 90, 3)
    with pytest.raises(ingot.InputError, match="90 wide and 120 high"):
        image.decode(data, crop=(1, 0, 90, 120))
