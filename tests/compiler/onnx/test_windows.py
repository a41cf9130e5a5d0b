"""Convolution and pooling."""

import numpy as np
import pytest

import graphs
from one_node import Fed, check, fed, run, specification

IMAGE = Fed("n", 4, "m", "k")
WINDOWS = [
    {},
    {"pads": [1, 0, 2, 1], "strides": [2, 1]},
    {"dilations": [2, 1], "pads": [1, 1, 1, 1]},
    {"auto_pad": "SAME_UPPER", "strides": [2, 2]},
    {"auto_pad": "SAME_LOWER", "strides": [2, 1]},
    {"auto_pad": "VALID", "strides": [3, 2]},
]
ROUNDED_UP = {"ceil_mode": 1, "strides": [2, 2], "pads": [1, 0, 1, 1]}


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("groups", [1, 2])
def test_conv(window, groups):
    weights, bias = graphs.normal(6, 4 // groups, 3, 2), graphs.normal(6)
    check("Conv", IMAGE, weights, bias, group=groups, **window)
    wide = Fed(*IMAGE.shape, dtype=np.float64)
    check("Conv", wide, weights.astype(np.float64), group=groups, oracle=specification, **window)


def test_conv_in_one_and_three_axes():
    check("Conv", Fed("n", 2, "m"), graphs.normal(3, 2, 4), strides=[2])
    check("Conv", Fed("n", 2, "m", 4, "k"), graphs.normal(3, 2, 2, 3, 2), pads=[1, 0, 1, 0, 1, 1])


def test_conv_with_fed_weights_of_any_shape():
    check("Conv", Fed(1, 2, "m"), Fed("k", 2, "n"))


@pytest.mark.parametrize("window", [*WINDOWS, ROUNDED_UP])
@pytest.mark.parametrize(
    ("op", "attributes"),
    [("MaxPool", {}), ("AveragePool", {}), ("AveragePool", {"count_include_pad": 1}), ("LpPool", {"p": 3})],
)
def test_pool(op, attributes, window):
    settings = {"opset": 19, "kernel_shape": [3, 2], **attributes, **window}
    check(op, IMAGE, **settings)
    x = graphs.normal(2, 3, 8, 7)
    graphs.assert_close(
        run(op, fed(x, np.float64), **settings).astype(np.float32), run(op, fed(x), **settings)
    )


@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize("dtype", [np.float32, np.int8])
def test_max_pool_indices(order, dtype):
    x = Fed(*IMAGE.shape, dtype=dtype)
    check("MaxPool", x, outputs=2, kernel_shape=[3, 2], storage_order=order, **ROUNDED_UP)


def test_a_partial_window_is_averaged_over_what_it_holds():
    x = fed([[[1, 2, 3, 4, 5]]], np.float32)
    y = run("AveragePool", x, kernel_shape=[2], strides=[2], ceil_mode=1, count_include_pad=1)
    assert y.tolist() == [[[1.5, 3.5, 5]]]


@pytest.mark.parametrize(
    ("kernel", "strides", "dilations"),
    [([3, 3], [2, 2], [1, 1]), ([7, 4], [3, 2], [2, 1]), ([5, 3], [4, 2], [2, 3])],
)
def test_transposed_phases_with_fewer_taps(kernel, strides, dilations):
    settings = {"strides": strides, "dilations": dilations, "pads": [1, 0, 1, 1], "output_padding": [1, 0]}
    check("ConvTranspose", Fed("n", 64, "m", "k"), graphs.normal(64, 32, *kernel), group=2, **settings)


@pytest.mark.parametrize("weights", ["w = Identity (floats)", "w = DequantizeLinear (codes, scale)"])
def test_a_transposed_convolution_keeps_a_nan_to_its_taps(weights):
    model = graphs.parse(
        f"(float[1, 2, 4, 4] x) => (y) {{ {weights}  y = ConvTranspose <strides = [2, 2]> (x, w) }}",
        floats=np.ones((2, 3, 3, 3), np.float32),
        codes=np.ones((2, 3, 3, 3), np.int8),
        scale=np.float32(1),
    )
    x = graphs.normal(1, 2, 4, 4)
    x[0, 0, 1, 1] = np.nan
    reached = np.zeros((1, 3, 9, 9), bool)
    reached[..., 2:5, 2:5] = True
    y = graphs.check(model, {"x": x}, jit=False).run({"x": x})["y"]
    np.testing.assert_array_equal(np.isnan(y), reached)
