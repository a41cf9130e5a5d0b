"""QDQ graphs run on the 8-bit kernels, with bytes between their layers, and give the file's own answers."""

import json

import numpy as np
import pytest

import graphs
import ingot
from quantized import Qdq, integers, kernels

DIRECT, DEPTHWISE, GROUPED, POOL = "8-bit direct", "8-bit depthwise", "8-bit grouped", "8-bit max pooling"
SAME = {"pads": [1, 1, 1, 1]}


def residual_block(g):
    x = g.input("n", 24, 7, "w")
    y = g.rounded(g.op("Relu", g.conv(x, 20, 24, 1, 1)), zero=0)
    y = g.rounded(g.conv(y, 24, 20, 3, 3, strides=[1, 1], dilations=[2, 2], pads=[2, 2, 2, 2]), 1 / 8)
    return g.rounded(g.op("Relu", g.op("Add", y, x)), 1 / 4, 7)


def inverted_block(g):
    y = g.conv(g.input("n", 3, 9, "w"), 70, 3, 3, 3, strides=[2, 2], **SAME)
    y = g.rounded(g.op("Clip", y, np.float32(0), np.float32(6)), zero=20)
    y = g.rounded(g.conv(y, 70, 1, 3, 3, group=70, **SAME))
    return g.conv(y, 6, 70, 1, 1)


def narrow_groups(g):
    y = g.rounded(g.conv(g.input("n", 3, 9, "w"), 72, 3, 1, 1))
    y = g.rounded(g.op("Relu", g.conv(y, 72, 4, 3, 3, group=18, strides=[2, 1], **SAME)), zero=0)
    return g.conv(y, 72, 8, 3, 3, group=9, **SAME)


def generated_epilogue(g):
    y = g.rounded(g.conv(g.input("n", 4, 5, "w"), 70, 4, 3, 3))
    return g.conv(g.rounded(g.op("Mul", y, np.float32(integers(70, 1, 1) % 4)), 1 / 2), 5, 70, 1, 1)


def tabulated_epilogue(g):
    y = g.rounded(g.conv(g.input("n", 4, 5, "w"), 70, 4, 3, 3))
    return g.conv(g.rounded(g.op("Mul", y, g.rounded(g.op("Abs", y))), 1 / 2), 5, 70, 1, 1)


def joined_branches(g):
    x = g.rounded(g.conv(g.input("n", 4, 6, "w"), 8, 4, 1, 1))
    left, right = g.rounded(g.conv(x, 9, 8, 1, 1), 1 / 8), g.rounded(g.conv(x, 7, 8, 3, 3, **SAME), 1 / 4)
    return g.conv(g.rounded(g.op("Concat", left, right, axis=1), 1 / 4), 3, 16, 1, 1)


def pools(g):
    y = g.rounded(g.conv(g.input("n", 4, 9, "w"), 18, 4, 1, 1))
    y = g.rounded(g.op("MaxPool", y, kernel_shape=[3, 3], strides=[2, 1], ceil_mode=1, **SAME))
    y = g.rounded(g.op("AveragePool", y, kernel_shape=[2, 2], count_include_pad=1, pads=[1, 0, 0, 1]), 1 / 8)
    return g.conv(y, 3, 18, 1, 1)


def pool_padded_to_fit(g):
    y = g.rounded(g.conv(g.input("n", 4, 9, "w"), 18, 4, 1, 1))
    y = g.rounded(g.op("MaxPool", y, kernel_shape=[3, 3], strides=[2, 2], auto_pad="SAME_UPPER"))
    return g.conv(y, 3, 18, 1, 1)


def uneven_averages(g):
    y = g.rounded(g.conv(g.input("n", 4, 9, "w"), 18, 4, 1, 1))
    y = g.rounded(g.op("AveragePool", y, kernel_shape=[3, 3], **SAME))
    window = {"kernel_shape": [3, 2], "strides": [3, 2], "pads": [1, 0, 0, 0], "ceil_mode": 1}
    return g.conv(g.rounded(g.op("AveragePool", y, count_include_pad=1, **window), 1 / 8), 3, 18, 1, 1)


def global_average(g):
    y = g.rounded(g.conv(g.input("n", 4, 8, "w"), 18, 4, 1, 1))
    return g.conv(g.rounded(g.op("GlobalAveragePool", y), 1 / 64), 3, 18, 1, 1)


def lone_sum(g):
    x = g.rounded(g.conv(g.input("n", 4, 6, "w"), 8, 4, 1, 1))
    pooled = g.rounded(g.op("MaxPool", x, kernel_shape=[3, 3], **SAME))
    return g.conv(g.rounded(g.op("Add", x, pooled), 1 / 4, 90), 3, 8, 1, 1)


def rescaled_join(g):
    x = g.rounded(g.conv(g.input("n", 4, 6, "w"), 8, 4, 1, 1))
    y = g.rounded(g.op("Concat", x, g.rounded(g.conv(x, 9, 8, 1, 1), 1 / 8), axis=1), 1 / 4, 90)
    return g.conv(y, 3, 17, 1, 1)


def padded_line(g):
    y = g.rounded(g.op("Pad", g.input("n", 4, "w"), np.int64([0, 0, 2, 0, 0, 1])))
    return g.conv(y, 12, 2, 5, group=2, strides=[2])


def transposed(g):
    x, weights = g.input("n", 4, 5, "w"), g.weights(4, 6, 3, 3, axis=1)
    return g.op("ConvTranspose", x, weights, g.bias(x, weights, 6), strides=[2, 2])


def dense_layers(g):
    x, weights = g.input("w", 40), g.weights(70, 40)
    y = g.rounded(g.op("Relu", g.op("Gemm", x, weights, g.bias(x, weights, 70), transB=1)), 1 / 8)
    return g.op("MatMul", y, g.weights(70, 9, axis=1))


def two_activations(g):
    keys = g.rounded(g.op("Transpose", g.input("n", 2, "w", 12, zero=131), perm=[0, 1, 3, 2]), zero=131)
    return g.op("MatMul", g.input("n", 2, 5, 12), keys)


# What each graph's tuned kernels are, and the most kernels that it may have.
GRAPHS = {
    residual_block: ([DIRECT] * 2, 4),
    inverted_block: ([DIRECT, DEPTHWISE, DIRECT], 5),
    narrow_groups: ([DIRECT, GROUPED, GROUPED], 5),
    generated_epilogue: ([DIRECT] * 2, 4),
    tabulated_epilogue: ([DIRECT] * 2, 4),
    joined_branches: ([DIRECT] * 4, 7),
    pools: ([DIRECT, POOL, DEPTHWISE, DIRECT], 6),
    pool_padded_to_fit: ([DIRECT, POOL, DIRECT], 5),
    uneven_averages: ([DIRECT, DEPTHWISE, DEPTHWISE, DIRECT], 9),
    global_average: ([DIRECT] * 2, 5),
    lone_sum: ([DIRECT, POOL, DIRECT], 6),
    rescaled_join: ([DIRECT] * 3, 7),
    padded_line: ([DIRECT], 3),
    transposed: ([DIRECT], 3),
    dense_layers: ([DIRECT] * 2, 3),
    two_activations: ([DIRECT], 3),
}


def check(g, *outputs, sizes=({"n": 2, "w": 11}, {"n": 1, "w": 6}), **options):
    proto = g.model(*outputs)
    model = graphs.load(proto, **options)
    for size in sizes:
        graphs.assert_same_outputs(model.run(g.feeds(**size)), graphs.reference(proto, g.feeds(**size)), 0)
    return kernels(model, g.feeds(**sizes[0]))


def tuned(names):
    return [name for name in names if name not in ("map", "row", "concat")]


@pytest.mark.parametrize("build", GRAPHS)
@pytest.mark.parametrize("activations", [np.uint8, np.int8])
@pytest.mark.parametrize(("weights", "per_channel"), [(np.int8, True), (np.uint8, True), (np.uint8, False)])
def test_layers_run_on_bytes(build, activations, weights, per_channel):
    g = Qdq(activations, weights, per_channel)
    names = check(g, build(g), jit=False)
    assert tuned(names) == GRAPHS[build][0]
    assert len(names) <= GRAPHS[build][1]


@pytest.mark.parametrize("build", GRAPHS)
def test_generated_code_and_threads(build):
    g = Qdq(np.int8)
    check(g, build(g), sizes=[{"n": 3, "w": 150}], threads=3)


def stored_types(cli, path):
    """Of what passes from kernel to kernel, but for tensors with no batch, such as an average's divisors."""
    plan = json.loads(cli("explain", path, "--json", "--no-jit").stdout)
    results = [result for kernel in plan["kernels"] for result in kernel["outputs"]]
    return {result["type"] for result in results if result["readers"] and result["shape"][0] in ("n", "w")}


@pytest.mark.parametrize(
    "layers", [uneven_averages, global_average, lone_sum, rescaled_join, joined_branches, pools]
)
def test_only_bytes_pass_between_kernels(layers, cli, tmp_path):
    g = Qdq()
    assert stored_types(cli, graphs.save(g.model(g.rounded(layers(g))), tmp_path)) == {"uint8"}


@pytest.mark.parametrize("layers", [residual_block, dense_layers, pools])
@pytest.mark.parametrize("jit", [True, False])
def test_scales_in_half_precision(layers, jit, cli, tmp_path):
    exact, g = Qdq(), Qdq(real=np.float16)
    reference, proto = exact.model(exact.rounded(layers(exact), 1 / 2)), g.model(g.rounded(layers(g), 1 / 2))
    feeds = g.feeds(n=2, w=11)
    model = graphs.load(proto, jit=jit)
    (expected,) = graphs.reference(reference, {"x0": np.float32(feeds["x0"])}).values()
    (result,) = model.run(feeds).values()
    graphs.assert_close(result, np.float16(expected), 0)
    assert tuned(kernels(model, feeds)) == GRAPHS[layers][0]
    assert stored_types(cli, graphs.save(g.model(g.nodes[-2].output[0]), tmp_path)) == {"uint8"}


@pytest.mark.parametrize("isa", ["portable", "avx2", "avx-vnni", "avx512", "avx512-vnni"])
def test_every_tile_gives_the_same_bits(isa, monkeypatch):
    monkeypatch.setenv("INGOT_ISA", isa)
    g = Qdq()
    y = g.rounded(g.conv(g.input("n", 32, 16, 19), 32, 32, 3, 3, **SAME), 1 / 4)
    y = g.rounded(g.conv(y, 32, 1, 3, 3, group=32), 1 / 4)
    assert tuned(check(g, g.conv(y, 5, 32, 1, 1), jit=False))[1:] == [DEPTHWISE, DIRECT]


def test_an_average_whose_size_a_later_node_fixes():
    g = Qdq()
    y = g.op("AveragePool", g.input("n", 4, "h", "w"), kernel_shape=[2, 2], strides=[2, 2])
    y = g.op("Squeeze", y, np.int64([2]))
    assert tuned(check(g, y, sizes=[{"n": 2, "h": 3, "w": 9}], jit=False)) == [DEPTHWISE]


def test_an_inner_tensor_can_be_an_output():
    g = Qdq()
    real = g.conv(g.input("n", 4, 5, "w"), 8, 4, 1, 1)
    rounded = g.rounded(real)
    check(g, real, g.nodes[-2].output[0], rounded, g.conv(rounded, 3, 8, 1, 1), jit=False)


def test_what_no_integer_kernel_takes_stays_right():
    g = Qdq()
    x = g.input("n", 4, 5, "w")
    along_depth = g.op("Conv", x, g.weights(6, 4, 1, 1, axis=1))
    uneven = g.op("AveragePool", x, kernel_shape=[2, 2], pads=[1, 1, 0, 0], dilations=[2, 1])
    flipped = g.dequantize(g.nodes[0].output[0], -1 / 4, np.uint8(3))
    names = check(g, along_depth, uneven, g.op("MaxPool", flipped, kernel_shape=[2, 2]), jit=False)
    assert not [name for name in names if name.startswith("8-bit")]


@pytest.mark.parametrize("depth", [40_000, "k"])
def test_a_sum_past_int32_does_not_wrap(depth):
    g = Qdq()
    y = g.op("MatMul", g.input(2, depth, scale=1, zero=0), g.input(depth, 3, scale=1, zero=0))
    model = graphs.load(g.model(y), jit=False)
    for k in {40_000, 9 if depth == "k" else 40_000}:
        feeds = {"x0": np.full((2, k), 255, np.float32), "x1": np.full((k, 3), 255, np.float32)}
        np.testing.assert_allclose(model.run(feeds)[y], 255 * 255 * k, rtol=1e-4)
    assert (DIRECT in kernels(model, feeds)) == (depth == "k")


def test_a_bias_that_would_wrap_the_sums_is_added_as_a_float():
    g = Qdq(per_channel=False)
    x, weights = g.input(3, 8), g.weights(8, 2)
    bias = g.dequantize(np.int32([2**31 - 1, -(2**31)]), g.scales[x] * g.scales[weights], np.int32(0))
    graphs.check(g.model(g.op("Gemm", x, weights, bias)), g.feeds(), jit=False)


@pytest.mark.parametrize("factors", [[2], [1, 1, 2], [1, 1, 1 + 2**-12]])
def test_a_bias_with_a_scale_of_its_own_is_added_as_a_float(factors):
    g = Qdq(per_channel=False)
    x, weights = g.input(3, 8), g.weights(8, 3)
    scales = np.squeeze(g.scales[x] * g.scales[weights] * np.float32(factors))
    bias = g.dequantize(np.int32([4096, -8192, 12288]), scales, np.zeros(scales.shape, np.int32), axis=0)
    check(g, g.op("Gemm", x, weights, bias), jit=False)


def test_an_activation_between_two_quantisers_needs_no_code():
    def compiled(activation):
        g = Qdq()
        y = g.rounded(g.op("MatMul", g.input("n", 32), g.weights(32, 32, axis=1)))
        y = g.rounded(g.op("Mul", y, g.op("Sigmoid", y))) if activation else y
        stats = graphs.check(g.model(y), g.feeds(n=50), tolerance=1e-3).stats
        return stats["kernels_compiled"] + stats["cache_hits"]

    assert compiled(True) == compiled(False)


def test_layers_with_other_scales_share_their_code():
    def compiled(layers):
        g = Qdq()
        y = g.input("n", 32)
        for layer in range(layers):
            y = g.rounded(
                g.op("Tanh", g.op("MatMul", y, g.weights(32, 32, axis=1))), 0.01 + layer / 999, layer
            )
        stats = graphs.load(g.model(y)).stats
        return stats["kernels_compiled"] + stats["cache_hits"]

    assert compiled(12) == compiled(2)


def test_concats_of_more_parts_share_their_code():
    """As in a DenseNet, each part is rescaled and normalised."""

    def compiled(counts):
        g = Qdq()
        x = g.input("n", 4, 6, 6)
        parts = [g.rounded(g.conv(x, 32, 4, 1, 1), 1 / 8) for _ in range(max(counts))]
        results = []
        for count in counts:
            y = g.op("Mul", g.op("Concat", *parts[:count], axis=1), graphs.normal(32 * count, 1, 1))
            results.append(g.conv(g.rounded(y), 5, 32 * count, 1, 1))
        stats = graphs.load(g.model(*results)).stats
        return stats["kernels_compiled"] + stats["cache_hits"]

    assert compiled([2, 3, 4]) == compiled([2, 4])


def test_a_table_is_gathered_as_bytes():
    g = Qdq()
    g.inputs["ids"] = (np.int64, ["n"])
    y = g.op("Gather", g.dequantize(integers(5000, 8), 1 / 4, np.uint8(9)), "ids")
    model = graphs.check(g.model(y), {"ids": np.int64([4999, 0, -3])}, jit=False)
    with ingot.profile() as profile:
        model.run({"ids": np.zeros(1000, np.int64)})
    (kernel,) = profile.tables()["kernels"]
    assert kernel["bytes"] < 1000 * (8 + 8 * (1 + 4)) + 100


def test_dynamic_quantisation_finds_its_range_in_the_kernel_before():
    proto = graphs.parse(
        """(float[n, m, 64] x) => (float[] y) {
            normed = LayerNormalization (x, gain)
            q, scale, zero = DynamicQuantizeLinear (normed)
            sums = MatMulInteger (q, w, zero)
            real = Cast <to=1> (sums)
            scales = Mul (scale, steps)
            scaled = Mul (real, scales)
            shifted = Add (gain, scaled)
            y = Add (shifted, normed)
        }""",
        gain=graphs.normal(64),
        w=integers(64, 64, dtype=np.int8) // 2,  # ONNX Runtime's sums saturate on some processors
        steps=np.abs(graphs.normal(64)) / 99,
    )
    feeds = {"x": graphs.normal(2, 9, 64)}
    model = graphs.check(proto, feeds, tolerance=1e-3)
    # The norm and each row's range; the scale; the scales; the bytes, the product and all after it.
    assert kernels(model, feeds) == ["row", "row", "map", DIRECT]


@pytest.mark.parametrize("isa", ["portable", "avx2", "avx512-vnni"])
@pytest.mark.parametrize("depth", [1, 37, 64, 208])
def test_a_product_makes_the_bytes_that_a_kernel_of_their_own_would(isa, depth, monkeypatch):
    monkeypatch.setenv("INGOT_ISA", isa)
    proto = graphs.parse(
        f"""(float[n, m, {depth + 3}] whole, float scale, uint8 zero) => (int32[] y) {{
            x = Slice (whole, start, end, axis)
            q = QuantizeLinear (x, scale, zero)
            y = MatMulInteger (q, w, zero)
        }}""",
        start=[2],
        end=[-1],
        axis=[2],
        w=integers(depth, 130, dtype=np.int8),
    )
    x = np.round(graphs.normal(2, 70, depth + 3) * 40) / 4
    x.flat[2:800:100] = [np.nan, np.inf, -np.inf, 3e9, -3e9, 200, -200, 1e-40]
    feeds = {"whole": x, "scale": np.array(0.5, np.float32), "zero": np.array(77, np.uint8)}
    model = graphs.load(proto, threads=3, jit=False)
    graphs.assert_same_outputs(model.run(feeds), graphs.load(proto, optimize=False, jit=False).run(feeds))
    assert depth == 1 or kernels(model, feeds) == [DIRECT]
