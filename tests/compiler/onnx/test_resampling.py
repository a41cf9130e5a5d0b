"""Resize, the sampling operators, transposed convolution and Col2Im."""

import numpy as np
import pytest

import graphs
import ingot
from one_node import Fed, check, fed, run, specification

IMAGE = Fed("n", 4, "m", "k")
TRANSFORMS = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]


def scales(*spatial):
    return np.float32([1, 1, *spatial])


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("rounding", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
def test_nearest(transform, rounding):
    settings = {"coordinate_transformation_mode": transform, "nearest_mode": rounding, "opset": 19}
    check("Resize", IMAGE, None, scales(2, 3), **settings)
    check("Resize", IMAGE, None, scales(0.5, 1.9), **settings)
    check("Resize", IMAGE, None, None, np.int64([12, 4]), axes=[2, 3], **settings)


def test_nearest_breaks_ties_as_asked():
    x, size = fed(np.arange(14)), np.int64([1])
    assert run("Resize", x, None, None, size, nearest_mode="round_prefer_floor") == 6
    assert run("Resize", x, None, None, size, nearest_mode="round_prefer_ceil") == 7


def test_nearest_stays_inside_the_borders():
    result = run("Resize", fed([0, 1, 2, 3], np.int32), None, np.float32([2]), nearest_mode="floor")
    assert result.tolist() == [0, 0, 0, 1, 1, 2, 2, 3]


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_interpolation(transform, mode):
    settings = {"coordinate_transformation_mode": transform, "mode": mode, "opset": 19}
    check("Resize", IMAGE, None, scales(2, 0.7), **settings)
    check("Resize", IMAGE, None, fed(scales(1.3, 0.5)), exclude_outside=int(mode == "cubic"), **settings)
    check("Resize", IMAGE, None, None, fed([5, 1]), axes=[3, 2], oracle=specification, **settings)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("policy", ["stretch", "not_larger", "not_smaller"])
def test_antialias(mode, policy):
    settings = {"mode": mode, "antialias": 1, "keep_aspect_ratio_policy": policy, "axes": [2, 3]}
    check("Resize", IMAGE, None, None, np.int64([3, 8]), oracle=specification, **settings)


def test_crop_and_resize():
    region = fed([0, 0, 0.2, -0.3, 1, 1, 1.3, 0.9], np.float32)
    settings = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
    check("Resize", Fed(1, 2, "m", "k"), region, None, np.int64([1, 2, 5, 8]), mode="linear", **settings)
    # An axis that keeps its size is still cropped.
    check("Resize", IMAGE, region, scales(1, 1), mode="linear", oracle=specification, **settings)


def test_integers_are_rounded_and_saturated():
    x = fed([[0, 255, 255, 0, 7]], np.uint8)
    check("Resize", x, None, np.float32([1, 3]), mode="cubic", oracle=specification)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_before_opset_11(mode):
    check("Upsample", IMAGE, scales=[1.0, 1.0, 2.0, 1.5], mode=mode, opset=7)
    check("Upsample", IMAGE, fed(scales(3, 2)), mode=mode, opset=9)
    check("Resize", IMAGE, scales(0.6, 2), mode=mode, opset=10)


def test_empty_batch():
    assert run("Resize", Fed(0, 2, 3, 3), None, scales(2, 1.5), mode="linear").shape == (0, 2, 6, 4)


@pytest.mark.parametrize("scale", [0, -1, np.nan])
def test_bad_scale(scale):
    for given in (scales(scale, 1), fed(scales(scale, 1))):
        with pytest.raises(ingot.Error, match=r"(?s)tested.*cannot be"):
            run("Resize", IMAGE, None, given)


@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("align", [0, 1])
def test_grid_sample(mode, padding, align):
    settings = {"mode": mode, "padding_mode": padding, "align_corners": align, "opset": 20}
    check("GridSample", IMAGE, Fed("n", "k", 5, 2), **settings)
    if mode != "cubic":
        check("GridSample", Fed("n", 2, 3, "m", "k"), Fed("n", 2, "k", 3, 3), **settings)


def test_grid_sample_far_outside():
    grid = fed([[[[np.inf, 0], [-1e30, 0], [np.nan, 0]]]], np.float32)
    result = run("GridSample", fed([[[[1, 2]]]], np.float32), grid, padding_mode="border")
    np.testing.assert_array_equal(result.ravel(), [2, 1, np.nan])


@pytest.mark.parametrize("align", [0, 1])
def test_affine_grid(align):
    check("AffineGrid", Fed(2, 2, 3), fed([2, 3, 4, 5]), align_corners=align, opset=20)
    check("AffineGrid", Fed(2, 3, 4), fed([2, 1, 2, 3, 4]), align_corners=align, opset=20)


REGIONS = fed([[0, 0, 5, 6], [-9, -7, 40, 55], [2.5, 1, 2.7, 9], [30, 30, 33, 32]], np.float32)


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("ratio", [0, 2])
@pytest.mark.parametrize("transform", ["half_pixel", "output_half_pixel"])
def test_roi_align(mode, ratio, transform):
    settings = {"mode": mode, "sampling_ratio": ratio, "coordinate_transformation_mode": transform}
    settings |= {"output_height": 2, "output_width": 3, "spatial_scale": 0.75}
    check("RoiAlign", Fed(2, 19, "m", "k"), REGIONS, fed([1, 0, 1, 0]), **settings)


def test_roi_align_checks_its_regions():
    with pytest.raises(ingot.Error, match=r"tested.*index 3 is out of range"):
        run("RoiAlign", IMAGE, REGIONS, fed([0, 3, 0, 0]))
    with pytest.raises(ingot.Error, match=r"tested.*coordinate inf"):
        run("RoiAlign", IMAGE, fed([[0, 0, np.inf, 1]], np.float32), fed([0]))
    assert run("RoiAlign", IMAGE, Fed(0, 4), Fed(0, dtype=np.int64)).shape == (0, 4, 1, 1)


def test_deform_conv():
    inputs = [Fed("n", 4, "m", "k"), graphs.normal(6, 2, 3, 3), Fed("n", 36, "m", "k"), graphs.normal(6)]
    settings = {"group": 2, "offset_group": 2, "pads": [1, 2, 1, 2], "dilations": [1, 2], "opset": 19}
    check("DeformConv", *inputs, Fed("n", 18, "m", "k"), **settings)


SPREADS = [
    {},
    {"strides": [2, 2], "pads": [1, 1, 1, 1], "output_padding": [1, 1]},
    {"strides": [3, 2], "pads": [0, 2, 1, 0]},
    {"strides": [5, 4], "output_padding": [3, 0]},
    {"dilations": [2, 3], "pads": [1, 0, 2, 1]},
    {"strides": [2, 3], "dilations": [2, 2]},
    {"strides": [4, 5], "dilations": [6, 3], "pads": [3, 1, 0, 2]},
    {"strides": [2, 1], "auto_pad": "SAME_UPPER"},
    {"strides": [2, 3], "auto_pad": "SAME_LOWER"},
    {"strides": [2, 2], "auto_pad": "VALID"},
]


@pytest.mark.parametrize("settings", SPREADS)
@pytest.mark.parametrize("group", [1, 2, 4])
def test_conv_transpose(settings, group):
    weights, bias = graphs.normal(4, 3, 3, 4), graphs.normal(3 * group)
    check("ConvTranspose", IMAGE, weights, bias, group=group, **settings)


@pytest.mark.parametrize("settings", SPREADS)
def test_conv_transpose_in_float64(settings):
    x, weights = graphs.normal(2, 4, 5, 3), graphs.normal(4, 3, 3, 4)
    wide = run("ConvTranspose", fed(x, np.float64), np.float64(weights), group=2, **settings)
    graphs.assert_close(np.float32(wide), run("ConvTranspose", fed(x), weights, group=2, **settings))


def test_conv_transpose_in_one_and_three_axes():
    check("ConvTranspose", Fed("n", 8, "m"), graphs.normal(8, 4, 16), strides=[8], pads=[4, 4])
    check("ConvTranspose", Fed("n", 2, 3, "m", "k"), Fed(2, 3, 2, 3, 1), strides=[2, 2, 3])
    check("ConvTranspose", Fed("n", 2, 5), Fed(2, 3, 4), strides=[2], output_shape=[9])


@pytest.mark.parametrize("stride", [1, 2, 3, 4])
@pytest.mark.parametrize("dilation", [1, 2])
def test_col2im(stride, dilation):
    windows = ((12 - 2 * dilation - 1) // stride + 1) * 6
    settings = {"strides": [stride, 1], "dilations": [dilation, 1], "pads": [1, 0, 2, 1]}
    for given in (np.int64, fed):
        check("Col2Im", Fed("n", 12, windows), given([9, 6]), given([3, 2]), **settings)


def test_generated_code():
    model = graphs.parse(
        """(float[n, 4, m, k] x) => (float[] y) {
            wide = ConvTranspose <strides = [2, 2], pads = [1, 1, 1, 1]> (x, w)
            doubled = Resize (wide, , twice)
            y = Resize <mode = "linear"> (doubled, , uneven)
        }""",
        w=graphs.normal(4, 8, 4, 4),
        twice=scales(2, 2),
        uneven=scales(0.75, 0.3),
    )
    graphs.check(model, {"x": graphs.normal(2, 4, 5, 7)})
