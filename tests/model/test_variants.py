"""What a variant is keyed on, and that it shares the weights of those before it."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import graphs
import ingot
from graphs import normal
from quantized import Qdq

IF_ONE = """s = Shape (x)  n = Gather (s, first)  c = Equal (n, one)
    y = If (c) <then_branch = yes () => (p) { p = Squeeze (x, zero) },
                else_branch = no () => (q) { q = Relu (x) }>"""
LISTS = {"first": np.int64(0), "one": np.int64(1), "zero": np.int64([0]), "two": np.int64([2])}


def specialisations_after(proto, all_feeds):
    model = graphs.load(proto, jit=False)
    for feeds in all_feeds:
        graphs.assert_same_outputs(model.run(feeds), graphs.reference(proto, feeds))
    return model.stats["specialisations"]


@pytest.mark.parametrize(
    ("graph", "count"),
    [
        ("(float[n,m] x) => (y) { y = Squeeze (x) }", 4),
        ("(float[n,m] x) => (y) { c = Concat <axis=1> (x, x) y = Squeeze (c) }", 2),
        (f"(float[n,m] x) => (y) {{ {IF_ONE} }}", 2),
        ("(float[n,m] x) => (y) { s = Shape <end=1> (x) a = Mod (s, two) y = ReduceSum (x, a) }", 2),
        ("(float[] x) => (y) { y = Softmax (x) }", 1),
        ("(float[] x) => (y) { y = Squeeze (x) }", 4),
    ],
)
def test_a_variant_serves_all_sizes_that_lead_to_the_same_choices(graph, count):
    sizes = [(n, m) for m in (5, 1, 2, 9) for n in (3, 1, 4, 7)]
    assert (
        specialisations_after(graphs.parse(graph, **LISTS), [{"x": normal(*size)} for size in sizes]) == count
    )


def test_an_input_with_no_declared_rank_has_a_variant_for_each_rank():
    proto = graphs.parse("(float[] x) => (y) { y = Softmax (x) }")
    sizes = [(3,), (2, 3), (4,), (5, 1), (1, 2, 3), (7, 7), (2, 2, 2)]
    assert specialisations_after(proto, [{"x": normal(*size)} for size in sizes]) == 3


def test_only_the_sizes_that_a_node_needs_are_fixed():
    proto = graphs.parse("(float[n,m,k] x, int64[count,length] places) => (y) { y = GatherND (x, places) }")
    all_feeds = [
        {"x": normal(n, 3, 2), "places": np.ones((n + 1, length), np.int64)}
        for n in (2, 5, 3)
        for length in (1, 2)
    ]
    assert specialisations_after(proto, all_feeds) == 2


def test_choices_by_dims_of_one_name_that_differ():
    proto = graphs.parse("(float[n,2] a, float[n,2] b) => (y, z) { y = Squeeze (a) z = Squeeze (b) }")
    sizes = [(2, 3), (4, 7), (1, 3), (1, 5), (3, 3), (5, 1), (6, 1), (1, 1)]
    assert specialisations_after(proto, [{"a": normal(n, 2), "b": normal(m, 2)} for n, m in sizes]) == 4


def test_sizes_are_fixed_if_that_avoids_what_is_unsupported():
    proto = graphs.parse(
        """(float[] x) => (y) { n = Size (x)  c = Less (n, one)
            y = If (c) <then_branch = yes () => (p) { t = MatMul (x, x) a = Cast <to=7> (t)
                                                      p = ReduceSum (x, a) },
                        else_branch = no () => (q) { q = Relu (x) }> }""",
        **LISTS,
    )
    assert_array_equal(graphs.load(proto, jit=False).run({"x": np.float32([-1, 2])})["y"], [0, 2])


# ---- Shared weights ----

SIDE = (
    2304  # a square of 4-bit weights, and one of floats beside it, pass the size at which a model is copied
)


def integers(dtype, *shape):
    limits = np.iinfo(dtype)
    return np.random.default_rng(0).integers(limits.min // 2, limits.max // 2, shape, dtype)


def nibbles():
    codes = integers(np.uint8, SIDE * SIDE // 2).tobytes()
    return onnx.helper.make_tensor("w", onnx.TensorProto.INT4, [SIDE, SIDE], codes, raw=True)


# Each makes `p` from `x`, with weights of one kind.
KINDS = {
    "matrix": lambda: ("p = MatMul (x, w)", {"w": normal(SIDE, SIDE)}),
    "halves": lambda: ("f = Cast <to=1> (w) p = MatMul (x, f)", {"w": normal(SIDE, SIDE, dtype=np.float16)}),
    "folded": lambda: (
        "a = Abs (w) t = Transpose (a) f = Sub (t, w) p = MatMul (x, f)",
        {"w": normal(SIDE, SIDE)},
    ),
    "reduced": lambda: (
        "r = ReduceMax (w, zero) p = Mul (x, r)",
        {"w": normal(SIDE, SIDE), "zero": np.int64([0])},
    ),
    "table": lambda: ("i = ArgMax <axis=1> (x) p = Gather (w, i)", {"w": normal(SIDE, SIDE)}),
    "filters": lambda: (
        "i = Unsqueeze (x, axes) p = Conv (i, w)",
        {"w": normal(SIDE, SIDE, 1, 1), "axes": np.int64([2, 3])},
    ),
    "bytes": lambda: (
        "q = Cast <to=2> (x) p = MatMulInteger (q, w)",
        {"w": integers(np.int8, SIDE, SIDE)},
    ),
    "blocks": lambda: (
        f"p = com.microsoft.MatMulNBits <K={SIDE}, N={SIDE}, bits=4, block_size=32> (x, w, scales, zeros)",
        {
            "w": integers(np.uint8, SIDE, SIDE // 32, 16),
            "scales": normal(SIDE * SIDE // 32),
            "zeros": integers(np.uint8, SIDE * SIDE // 64),
        },
    ),
    "nibbles": lambda: (
        "f = DequantizeLinear <axis=0, block_size=32> (w, scales) p = MatMul (x, f)",
        {"w": nibbles(), "scales": normal(SIDE // 32, SIDE)},
    ),
}


def saved_with(kind, folder, **options):
    nodes, weights = KINDS[kind]()
    tensors = [weights.pop(name) for name in list(weights) if isinstance(weights[name], onnx.TensorProto)]
    proto = graphs.parse(
        f"""(float[n,{SIDE}] x, int64[1] axis) => (y, z) {{
            {nodes} y = Unsqueeze (p, axis) z = MatMul (x, other) }}""",
        opset=21,
        other=normal(SIDE, 256),
        **weights,
    )
    proto.graph.initializer.extend(tensors)
    proto.opset_import.add(domain="com.microsoft", version=1)
    feeds = {"x": np.abs(normal(3, SIDE)), "axis": np.int64([0])}
    expected = graphs.reference(proto, feeds)
    onnx.save(proto, folder / "model.onnx", size_threshold=0, **options)
    return folder / "model.onnx", feeds, expected


@pytest.mark.parametrize("kind", KINDS)
def test_a_later_variant_reads_no_weights(tmp_path, kind):
    path, feeds, expected = saved_with(kind, tmp_path, save_as_external_data=kind in ("matrix", "blocks"))
    model = ingot.load(path, jit=False)
    first = model.run(feeds)
    graphs.assert_same_outputs(first, expected)
    for file in tmp_path.iterdir():
        file.write_bytes(b"")
    assert_array_equal(model.run({**feeds, "axis": np.int64([1])})["y"][:, 0], first["y"][0])


def test_weights_that_are_quantised_at_load_are_shared_too(tmp_path):
    path, feeds, _ = saved_with("matrix", tmp_path)
    model = ingot.load(path, jit=False, precision="int8")
    first = model.run(feeds)
    path.write_bytes(b"")
    assert_array_equal(model.run({**feeds, "axis": np.int64([1])})["y"][:, 0], first["y"][0])


def test_a_weight_with_many_readers_is_read_a_few_times_at_most(tmp_path):
    count = 24
    products = " ".join(
        f"w{i} = Slice (w, from{i}, to{i}, one) y{i} = MatMul (x, w{i})" for i in range(count)
    )
    bounds = {
        f"{end}{i}": np.int64([48 * i + 40 * (end == "to")]) for i in range(count) for end in ("from", "to")
    }
    outputs = ", ".join(f"y{i}" for i in range(count))
    proto = graphs.parse(
        f"(float[2,1200] x) => ({outputs}) {{ {products} }}",
        w=normal(1200, 1200),
        one=np.int64([1]),
        **bounds,
    )
    path = graphs.save(proto, tmp_path)

    def read():
        return int(Path("/proc/self/io").read_text().split()[1])

    before = read()
    model = ingot.load(path, jit=False)
    assert read() - before < 5 * path.stat().st_size
    feeds = {"x": normal(2, 1200)}
    graphs.assert_same_outputs(model.run(feeds), graphs.reference(proto, feeds))


def test_a_long_chain_of_large_folded_constants():
    steps = " ".join(f"n{i} = Neg (w{i}) w{i + 1} = Max (w{i}, n{i}) s{i} = Add (x, w{i})" for i in range(30))
    proto = graphs.parse(
        f"(float[80,80] x) => (y) {{ {steps} y = Sum (w30, {', '.join(f's{i}' for i in range(30))}) }}",
        w0=normal(80, 80),
    )
    graphs.check(proto, {"x": normal(80, 80, seed=1)}, jit=False)


def test_weights_outlast_the_variant_that_packed_them():
    proto = graphs.parse(
        "(float[n,96] x, int64[k] axes) => (y) { p = MatMul (x, w) y = Unsqueeze (p, axes) }",
        w=normal(96, 96),
    )
    choices = [[i, j] for i in range(4) for j in range(-4, 4) if i != j % 4]
    all_feeds = [{"x": normal(2, 96), "axes": np.int64(axes)} for axes in choices]
    assert specialisations_after(proto, all_feeds) == len(choices) > 16


MEMORY = """if True:
    import re, sys, numpy, ingot
    status = lambda key: int(re.search(key + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
    x = numpy.ones((1, int(sys.argv[2])), "float32")
    source = sys.argv[1] if sys.argv[3] == "path" else open(sys.argv[1], "rb").read()
    before = status("VmRSS")
    model = ingot.load(source, jit=False, threads=1)
    for axis in -3, -2, -1, 0, 1, 2:
        model.run({"x0": x, "axis": numpy.int64([axis])})
    print(status("VmRSS") - before, status("VmHWM") - before)"""


@pytest.mark.unsanitized
@pytest.mark.parametrize(("kind", "source"), [("matrix", "path"), ("matrix", "bytes"), ("blocks", "path")])
def test_variants_hold_the_weights_once(tmp_path, kind, source):
    nodes, weights = KINDS[kind]()
    count = 3 if kind == "matrix" else 16
    layers = [nodes.replace("p =", f"x{i + 1} =").replace("(x, w", f"(x{i}, w{i}") for i in range(count)]
    weights.update({f"w{i}": weights["w"] for i in range(count)})
    if kind == "blocks":
        layers = [layer.replace("scales", f"scales{i}") for i, layer in enumerate(layers)]
        weights.update({f"scales{i}": weights["scales"] for i in range(count)})
        del weights["scales"]
    del weights["w"]
    proto = graphs.parse(
        f"(float[n,{SIDE}] x0, int64[1] axis) => (y) {{ {' '.join(layers)} y = Unsqueeze (x{count}, axis) }}",
        **weights,
    )
    proto.opset_import.add(domain="com.microsoft", version=1)
    path = graphs.save(proto, tmp_path)
    held, peak = map(
        int, subprocess.check_output([sys.executable, "-c", MEMORY, path, str(SIDE), source]).split()
    )
    assert held < 1.4 * path.stat().st_size
    assert peak < 2 * path.stat().st_size


SECOND_LOAD = """if True:
    import re, sys, ingot
    status = lambda key: int(re.search(key + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
    first = ingot.load(sys.argv[1], jit=False, threads=2)  # which brings Ingot's own code into memory
    open("/proc/self/clear_refs", "w").write("5")
    before = status("VmRSS")
    model = ingot.load(sys.argv[1], jit=False, threads=2)
    print(status("VmRSS") - before, status("VmHWM") - before)"""


@pytest.mark.unsanitized
def test_a_small_quantised_model_takes_little_more_than_its_file(tmp_path):
    g = Qdq()
    y = g.input("n", 384)
    for _ in range(16):
        y = g.rounded(g.op("MatMul", y, g.weights(384, 384, axis=1)))
    path = graphs.save(g.model(y), tmp_path)
    held, peak = map(int, subprocess.check_output([sys.executable, "-c", SECOND_LOAD, path]).split())
    assert held < 1.4 * path.stat().st_size
    assert peak < 2 * path.stat().st_size


def test_a_second_try_is_specialised_for_the_inputs_that_an_output_has_written_over():
    # The cache's room to spare passes the limit, which is found only after `count` has been written.
    text = """(float[a, b, c] x, int64[k] axes, int64[1] half, float[p, 128] past) => (count, present, y) {
        count = Add (half, half)  most = ReduceMax (count)  shape = Concat <axis = 0> (most, width)
        rows = ConstantOfShape (shape)  present = Concat <axis = 0> (past, rows)
        y = ReduceSum <keepdims = 0> (x, axes) }"""
    model = graphs.parse(text, width=np.int64([128]))
    stream = graphs.load(model, jit=False, threads=1, max_run_bytes=32 << 10).stateful()
    x, axes = normal(2, 2, 2), np.int64([0])
    y = stream.run({"x": x, "axes": axes, "half": np.int64([1])}, out={"count": axes})["y"]
    assert_array_equal(y, x.sum(0))
    assert_array_equal(axes, [2])
