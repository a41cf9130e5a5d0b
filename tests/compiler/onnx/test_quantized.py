"""Quantisation in QDQ, QOperator and dynamic form."""

import numpy as np
import pytest
from onnx import helper

import graphs
import ingot
from libraries import compile_model
from microsoft_cases import case_of
from one_node import Fed, check, fed, feeds_of, model_of, run
from quantized import kernels


def integers(*shape, dtype=np.uint8, low=None):
    limits = np.iinfo(dtype)
    generator = np.random.default_rng(shape)
    return np.asarray(generator.integers(limits.min if low is None else low, limits.max, shape, dtype, True))


def steps(*shape, size=0.02):
    return np.float32(size * (1 + np.abs(graphs.normal(*shape))))


def described(*shape, scale=0.0213, zero=121):
    return [fed(integers(*shape)), np.float32(scale), np.uint8(zero)]


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int16])
@pytest.mark.parametrize(
    ("shape", "settings"), [((), {}), ((5,), {"axis": -1}), ((4, 2), {"axis": 1, "block_size": 3})]
)
def test_quantize_and_dequantize(dtype, shape, settings):
    scale, zero = steps(*shape), integers(*shape, dtype=dtype)
    rows = 4 if "block_size" in settings else "m"
    check("QuantizeLinear", Fed(rows, 5), scale, zero, opset=21, **settings)
    check("DequantizeLinear", Fed(rows, 5, dtype=dtype), scale, zero, opset=21, **settings)


def test_quantize_divides_and_rounds_halves_to_even():
    scale = np.float32(0.0371)
    x = np.float32(np.arange(-140, 140) + 0.5) * scale
    x = np.append(x, np.float32([np.inf, -np.inf, 1e30]))
    expected = np.clip(np.rint(x / scale) + 3, -128, 127)
    np.testing.assert_array_equal(run("QuantizeLinear", fed(x), scale, np.int8(3)), expected)


@pytest.mark.parametrize("x", [Fed("m", "k"), fed([0, 0], np.float32), fed([1, 3], np.float32)])
def test_dynamic_quantize(x):
    check("DynamicQuantizeLinear", x, outputs=3)


@pytest.mark.parametrize("depth", [0, 3, 256, 1001, 9001])
@pytest.mark.parametrize("symbolic", [False, True])
def test_matmul_sums_are_exact(depth, symbolic):
    x, weights = integers(2, 3, depth, low=250), integers(depth, 5, dtype=np.int8, low=120)
    zero = np.int8([-128, -127, 0, 5, -128])
    k = "k" if symbolic else depth
    model = graphs.parse(
        f"(uint8[n, 3, {k}] x, int8[{k}, 5] w) => (int32[] y) {{ y = MatMulInteger (x, w, , zero) }}",
        zero=zero,
    )
    result = graphs.load(model, jit=False).run({"x": x, "w": weights})["y"]
    np.testing.assert_array_equal(result, np.int64(x) @ (np.int64(weights) - zero))


def test_matmul_with_a_zero_point_for_each_row():
    x, weights, zero = integers(3, 300), integers(300, 3), integers(3)
    expected = (np.int64(x) - zero[:, None]) @ (np.int64(weights) - zero)
    np.testing.assert_array_equal(run("MatMulInteger", fed(x), weights, fed(zero), zero), expected)
    np.testing.assert_array_equal(run("MatMulInteger", fed(x[0]), weights), np.int64(x[0]) @ weights)


def test_zero_points_may_have_symbolic_sizes():
    model = graphs.parse(
        """(uint8[2, m, k] x, uint8[2, k, 5] w, uint8[a, b, c] rows, uint8[d, e, f] columns) => (int32[] y) {
            y = MatMulInteger (x, w, rows, columns)
        }"""
    )
    model = graphs.load(model, jit=False)
    x, w, rows, columns = integers(2, 3, 7), integers(2, 7, 5), integers(2, 3, 1), integers(2, 1, 5)
    feeds = {"x": x, "w": w, "rows": rows, "columns": columns}
    np.testing.assert_array_equal(model.run(feeds)["y"], (np.int64(x) - rows) @ (np.int64(w) - columns))
    with pytest.raises(ingot.Error, match="7 zero points along the axis that is summed"):
        model.run(feeds | {"rows": x})


@pytest.mark.parametrize(
    ("channels", "kernel", "group"),
    [(27, 3, 1), (70, 3, 1), (70, 3, 2), (4, 3, 4), (600, 1, 1), (2, 17, 1), (1, 3, 1)],
)
def test_conv_sums_are_exact(channels, kernel, group):
    x, weights = (
        integers(2, channels, 24, 24, low=200),
        integers(32, channels // group, kernel, kernel, low=200),
    )
    check("ConvInteger", fed(x), weights, np.uint8(3), np.uint8(1), group=group, pads=[1, 1, 1, 1])


def test_qlinear_products():
    result = [np.float32(0.913), np.uint8(130)]
    check("QLinearMatMul", *described(2, 7, 300), integers(300, 5), steps(5), integers(5), *result)
    filters = [integers(6, 20, 3, 3), steps(6), np.full(6, 127, np.uint8)]
    bias = np.int32(graphs.normal(6) * 9000)
    check("QLinearConv", *described(2, 40, 6, 5), *filters, *result, bias, group=2, strides=[2, 1])
    check("com.microsoft.QLinearConv", *described(2, 6, 5, 20), *filters, *result, channels_last=1)
    gemm = [*described(300, 4), integers(6, 300), steps(6), integers(6), bias]
    check("com.microsoft.QGemm", *gemm, *result, transA=1, transB=1, alpha=0.5)
    check("com.microsoft.QGemm", *gemm, transA=1, transB=1)


def test_products_to_float():
    weights, bias = integers(300, 5), graphs.normal(5)
    check("com.microsoft.DynamicQuantizeMatMul", Fed("n", "m", 300), weights, steps(5), integers(5), bias)
    x = Fed("n", "m", 300, dtype=np.uint8)
    check(
        "com.microsoft.MatMulIntegerToFloat", x, weights, steps(1), steps(5), integers(1), integers(5), bias
    )


@pytest.mark.parametrize("rows", [(4,), (2, 4), ()])
@pytest.mark.parametrize("scales", [[(4,), ()], [(), (4,)], [(4,), (4,)], [(1, 4), (1,)]])
def test_a_vector_scales_the_columns_wherever_it_stands(rows, scales):
    x, weights, (first, second) = integers(*rows, 8), integers(8, 4), (steps(*shape) for shape in scales)
    expected = np.float32(np.int64(x) @ weights) * (first * second).reshape(4)
    result = run("com.microsoft.MatMulIntegerToFloat", fed(x), weights, fed(first), second)
    graphs.assert_close(result, expected)


@pytest.mark.parametrize("scales", [[(4, 1), (4,)], [(4,), (4, 1)], [(), (4, 1)]])
def test_a_column_of_scales_scales_the_rows(scales):
    check(
        "com.microsoft.MatMulIntegerToFloat",
        fed(integers(4, 8)),
        integers(8, 4),
        *(steps(*s) for s in scales),
    )


@pytest.mark.parametrize(
    ("shape", "settings"), [((3,), {}), ((2, 3), {}), ((2, 3), {"axis": 5}), ((2, 3), {"block_size": 2})]
)
@pytest.mark.parametrize("declared", [("s",), ("s", "t")])
def test_a_scale_of_symbolic_size_may_be_one_number(shape, settings, declared):
    x = np.resize(np.uint8([1, 2, 3]), shape)
    parameters = [Fed(*declared), Fed(*declared, dtype=np.uint8)]
    ones = np.ones([1] * len(declared), np.uint8)
    for op, given, expected in [("Dequantize", x, np.float32(2 * x)), ("Quantize", np.float32(2 * x), x)]:
        model = graphs.load(model_of(f"{op}Linear", given, *parameters, opset=21, **settings), jit=False)
        graphs.assert_close(model.run({"x1": np.float32(2 * ones), "x2": 0 * ones})["y0"], expected)


@pytest.mark.parametrize(("left", "right"), [((5,), (5, 3)), ((2, 2, 5), (5,)), ((5,), (5,))])
def test_products_of_vectors_with_scales_of_symbolic_size(left, right):
    x, weights = integers(*left), integers(*right)
    parameters = [Fed("s"), Fed("s", dtype=np.uint8)]
    model = model_of("QLinearMatMul", x, *parameters, weights, *parameters, *parameters)
    feeds = {f"x{i}": np.float32([scale]) for i, scale in [(1, 0.5), (4, 0.25), (6, 128)]}
    feeds |= {f"x{i}": np.uint8([3]) for i in (2, 5, 7)}
    expected = np.rint((np.int64(x) - 3) @ (np.int64(weights) - 3) / 1024) + 3
    np.testing.assert_array_equal(graphs.load(model, jit=False).run(feeds)["y0"], expected)


RESULT = [np.float32(0.0317), np.uint8(100)]
IMAGE = described(2, 3, 6, 5)


@pytest.mark.parametrize(
    ("op", "inputs", "settings"),
    [
        ("Add", [*IMAGE, *described(5, scale=0.0171), *RESULT], {}),
        ("Mul", [*IMAGE, *described(6, 1), *RESULT], {}),
        ("LeakyRelu", [*IMAGE, *RESULT], {"alpha": 0.2}),
        ("Sigmoid", [*IMAGE, np.float32(1 / 256), np.uint8(0)], {}),
        ("GlobalAveragePool", [*IMAGE, *RESULT], {"channels_last": 1}),
        ("AveragePool", [*IMAGE, *RESULT], {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1]}),
        ("Concat", [*RESULT, *IMAGE, *described(2, 1, 6, 5, zero=3)], {"axis": 1}),
        ("Where", [fed(graphs.normal(5) > 0), *IMAGE, *described(6, 5, zero=3), *RESULT], {}),
    ],
)
def test_qlinear_operators(op, inputs, settings):
    check(f"com.microsoft.QLinear{op}", *inputs, **settings)


@pytest.mark.parametrize("count_include_pad", [0, 1])
@pytest.mark.parametrize(
    "padding", [{}, {"pads": [1, 0, 1, 1]}, {"auto_pad": "VALID"}, {"auto_pad": "SAME_LOWER"}]
)
def test_qlinear_average_pool_rounds_its_size_up(count_include_pad, padding):
    settings = {"kernel_shape": [3, 2], "strides": [2, 2], "count_include_pad": count_include_pad}
    check("com.microsoft.QLinearAveragePool", *IMAGE, *RESULT, ceil_mode=1, **settings, **padding)


@pytest.mark.parametrize(("version", "expected"), [(12, 64), (13, 128)])
def test_qlinear_softmax(version, expected):
    inputs = [fed(np.full((1, 2, 2), 7, np.uint8)), *RESULT, np.float32(1 / 256), np.uint8(0)]
    model = model_of("com.microsoft.QLinearSoftmax", *inputs, axis=1)
    model.graph.node[0].attribute.append(helper.make_attribute("opset", version))
    assert (graphs.load(model, jit=False).run(feeds_of(inputs))["y0"] == expected).all()


def test_qlinear_reduce_mean():
    x = fed([[10, 20, 33], [0, 255, 255]], np.uint8)
    result = run("com.microsoft.QLinearReduceMean", x, *RESULT, *RESULT, axes=[1], keepdims=0)
    assert result.tolist() == [21, 170]


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("zero", [None, integers, graphs.normal])
def test_matmul_n_bits(bits, zero):
    if zero is not None:
        zero = zero(6, -(-3 * bits // 8) if zero is integers else 3)
    weights, scales = integers(6, 3, 2 * bits), steps(6, 3)
    settings = {"K": 40, "N": 6, "bits": bits, "block_size": 16}
    x, bias = graphs.normal(2, 3, 40), graphs.normal(6)

    def unpack(packed):
        parts = packed[..., None] >> np.arange(0, 8, bits) & (2**bits - 1)
        return parts.reshape(*packed.shape[:-1], -1)

    offsets = (
        2 ** (bits - 1) if zero is None else (zero if zero.dtype.kind == "f" else unpack(zero))[:, :3, None]
    )
    dense = ((unpack(weights) - offsets) * scales[..., None]).reshape(6, -1)[:, :40]
    result = run("com.microsoft.MatMulNBits", fed(x), weights, scales, zero, None, bias, **settings)
    graphs.assert_close(result, np.float32(x @ dense.T + bias))


def test_matmul_n_bits_agrees_with_onnx_runtime():
    inputs = [Fed("n", "m", 48), integers(6, 3, 8), steps(18), integers(12)]
    settings = {"K": 48, "N": 6, "bits": 4, "block_size": 16}
    check("com.microsoft.MatMulNBits", *inputs, **settings)
    check("com.microsoft.MatMulNBits", *inputs[:3], None, np.int32(np.arange(48) % 3), **settings)
    with pytest.raises(ingot.Error, match="3 bits"):
        run("com.microsoft.MatMulNBits", *inputs, **settings | {"bits": 3})


def test_generated_code():
    model = graphs.parse(
        """(float[n, 600] x) => (int32[] y) {
            q, scale, zero = DynamicQuantizeLinear (x)
            y = MatMulInteger (q, w, zero)
        }""",
        w=integers(600, 40),
    )
    graphs.check(model, {"x": graphs.normal(9, 600)})


def test_qattention_projects_bytes():
    case = case_of("QAttention", 0)
    case.fed = (0, 3)
    assert kernels(graphs.load(case.model), case.feeds).count("8-bit direct") == 1


def test_quantised_embeddings_stay_bytes(tmp_path):
    case = case_of("QEmbedLayerNormalization", 0)
    case.fed, case.inputs[2] = (0,), integers(1 << 18, 8, dtype=case.inputs[2].dtype)
    library = compile_model(case.model, tmp_path / "model.so")
    assert 1 < library.stat().st_size / case.inputs[2].nbytes < 1.4
