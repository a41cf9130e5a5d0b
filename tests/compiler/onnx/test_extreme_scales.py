"""Integer products whose scales float32 can hold, but not their product or its quotient by the output's."""

import numpy as np
import pytest

import graphs
from one_node import fed, run
from quantized import Blockwise, Qdq, integers, kernels

DEPTH, COLUMNS, ZERO = 48, 20, np.uint8(100)
X, W = integers(6, DEPTH), integers(DEPTH, COLUMNS, dtype=np.int8)
X[:2] = ZERO  # so that some sums are 0, and some are small
X[1, 0] += 1
SUMS = (np.float64(X) - ZERO) @ W
SPREAD = 1 + np.arange(COLUMNS) % 3 / 2

# Exponents of the input's scale, the weights' and the output's.
EXPONENTS = [
    (-70, -70, -126),
    (-76, -76, -140),
    (70, 60, 127),
    (40, 40, -100),
    (110, -140, -20),
    (-140, 120, -10),
    (-5, -5, 120),
]


class Product(Qdq):
    """Its scales are constants, or come with the run."""

    def __init__(self, exponents, fed):
        super().__init__()
        first, second, self.step = 2.0 ** np.float64(exponents)
        self.real_sums = SUMS * first * second * SPREAD
        self.given = {"x": X}
        scales = {"a": first, "w": second * SPREAD, "y": self.step}
        self.given |= {name: np.array(scales[name], np.float32) for name in scales if fed}
        self.a, self.w, self.y = (name if fed else np.float32(scale) for name, scale in scales.items())
        self.inputs |= self.given

    def microsoft(self, kind, *inputs):
        return self.op(kind, *inputs, domain="com.microsoft")

    def run(self, y, jit):
        proto = self.model(y)
        proto.opset_import.add(domain="com.microsoft", version=1)
        model = graphs.load(proto, jit=jit)
        assert "8-bit direct" in kernels(model, self.given)
        return model.run(self.given)[y]


ZEROS = np.zeros(COLUMNS, np.int8)


def qdq(g):
    return g.op("MatMul", g.op("DequantizeLinear", "x", g.a, ZERO), g.op("DequantizeLinear", W, g.w, ZEROS))


def as_image(g, convolve):
    y = convolve(g.op("Unsqueeze", "x", np.int64([2])), W.T[..., None].copy())
    return g.op("Squeeze", y, np.int64([2]))


def qdq_conv(g):
    def convolve(x, w):
        return g.op(
            "Conv", g.op("DequantizeLinear", x, g.a, ZERO), g.op("DequantizeLinear", w, g.w, ZEROS, axis=0)
        )

    return as_image(g, convolve)


TO_FLOATS = {
    "qdq": qdq,
    "qdq conv": qdq_conv,
    "QGemm": lambda g: g.microsoft("QGemm", "x", g.a, ZERO, W, g.w, ZEROS),
    "MatMulIntegerToFloat": lambda g: g.microsoft("MatMulIntegerToFloat", "x", W, g.a, g.w, ZERO, ZEROS),
}
TO_BYTES = {
    "QLinearMatMul": lambda g: g.op("QLinearMatMul", "x", g.a, ZERO, W, g.w, ZEROS, g.y, ZERO),
    "QLinearConv": lambda g: as_image(
        g, lambda x, w: g.op("QLinearConv", x, g.a, ZERO, w, g.w, ZEROS, g.y, ZERO)
    ),
    "QGemm": lambda g: g.microsoft(
        "QGemm", "x", g.a, ZERO, W, g.w, ZEROS, np.zeros(COLUMNS, np.int32), g.y, ZERO
    ),
}


def as_floats(x):
    with np.errstate(over="ignore"):
        return np.float32(x)


def as_bytes(steps):
    return np.uint8(np.clip(np.rint(steps) + ZERO, 0, 255))


@pytest.mark.parametrize("form", TO_FLOATS)
@pytest.mark.parametrize("fed", [False, True])
def test_real_results(form, fed):
    for exponents in EXPONENTS:
        g = Product(exponents, fed)
        result = g.run(TO_FLOATS[form](g), jit=False)
        np.testing.assert_array_equal(result, as_floats(g.real_sums), str(exponents))


@pytest.mark.parametrize("form", TO_BYTES)
@pytest.mark.parametrize("fed", [False, True])
def test_quantised_results(form, fed):
    for exponents in EXPONENTS:
        g = Product(exponents, fed)
        result = g.run(TO_BYTES[form](g), jit=False)
        np.testing.assert_array_equal(result, as_bytes(g.real_sums / g.step), str(exponents))


@pytest.mark.parametrize("jit", [False, True])
@pytest.mark.parametrize("bias_steps", [0, 3, -(2.0**70), -(2.0**130), -(2.0**190)])
def test_a_product_and_a_bias_that_are_quantised(jit, bias_steps):
    for exponents in [(40, 40, -100), (15, 15, -90), (-70, -70, -126)]:
        g = Product(exponents, False)
        bias = np.full(COLUMNS, bias_steps * g.step, np.float32)
        y = g.op("QuantizeLinear", g.op("Add", qdq(g), bias), g.y, ZERO)
        np.testing.assert_array_equal(g.run(y, jit), as_bytes((g.real_sums + bias) / g.step), str(exponents))


@pytest.mark.parametrize(
    ("size", "weight_size"), [(2.0**-70, 2.0**-68), (2.0**-128, 2.0**110), (2.0**110, 2.0**-132)]
)
def test_scales_that_are_found_during_the_run(size, weight_size):
    g = Product((0, 0, 0), False)
    g.inputs = g.given = {"x": np.float32((np.float64(X) - ZERO) * size)}
    assert (X.min(), X.max()) == (0, 255)
    y = g.microsoft("DynamicQuantizeMatMul", "x", W, np.float32(SPREAD * weight_size), ZEROS)
    np.testing.assert_array_equal(g.run(y, jit=False), as_floats(g.real_sums * size * weight_size))


def test_an_average_of_tiny_steps():
    g = Qdq()
    g.inputs["x"] = (np.uint8, [1, 2, 16])
    y = g.op("AveragePool", g.dequantize("x", 2.0**-148, np.uint8(0)), kernel_shape=[16])
    result = graphs.load(g.model(y), jit=False).run({"x": np.full((1, 2, 16), 200, np.uint8)})[y]
    np.testing.assert_array_equal(result, np.float32(200 * 2.0**-148))


@pytest.mark.parametrize("exponent", [-130, -122, 110])
def test_the_recurrence_of_an_lstm(exponent):
    """A state 2^exponent times as large, and weights that are as much smaller, give the same gates."""

    def first_step(factor):
        state = np.float32((np.float64(X[None, 2:]) - ZERO) / 256 * factor)
        weights = integers(1, DEPTH, 4 * DEPTH, dtype=np.int8)
        scales, zeros = (1 + np.arange(4 * DEPTH)[None] % 3 / 2) / 512, np.zeros((1, 4 * DEPTH), np.int8)
        inputs = [fed(graphs.normal(1, 4, DEPTH)), weights, weights, None, None, fed(state), None, None]
        parameters = [np.float32(scales), zeros, np.float32(scales / factor), zeros]
        return run("com.microsoft.DynamicQuantizeLSTM", *inputs, *parameters, hidden_size=DEPTH)

    assert (X[2:].min(), X[2:].max()) == (0, 255)
    np.testing.assert_array_equal(first_step(2.0**exponent), first_step(1))


@pytest.mark.parametrize("accuracy_level", [0, 4])
@pytest.mark.parametrize("bits", [4, 8])
def test_blockwise_weights(accuracy_level, bits):
    x = np.float64(integers(1, 3, 64, dtype=np.int8).clip(-127, 127))
    x[..., ::32] = 127  # so that quantising a run changes nothing
    for exponents in [(-70, -68), (-118, 118), (120, -140), (120, -100), (60, 70)]:
        weights = Blockwise(64, COLUMNS, bits, 32)
        weights.codes[0] = 2 ** (bits - 1)  # whose sums are 0
        weights.scales = np.float32(np.float64(weights.scales) * 2.0 ** exponents[1])
        if exponents == (60, 70):
            weights.codes[1:] = 2 ** (bits - 1)
        model = graphs.load(weights.model(accuracy_level=accuracy_level), jit=False)
        feeds = {"x": np.float32(x * 2.0 ** exponents[0])}
        assert "blockwise" in kernels(model, feeds)[0]
        expected = np.float64(feeds["x"]) @ weights.real
        tolerance = 1e-6 * np.abs(expected).max()
        np.testing.assert_allclose(model.run(feeds)["y"], expected, 0, tolerance, err_msg=str(exponents))
