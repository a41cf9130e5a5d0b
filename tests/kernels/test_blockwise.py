"""Products with blockwise weights keep them narrow, and quantise their input only where that is allowed.

Most cases have small whole inputs and scales that are powers of two, so every tile must give NumPy's bits.
"""

import ml_dtypes
import numpy as np
import pytest

import graphs
import ingot
from quantized import Blockwise, Qdq, integers, kernels

ISAS = ["portable", "avx2", "avx-vnni", "avx512", "avx512-vnni"]


def whole_rows(*shape):
    """Quantising leaves these as they are, since each 16 hold the largest byte."""
    x = np.maximum(integers(*shape, dtype=np.int8), -127)
    x[..., ::16] = 127
    return np.float32(x)


def has_byte_rows(model, feeds):
    return any(name.endswith("8-bit rows") for name in kernels(model, feeds))


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("level", [0, 4])
@pytest.mark.parametrize(
    "bits, block, depth, has_zeros",
    [
        (4, 32, 96, False),
        (4, 16, 90, True),
        (4, 256, 520, True),
        (8, 32, 64, True),
        (8, 128, 256, False),
        (2, 32, 100, False),
        (2, 64, 128, True),
    ],
)
def test_every_tile_and_height(bits, block, depth, has_zeros, level, isa, monkeypatch):
    monkeypatch.setenv("INGOT_ISA", isa)
    weights = Blockwise(depth, 133, bits, block, has_zeros)
    model = graphs.load(weights.model(accuracy_level=level), jit=False, threads=3)
    for rows in (0, 1, 2, 3, 4, 5, 6, 13, 53, 200):
        x = whole_rows(2, rows, depth)[: 1 + rows % 2]
        np.testing.assert_array_equal(model.run({"x": x})["y"], x @ weights.real)
    (kernel,) = kernels(model, {"x": x})
    assert kernel.startswith(f"{max(bits, 4)}-bit blockwise")
    assert level == 4 or kernel.endswith("float32 rows")


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("bits", [4, 8])
def test_the_extremes_do_not_saturate(bits, isa, monkeypatch):
    monkeypatch.setenv("INGOT_ISA", isa)
    weights = Blockwise(256, 64, bits, 128, has_zeros=True)
    weights.codes[:], weights.zeros[:] = 2**bits - 1, 0
    x = np.float32([[[127] * 256, [-127] * 256]])
    y = graphs.load(weights.model(accuracy_level=4), jit=False).run({"x": x})["y"]
    np.testing.assert_array_equal(y, x @ weights.real)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("level", [0, 4])
@pytest.mark.parametrize("scale", [2.0**-30, -1025.0, 1023 * 2.0**-24, 2047 * 2.0**-25, 2049.0, 257 * 2.0**8])
def test_scales_are_narrowed_only_if_that_is_exact(scale, level, isa, monkeypatch):
    """They are bfloat16, float16 and a denormal one, and then too small, too fine and too large for one."""
    monkeypatch.setenv("INGOT_ISA", isa)
    weights = Blockwise(1120, 70, 4, 32, has_zeros=True)
    weights.scales[:] = 1
    weights.scales[-1, -1] = scale
    x = np.float32(127 * np.eye(1120)[None, 15::16])
    model = graphs.load(weights.model(accuracy_level=level), jit=False)
    np.testing.assert_array_equal(model.run({"x": x})["y"], np.float32(x @ weights.real))
    np.testing.assert_array_equal(model.run({"x": x[:, -1:]})["y"], np.float32(x[:, -1:] @ weights.real))


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("kind, block, depth", [(0, 64, 320), (1, 64, 96), (1, 256, 512), (0, 16, 48)])
def test_levels_of_bitsandbytes(kind, block, depth, isa, monkeypatch):
    monkeypatch.setenv("INGOT_ISA", isa)
    weights = {"w": integers(133 * depth // 2), "scales": graphs.normal(-(-133 * depth // block))}
    settings = {"K": depth, "N": 133, "block_size": block, "quant_type": kind}
    node = graphs.node("MatMulBnb4", ["x", *weights], ["y"], domain="com.microsoft", **settings)
    proto = graphs.build([node], {"x": (np.float32, ("rows", depth))}, ["y"], weights)
    proto.opset_import.add(domain="com.microsoft", version=1)
    for rows in (1, 7, 70):
        feeds = {"x": graphs.normal(rows, depth)}
        model = graphs.check(proto, feeds, 1e-6, jit=False, precision="int8" if rows == 7 else "exact")
        assert kernels(model, feeds) == ["4-bit blockwise, float32 rows"]


def test_levels_that_are_not_transposed():
    """ONNX Runtime reads past its weights here."""
    weights = {"w": integers(80 * 64 // 2), "scales": graphs.normal(80)}
    settings = {"K": 64, "N": 80, "block_size": 64, "quant_type": 1, "domain": "com.microsoft"}
    feeds = {"a": np.eye(64, dtype=np.float32), "b": np.eye(80, dtype=np.float32)}
    nodes = [
        graphs.node("MatMulBnb4", ["a", *weights], ["turned"], **settings),
        graphs.node("MatMulBnb4", ["b", *weights], ["straight"], transB=0, **settings),
    ]
    proto = graphs.build(nodes, feeds, ["turned", "straight"], weights)
    proto.opset_import.add(domain="com.microsoft", version=1)
    results = graphs.load(proto, jit=False).run(feeds)
    np.testing.assert_array_equal(results["straight"], results["turned"].T)


def test_the_input_is_quantised_only_with_leave():
    weights, feeds = Blockwise(128, 80, 4, 32), {"x": graphs.normal(1, 7, 128)}
    expected = np.float32(feeds["x"] @ weights.real)
    for level in (0, 1, 2, 3):
        graphs.assert_close(graphs.load(weights.model(accuracy_level=level)).run(feeds)["y"], expected, 1e-6)
    by_file = graphs.load(weights.model(accuracy_level=4))
    by_caller = graphs.load(weights.model(), precision="int8")
    np.testing.assert_array_equal(by_file.run(feeds)["y"], by_caller.run(feeds)["y"])
    error = graphs.relative_l2(by_file.run(feeds)["y"], expected)
    assert error < 0.007 and (error > 1e-4) == has_byte_rows(by_file, feeds)


@pytest.mark.parametrize("level", [0, 4])
def test_a_row_depends_on_no_other_and_on_no_thread_count(level):
    proto = Blockwise(256, 300, 4, 32, has_zeros=True).model(accuracy_level=level)
    x = graphs.normal(1, 120, 256)
    x[0, 3, 9], x[0, 4, 200], x[0, 5], x[0, 6] = np.nan, np.inf, 0, 1e-44
    together = graphs.load(proto, threads=3).run({"x": x})["y"]
    alone = graphs.load(proto, threads=1)
    for row in range(10):
        np.testing.assert_array_equal(alone.run({"x": x[:, row : row + 1]})["y"][0, 0], together[0, row])
    assert np.isnan(together[0, 3]).all() and not np.isfinite(together[0, 4]).any()
    assert not together[0, 5].any() and np.abs(together[0, 6]).max() < 1e-40


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4, np.int8, np.uint8])
@pytest.mark.parametrize("block", [None, 32])
@pytest.mark.parametrize("is_transposed", [False, True])
def test_weights_that_dequantize_linear_gives(is_transposed, block, dtype):
    g, depth, columns = Qdq(), 96, 70
    count = (depth // block, columns) if block else (columns,)
    codes, zeros = integers(depth, columns).astype(dtype), integers(*count).astype(dtype)
    parts = [codes, np.float32(0.5 ** (integers(*count) % 3)), zeros]
    parts = [np.ascontiguousarray(part.T) for part in parts] if is_transposed else parts
    weights = g.dequantize(*parts, axis=int(bool(block) == is_transposed), block_size=block or 0)
    g.inputs["x"] = (np.float32, (depth, "rows"))
    y = g.op("Gemm", "x", weights, graphs.normal(columns), transA=1, transB=int(is_transposed))
    feeds = {"x": graphs.normal(depth, 9)}
    model = graphs.check(g.model(g.op("Tanh", g.op("Mul", y, np.float32(1e-3)))), feeds)
    assert kernels(model, feeds) == [f"{ml_dtypes.iinfo(dtype).bits}-bit blockwise, float32 rows"]


def test_the_depth_is_the_weights_own_when_the_inputs_is_symbolic():
    weights = Blockwise(96, 133, 4, 32)
    proto = weights.model()
    proto.graph.input[0].type.tensor_type.shape.dim[2].dim_param = "half"
    proto.graph.node[0].input[0] = "doubled"
    proto.graph.node.insert(0, graphs.node("Concat", ["x", "x"], ["doubled"], axis=2))
    model, x = graphs.load(proto, jit=False), whole_rows(1, 3, 48)
    np.testing.assert_array_equal(model.run({"x": x})["y"], np.tile(x, 2) @ weights.real)
    assert "blockwise" in kernels(model, {"x": x})[-1]


def test_an_epilogue_is_fused():
    proto = Blockwise(64, 64, 4, 32).model()
    proto.graph.node[0].output[0] = "product"
    proto.graph.node.extend(
        [graphs.node("Add", ["product", "x"], ["sum"]), graphs.node("Relu", ["sum"], ["y"])]
    )
    feeds = {"x": graphs.normal(2, 5, 64)}
    model = graphs.check(proto, feeds)
    assert len(kernels(model, feeds)) == 1 and model.stats["kernels_compiled"] == 0


def test_a_library_holds_the_weights_narrow(tmp_path):
    proto, feeds = Blockwise(2048, 2048, 4, 32).model(accuracy_level=4), {"x": graphs.normal(1, 3, 2048)}
    library = tmp_path / "model.so"
    ingot.compile(graphs.save(proto, tmp_path), library)
    np.testing.assert_array_equal(
        ingot.load_compiled(library).run(feeds)["y"], graphs.load(proto).run(feeds)["y"]
    )
    assert library.stat().st_size < 1.4 * proto.ByteSize()
