"""Weights of float16 and bfloat16 stay 16 bits, and give the bits that they would as float32."""

import ml_dtypes
import numpy as np
import pytest

import graphs
import ingot

ISAS = ["portable", "avx2", "avx512"]
TYPES = [np.float16, ml_dtypes.bfloat16]


def widened_in(body, inputs, **weights):
    """A model that casts its weights to float32, and its twin that has them so already."""
    casts = " ".join(f"{name} = Cast <to = 1> ({name}_stored)" for name in weights)
    stored = {f"{name}_stored": array for name, array in weights.items()}
    return (
        graphs.parse(f"({inputs}) => (y) {{ {casts} {body} }}", **stored),
        graphs.parse(f"({inputs}) => (y) {{ {body} }}", **{k: np.float32(v) for k, v in weights.items()}),
    )


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("depth, columns", [(1, 4100), (67, 133), (601, 263), (1100, 5)])
@pytest.mark.parametrize("is_transposed", [0, 1])
def test_a_product_has_the_bits_of_float32(is_transposed, depth, columns, dtype, isa, monkeypatch):
    monkeypatch.setenv("INGOT_ISA", isa)
    protos = widened_in(
        f"z = Gemm <transB = {is_transposed}> (x, w, bias)  y = Relu (z)",
        f"float[rows, {depth}] x",
        w=graphs.normal(*(depth, columns)[:: 1 - 2 * is_transposed], dtype=dtype),
        bias=graphs.normal(columns, dtype=dtype),
    )
    narrow, wide = (graphs.load(proto, jit=False, threads=3) for proto in protos)
    for rows in (0, 1, 2, 7, 300):
        feeds = {"x": graphs.normal(rows, depth)}
        np.testing.assert_array_equal(narrow.run(feeds)["y"], wide.run(feeds)["y"])


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("rows", [1, 2])
def test_every_float16_is_widened_exactly(rows, isa, monkeypatch):
    monkeypatch.setenv("INGOT_ISA", isa)
    every = np.arange(1 << 16, dtype=np.uint16).view(np.float16)[None]
    proto, _ = widened_in("y = MatMul (x, w)", "float[rows, 1] x", w=every)
    y = graphs.load(proto, jit=False).run({"x": np.ones((rows, 1), np.float32)})["y"]
    np.testing.assert_array_equal(y[-1], np.float32(every[0]))


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("second", [np.float16, ml_dtypes.bfloat16, np.float32])
def test_products_that_are_merged_or_scaled(second, isa, monkeypatch):
    monkeypatch.setenv("INGOT_ISA", isa)
    protos = widened_in(
        """q = MatMul (x, a)  k = MatMul (x, b)  v = MatMul (x, c)  u = MatMul (x, d)  s = Mul (u, third)
        qt = Transpose (q)  kt = Transpose (k)  vt = Transpose (v)  st = Transpose (s)
        y = Concat <axis = 0> (qt, kt, vt, st)""",
        "float[rows, 71] x",
        a=graphs.normal(71, 128, dtype=np.float16),
        b=graphs.normal(71, 64, dtype=second),
        c=graphs.normal(71, 192, dtype=np.float16),
        d=graphs.normal(71, 64, seed=1, dtype=np.float16),
        third=np.float32(1 / 3),
    )
    narrow, wide = (graphs.load(proto, jit=False) for proto in protos)
    for rows in (1, 9):
        feeds = {"x": graphs.normal(rows, 71)}
        graphs.assert_close(narrow.run(feeds)["y"], wide.run(feeds)["y"], 1e-6)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("order", ["0, 1, 2", "0, 2, 1", "2, 0, 1"])
def test_a_matrix_for_each_batch(order, isa, monkeypatch):
    monkeypatch.setenv("INGOT_ISA", isa)
    stored = graphs.normal(3, 301, 70, dtype=np.float16).transpose(
        np.argsort([int(i) for i in order.split(",")])
    )
    body = f"turned = Transpose <perm = [{order}]> (w)  y = MatMul (x, turned)"
    narrow, wide = (graphs.load(p, jit=False) for p in widened_in(body, "float[3, rows, 301] x", w=stored))
    for rows in (1, 3, 20):
        feeds = {"x": graphs.normal(3, rows, 301)}
        graphs.assert_close(narrow.run(feeds)["y"], wide.run(feeds)["y"], 1e-6)


@pytest.mark.parametrize("dtype", TYPES)
def test_explain_says_so(dtype, cli, tmp_path):
    proto, _ = widened_in("y = MatMul (x, w)", "float[rows, 99] x", w=graphs.normal(99, 70, dtype=dtype))
    assert f"GEMM that reads {np.dtype(dtype).name}" in cli("explain", graphs.save(proto, tmp_path)).stdout


@pytest.mark.parametrize("optimize", [False, True])
def test_a_norm_whose_squares_overflow_float16(optimize):
    proto = graphs.parse(
        """(float16[n, 64] x) => (y) {
            squares = Pow (x, two)  mean = ReduceMean (squares, last)
            root = Sqrt (mean)  y = Div (x, root) }""",
        two=np.float16(2),
        last=np.array([-1]),
    )
    x = np.float16(5000 * graphs.normal(3, 64))
    expected = x / np.sqrt(np.mean(np.float64(x) ** 2, axis=-1, keepdims=True))
    graphs.assert_close(graphs.load(proto, optimize=optimize).run({"x": x})["y"], np.float16(expected), 1e-3)


def test_a_library_holds_weights_and_tables_narrow(tmp_path):
    proto = graphs.parse(
        "(int64[n] ids) => (y) { x = Gather (table, ids)  y = MatMul (x, w) }",
        table=graphs.normal(1024, 1024, dtype=np.float16),
        w=graphs.normal(1024, 1024, seed=1, dtype=np.float16),
    )
    ingot.compile(graphs.save(proto, tmp_path), tmp_path / "model.so")
    assert (tmp_path / "model.so").stat().st_size < 1.2 * proto.ByteSize()
    for ids in ([5], [1023, 0, -1]):
        feeds = {"ids": np.array(ids)}
        y = ingot.load_compiled(tmp_path / "model.so").run(feeds)["y"]
        graphs.assert_close(y, graphs.reference(proto, feeds)["y"], 1e-3)
