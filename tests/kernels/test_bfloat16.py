"""The precision "bfloat16": products of operands that are rounded to it, with float32 sums."""

import ml_dtypes
import numpy as np
import pytest

import graphs
import ingot
from graphs import normal
from quantized import kernels


def rounded(x):
    return x.astype(ml_dtypes.bfloat16).astype(np.float32)


def load(proto, **options):
    try:
        return graphs.load(proto, precision="bfloat16", jit=False, **options)
    except ingot.Error as error:
        if "needs AVX-512 BF16" not in str(error):
            raise
        pytest.skip(str(error))


def check(text, x, weights):
    """Ingot is given the operands as they are, and ONNX Runtime is given them rounded."""
    expected = graphs.reference(graphs.parse(text, w=rounded(weights)), {"x": rounded(x)})
    models = [load(graphs.parse(text, w=weights), threads=threads) for threads in (1, 3)]
    results = [model.run({"x": x}) for model in models]
    graphs.assert_same_outputs(results[0], expected)
    np.testing.assert_array_equal(results[0]["y"], results[1]["y"])
    return kernels(models[0], {"x": x})


@pytest.mark.parametrize(("m", "k", "n"), [(1, 7, 300), (13, 33, 32), (49, 1100, 81), (300, 515, 200)])
@pytest.mark.parametrize(("a", "b"), [(0, 0), (1, 1)])
def test_matmul(m, k, n, a, b):
    text = f"(float[m, k] x) => (float[] y) {{ y = Gemm <transA={a}, transB={b}> (x, w) }}"
    check(text, normal(k, m) if a else normal(m, k), normal(n, k) if b else normal(k, n))


@pytest.mark.parametrize(("channels", "kernel", "group"), [(37, 1, 1), (21, 3, 1), (600, 2, 1), (80, 2, 2)])
def test_convolution(channels, kernel, group):
    settings = f"pads=[1,0,1,1], strides=[2,1], group={group}"
    text = f"""(float[n, h, w, {channels}] x) => (float[] y) {{
        t = Transpose <perm=[0,3,1,2]> (x)  c = Conv <{settings}> (t, w)
        y = Transpose <perm=[0,2,3,1]> (c) }}"""
    names = check(text, normal(2, 9, 8, channels), normal(70 * group, channels // group, kernel, kernel))
    assert "direct in bfloat16" in names


def test_nan_and_infinity_stay_in_their_row_and_column():
    x, weights = normal(4, 40), normal(40, 64)
    x[1, 39], weights[0, 5], weights[1, 6] = np.nan, np.inf, np.uint32(0x7F800001).view(np.float32)
    y = load(graphs.parse("(float[m, 40] x) => (float[] y) { y = MatMul (x, w) }", w=weights)).run({"x": x})[
        "y"
    ]
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(np.isnan(y), np.isnan(x @ weights))
        np.testing.assert_array_equal(np.isinf(y), np.isinf(x @ weights))
