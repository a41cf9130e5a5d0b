"""Each rewrite where it applies, and where an attribute, rank, broadcast, type or reader rules it out."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import graphs
from graphs import normal

WEIGHTS = {
    "filters": normal(4, 3, 3, 3),
    "square": normal(4, 4),
    "stack": normal(4, 4, 4),
    "bias": normal(4),
    "positive": np.abs(normal(4)) + 0.5,
    "channel": normal(4, 1, 1),
    "rows": normal(4, 1),
    "scalar": np.float32(1.5),
    "deep_one": np.ones((1, 1, 1, 1, 1), np.float32),
    "wide_one": np.ones((2, 1, 1, 1), np.float32),
    "huge": np.float32(1e30),
    "tiny": normal(4, 4) * np.float32(1e-30),
    "vast": normal(4, 4) * np.float32(1e20),
    "spatial_pads": np.array([0, 0, 1, 2, 0, 0, 2, 1]),
    "batch_pads": np.array([1, 0, 0, 0, 0, 0, 0, 0]),
    "heads": np.array([4, 4, 2, 2]),
    "last": np.array([-1]),
    "two": np.float32(2),
    "minus_half": np.float32(-0.5),
}
FEEDS = {
    "image": normal(2, 3, 6, 6),
    "x": normal(4, 4, 4),
    "z": normal(4, 4, 4, seed=1),
    "v": normal(4, seed=2),
}

CASES = {
    "batch norm": "c = Conv (image, filters, bias) y = BatchNormalization (c, bias, bias, bias, positive)",
    "two scales and shifts": """
        c = Conv (image, filters)  a = Mul (channel, c)  b = Sub (a, channel)  d = Div (b, scalar)
        y = Add (d, scalar)""",
    "a scale along the width, as long as the channels": "c = Conv (image, filters) y = Mul (c, bias)",
    "a shift along the width": "c = Conv (image, filters, bias) y = Add (c, bias)",
    "a scale along the rows": "p = MatMul (x, square) y = Mul (p, rows)",
    "a scale that is divided": "p = MatMul (x, square) e = Add (p, bias) y = Div (scalar, e)",
    "a shift that is subtracted from": "p = MatMul (x, square) e = Add (p, bias) y = Sub (bias, e)",
    "a scale after a clamp": "p = MatMul (x, square) r = Relu (p) y = Mul (r, bias)",
    "a bias after a clamp": "p = MatMul (x, square) r = Relu (p) y = Add (r, bias)",
    "a scale of a product with a second reader": "p = MatMul (x, square) s = Mul (p, bias) y = Add (s, p)",
    "a scale of a sum with a second reader": """
        p = MatMul (x, square)  e = Add (p, bias)  s = Mul (e, bias)  y = Add (s, e)""",
    "a scale of stacked weights": "p = MatMul (x, stack) y = Mul (p, bias)",
    "a scale of weights on the left": "p = MatMul (square, x) y = Mul (p, bias)",
    "a scale through views": """
        p = MatMul (x, square)  r = Reshape (p, heads)  t = Transpose <perm=[0,2,1,3]> (r)
        y = Mul (t, scalar)""",
    "a vector scale behind a transpose": """
        p = MatMul (x, square)  t = Transpose <perm=[0,2,1]> (p)  y = Mul (t, bias)""",
    "a scale that would overflow the weights": "s = Div (x, huge) p = MatMul (s, vast) y = Mul (p, huge)",
    "a residual that broadcasts": "p = MatMul (x, square) y = Add (p, v)",
    "a residual that is transposed": "p = MatMul (x, square) t = Transpose <perm=[0,2,1]> (z) y = Add (p, t)",
    "a product added to its own transpose": """
        p = MatMul (x, square)  t = Transpose <perm=[0,2,1]> (p)  y = Add (p, t)""",
    "a product added to itself": "p = MatMul (x, square) y = Add (p, p)",
    "zero padding": "p = Pad (image, spatial_pads) y = Conv <pads=[1,0,0,1], strides=[2,1]> (p, filters)",
    "padding with another value": "p = Pad (image, spatial_pads, scalar) y = Conv (p, filters)",
    "padding by reflection": 'p = Pad <mode="reflect"> (image, spatial_pads) y = Conv (p, filters)',
    "padding of the batch": "p = Pad (image, batch_pads) y = Conv (p, filters, bias)",
    "padding before auto_pad": """
        p = Pad (image, spatial_pads)
        y = Conv <auto_pad="SAME_LOWER", strides=[2,2]> (p, filters)""",
    "padding before an average": """
        p = Pad (image, spatial_pads)  y = AveragePool <kernel_shape=[3,3], pads=[1,1,1,1]> (p)""",
    "transposes that cancel": """
        t = Transpose <perm=[1,2,0]> (x)  e = Mul (t, bias)  y = Transpose <perm=[2,0,1]> (e)""",
    "transposes that do not": """
        t = Transpose <perm=[1,2,0]> (x)  e = Mul (t, rows)  y = Transpose <perm=[1,2,0]> (e)""",
    "operands transposed differently": """
        t = Transpose <perm=[1,2,0]> (x)  u = Transpose <perm=[2,0,1]> (z)  y = Sub (t, u)""",
    "a transposed operand of lower rank": "t = Transpose <perm=[1,2,0]> (x) y = Add (t, v)",
    "a reduction of a transpose": "t = Transpose <perm=[1,2,0]> (x) y = ReduceSum (t, last)",
    "a neutral operand of higher rank": "y = Mul (x, deep_one)",
    "a neutral operand that broadcasts": "y = Mul (wide_one, x)",
    "powers": "a = Pow (x, two) y = Pow (a, minus_half)",
    "nodes that differ in an attribute": "a = Softmax <axis=0> (x) b = Softmax <axis=1> (x) y = Sub (a, b)",
    "nodes that differ in the order of operands": "a = Sub (x, z) b = Sub (z, x) y = Div (a, b)",
    "nodes that differ in type": "a = Cast <to=6> (x) b = Cast <to=9> (x) c = Cast <to=6> (b) y = Add (a, c)",
    "a cast through a narrower integer": """
        m = Mul (x, positive)  i = Cast <to=6> (m)  u = Cast <to=2> (i)  y = Cast <to=7> (u)""",
    "a cast through an unsigned integer": "i = Cast <to=3> (x) u = Cast <to=4> (i) y = Cast <to=7> (u)",
}


@pytest.mark.parametrize("case", CASES)
def test_against_the_reference(case):
    inputs = "float[n,3,6,6] image, float[4,4,4] x, float[4,4,4] z, float[4] v"
    graphs.check(graphs.parse(f"({inputs}) => (y) {{ {CASES[case]} }}", **WEIGHTS), FEEDS, jit=False)


def test_a_scale_that_would_underflow_the_weights_is_not_folded():
    text = "(float[4,4] x) => (y) { p = MatMul (x, w) y = Mul (p, scale) }"
    proto = graphs.parse(text, w=normal(4, 4) * np.float32(1e-6), scale=np.float32(1e-35))
    graphs.check(proto, {"x": normal(4, 4) * np.float32(1e30)}, jit=False)


def test_adding_zero_keeps_its_effect_on_a_negative_zero():
    proto = graphs.parse("(float[1] x) => (y) { s = Add (x, zero) y = Reciprocal (s) }", zero=np.float32(0))
    assert graphs.load(proto, jit=False).run({"x": np.array([-0.0], np.float32)})["y"].tolist() == [np.inf]


@pytest.mark.parametrize(("power", "expected"), [(0.5, [np.inf, 0, 2]), (-0.5, [0, np.inf, 0.5])])
def test_a_half_power_is_not_quite_a_square_root(power, expected):
    proto = graphs.parse("(float[3] x) => (y) { y = Pow (x, p) }", p=np.float32(power))
    assert graphs.load(proto, jit=False).run({"x": np.float32([-np.inf, -0.0, 4])})["y"].tolist() == expected


def test_a_division_is_not_a_product_with_a_rounded_reciprocal():
    proto = graphs.parse("(float[n] x) => (y) { q = Div (x, d) y = Floor (q) }", d=np.float32(41))
    x = 41 * np.arange(200, dtype=np.float32)
    assert_array_equal(graphs.load(proto, jit=False).run({"x": x})["y"], np.arange(200))


def test_half_precision_is_rounded_only_by_a_cast_and_at_the_end():
    text = """
        (float16[1] x) => (y, z) {  big = Mul (x, x)  y = Div (big, x)  w = Cast <to=1> (x)
        s = Mul (w, w)  h = Cast <to=10> (s)  z = Div (h, x) }"""
    result = graphs.load(graphs.parse(text)).run({"x": np.array([1000], np.float16)})
    assert (result["y"].tolist(), result["z"].tolist()) == ([1000], [np.inf])


@pytest.mark.parametrize(
    ("nodes", "kernels"),
    [
        ("t = Transpose (big) e = Erf (t) s = ReduceSum (e, last) p = MatMul (x, s) y = Relu (p)", 1),
        ("a = Erf (x) b = Erf (x) p = MatMul (a, big) q = MatMul (b, big) y = Mul (p, q)", 2),
        ("unused = MatMul (x, big) y = Relu (x)", 1),
    ],
)
def test_constants_repeats_and_dead_code_cost_no_kernel(nodes, kernels):
    proto = graphs.parse(f"(float[n,100] x) => (y) {{ {nodes} }}", big=normal(100, 100), last=np.array([-1]))
    assert graphs.check(proto, {"x": normal(3, 100)}, jit=False).stats["kernels"] == kernels
