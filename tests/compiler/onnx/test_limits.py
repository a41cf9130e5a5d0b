"""Tiny models that ask for far too much, and deep ones on a small stack. Each runs in a child, under caps."""

import numpy as np
import onnx
import pytest
from onnx import helper

import graphs
from graphs import node

pytestmark = pytest.mark.unsanitized

MIB = 1 << 20
X = np.float32([1, -2, 3])


@pytest.fixture
def said(capped):
    """What the command prints about a model. Unless told otherwise, it must refuse it."""

    def run(model, command="run", status=1, **caps):
        done = capped(command, model, status=status, stack_kibibytes=512, **caps)
        return done.stdout + done.stderr

    return run


def ints(*items):
    return np.int64(items)


def call(name, source, result):
    return node(name, [source], [result], domain="local")


def with_functions(bodies):
    """A model that calls the first of these functions. Each is a list of nodes from x to y."""
    model = graphs.build([call("F0", "x", "y")], {"x": X}, ["y"])
    model.opset_import.add(domain="local", version=1)
    for i, body in enumerate(bodies):
        model.functions.append(helper.make_function("local", f"F{i}", ["x"], ["y"], body, model.opset_import))
    return model


def doubling(levels, innermost):
    twice = [[call(f"F{i + 1}", "x", "t"), call(f"F{i + 1}", "t", "y")] for i in range(levels)]
    return with_functions([*twice, innermost])


def subgraph(nodes, inputs, outputs):
    ports = ([helper.make_empty_tensor_value_info(name) for name in names] for names in (inputs, outputs))
    return helper.make_graph(nodes, "inner", *ports)


def constant(name, array):
    return node("Constant", [], [name], value=onnx.numpy_helper.from_array(np.asarray(array)))


# ---- Rank, nesting and expansion ----


@pytest.mark.parametrize(
    ("nodes", "shape", "weights"),
    [
        ([node("Neg", ["x"], ["y"])], [1] * 13, {}),
        ([node("Add", ["x", "w"], ["y"])], [1], {"w": np.ones([1] * 13, np.float32)}),
        ([node("Unsqueeze", ["x", "w"], ["y"])], [1] * 12, {"w": ints(0)}),
        ([node("Reshape", ["x", "w"], ["y"])], [1], {"w": ints(*[1] * 13)}),
        ([node("Gather", ["x", "w"], ["y"])], [1] * 7, {"w": np.zeros([1] * 7, np.int64)}),
    ],
)
def test_rank(said, nodes, shape, weights):
    assert " 12" in said(graphs.build(nodes, {"x": (np.float32, shape)}, ["y"], weights))


def calls_in_a_chain(depth):
    return with_functions(
        [*([call(f"F{i}", "x", "y")] for i in range(1, depth)), [node("Neg", ["x"], ["y"])]]
    )


def test_functions_nest_as_deep_as_the_limit(said):
    said(calls_in_a_chain(64), status=0)
    assert "nested deeper than the limit of 64" in said(calls_in_a_chain(65))
    assert "nested deeper than the limit of 64" in said(calls_in_a_chain(5000))


@pytest.mark.parametrize("length", [1, 3])
def test_recursion(said, length):
    model = with_functions([[call(f"F{(i + 1) % length}", "x", "y")] for i in range(length)])
    assert "function 'F0' calls itself" in said(model)


@pytest.mark.parametrize("command", ["run", "inspect"])
def test_functions_that_double_forty_times(said, command):
    assert "limit of 1048576 nodes" in said(doubling(40, [node("Neg", ["x"], ["y"])]), command)


def test_functions_that_double_ten_times(said):
    said(doubling(10, [node("Neg", ["x"], ["y"])]), status=0)


def test_few_nodes_with_many_operands(said):
    model = doubling(16, [node("Sum", ["x"] * 1000, ["y"])])
    assert "more memory than the limit of 10" in said(model, mebibytes=1400, seconds=30)


def in_a_loop(nodes, source, result, level):
    """`nodes` take v<level> to w<level>."""
    inputs = [f"i{level}", f"c{level}", f"v{level}"]
    body = subgraph(nodes, inputs, [f"c{level}", f"w{level}"])
    return [constant(f"n{level}", np.int64(1)), node("Loop", [f"n{level}", "", source], [result], body=body)]


def in_an_if(nodes, source, result, level, otherwise=None):
    then = subgraph([node("Identity", [source], [f"v{level}"]), *nodes], [], [f"w{level}"])
    other = subgraph(otherwise or [node("Abs", [source], ["other"])], [], ["other"])
    return [
        node("ReduceMax", [source], [f"m{level}"]),
        node("Cast", [f"m{level}"], [f"c{level}"], to=onnx.TensorProto.BOOL),
        node("If", [f"c{level}"], [result], then_branch=then, else_branch=other),
    ]


def in_an_if_with_one_way(nodes, source, result, level):
    return in_an_if(nodes, source, result, level, [node("Softmax", [source], ["other"], axis=5)])


def in_a_loop_that_grows(nodes, source, result, level):
    """The loop starts from a new constant, so its carried size is never known to change until it is tried."""
    return [constant(f"s{level}", X[:1]), *in_a_loop(nodes, f"s{level}", result, level)]


def nested(wrap, depth, innermost):
    """Nodes from x to y."""
    nodes = [innermost(f"v{depth}", f"w{depth}")]
    for level in range(depth, 1, -1):
        nodes = wrap(nodes, f"v{level - 1}", f"w{level - 1}", level)
    return wrap(nodes, "x", "y", 1)


@pytest.mark.parametrize("wrap", [in_a_loop_that_grows, in_an_if_with_one_way])
def test_graphs_that_are_lowered_twice_at_each_level(said, wrap):
    nodes = nested(wrap, 30, lambda v, w: node("Concat", [v, "x"], [w], axis=0))
    assert "lowered again and again, past the limit" in said(graphs.build(nodes, {"x": X}, ["y"]))


@pytest.mark.parametrize("wrap", [in_a_loop, in_an_if])
def test_the_deepest_graphs_run_on_a_small_stack(said, wrap):
    outer = nested(wrap, 30, lambda v, w: call("F1", v, w))
    middle = nested(wrap, 30, lambda v, w: call("F2", v, w))
    said(with_functions([outer, middle, nested(wrap, 1, lambda v, w: node("Neg", [v], [w]))]), status=0)


LINKS = {
    "views": lambda x, y, i: (
        node("Slice", [x, "one", "end"], [y]) if i % 2 else node("Pad", [x, "pads"], [y])
    ),
    "strided views": lambda x, y, i: node("Slice", [x, "end", "start", "zero", "back"], [y]),
    "gathers": lambda x, y, i: node("Gather", [x, "order"], [y]),
    "scalars": lambda x, y, i: node("Add", [x, "scale"], [y]) if i % 2 else node("Mul", [x, "scale"], [y]),
}


@pytest.mark.parametrize("start", ["x", "w"])
@pytest.mark.parametrize("link", LINKS)
def test_long_chains_run_on_a_small_stack(said, link, start):
    names = [start, *(f"t{i}" for i in range(4000)), "y"]
    nodes = [LINKS[link](names[i], names[i + 1], i) for i in range(len(names) - 1)]
    lists = {"zero": [0], "one": [1], "back": [-1], "start": [-9999], "end": [9999], "pads": [0, 1]}
    weights = {name: np.int64(items) for name, items in lists.items()}
    weights |= {"w": np.ones(5000, np.float32), "scale": np.float32(0.5), "order": np.arange(5000)[::-1]}
    model = graphs.build(nodes, {"x": weights["w"]}, ["y"], weights)
    said(model, status=0, mebibytes=600)


@pytest.mark.parametrize("what", ["attributes", "opsets"])
def test_lists_that_every_node_searches(said, what):
    model = graphs.build([node("Neg", ["x"], ["y"])], {"x": X}, ["y"])
    crowded = model.opset_import if what == "opsets" else model.graph.node[0].attribute
    for _ in range(257):
        crowded.add()
    assert f"more {what} than the limit of 256" in said(model)


# ---- Constants ----

HUGE = {
    "ConstantOfShape": "big = ConstantOfShape (size)",
    "Expand": "big = Expand (one, size)",
    "Tile": "big = Tile (one, size)",
    "Range": "r = Range (zero, count, step) big = Cast <to = 1> (r)",
    "Pad": "pads = Concat <axis = 0> (size, size) big = Pad (one, pads)",
}


def of_a_huge_constant(maker, rest, count):
    weights = {"size": ints(count), "one": X[:1], "zero": np.int64(0), "step": np.int64(1)}
    text = f"(float[3] x) => (float[?] y) {{ {HUGE[maker]} {rest} }}"
    return graphs.parse(text, count=np.int64(count), **weights)


@pytest.mark.parametrize("maker", HUGE)
@pytest.mark.parametrize("rest", ["y = Sin (big)", "y = ReduceSum (big)", "y = CumSum (big, zero)"])
def test_what_is_too_much_to_fold_is_left_for_the_run(said, maker, rest):
    assert "kernel" in said(of_a_huge_constant(maker, rest, 1 << 40), "explain", status=0)


@pytest.mark.parametrize("maker", HUGE)
def test_axes_that_are_too_much_to_fold(said, maker):
    rest = "least = ReduceMin (big) axes = Cast <to = 7> (least) y = Unsqueeze (x, axes)"
    assert "constant folding stopped at its limit of 256 MiB" in said(
        of_a_huge_constant(maker, rest, 1 << 40)
    )


def test_many_folds_that_each_fit(said):
    weights = {"count": np.int64(1 << 20), "zero": np.int64(0), "step": np.int64(1)}
    nodes = [node("Range", ["zero", "count", "step"], ["t0"])]
    nodes += [node("CumSum", [f"t{i}", "zero"], [f"t{i + 1}"]) for i in range(300)]
    assert "kernel" in said(graphs.build(nodes, {}, ["t300"], weights), "explain", 0, mebibytes=500)


def test_a_slow_kernel_on_a_large_constant_is_left_for_the_run(said):
    text = "() => (float y) { zeros = ConstantOfShape (size) eye = EyeLike (zeros) y = Det (eye) }"
    model = graphs.parse(text, size=ints(5000, 5000))
    assert "determinant" in said(model, "explain", status=0, mebibytes=400)


def test_weights_that_are_too_large_to_pack(said):
    """Each product packs its own view of one folded matrix of 64 MiB."""
    products = " ".join(f"w{i} = Slice (w, from{i}, size) y{i} = MatMul (x, w{i})" for i in range(30))
    text = f"""(float[1, 4096] x) => ({", ".join(f"y{i}" for i in range(30))}) {{
        w = Concat <axis = 0> ({", ".join(["rows"] * 16)})  {products} }}"""
    starts = {f"from{i}": ints(0, i) for i in range(30)}
    model = graphs.parse(text, rows=graphs.normal(256, 4096), size=ints(4096, 4096), **starts)
    assert "more memory than the limit of 15" in said(model, mebibytes=2000)


def test_a_long_string_that_is_repeated(said):
    weights = {"text": np.array(["a" * 100_000], object), "size": ints(4096)}
    nodes = [node("Tile", ["text", "size"], ["t0"])]
    nodes += [node("Concat", [f"t{i}", f"t{i}"], [f"t{i + 1}"], axis=0) for i in range(7)]
    model = graphs.build(nodes, {}, ["t7"], weights)
    assert "more memory than the limit of 10" in said(model, "explain", mebibytes=1400)


def test_a_sparse_tensor_that_is_huge_when_dense(said):
    model = graphs.parse("(float x) => (float[?] y) { y = Add (x, w) }")
    values, places = graphs.initializers({"w": X[:1], "places": ints(0)})
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [1 << 28]))
    assert "1073741824 bytes when dense, over the limit" in said(model)


def test_many_tensors_in_one_stretch_of_external_data(said, tmp_path):
    (tmp_path / "data").write_bytes(bytes(MIB))
    model = graphs.parse("(float x) => (float y) { y = Neg (x) }")
    for i in range(1000):
        tensor = model.graph.initializer.add(name=f"w{i}", dims=[MIB // 4], data_type=1, data_location=1)
        tensor.external_data.add(key="location", value="data")
    assert "external tensors take" in said(model)


@pytest.mark.parametrize(
    ("rest", "status", "phrase"),
    [
        ("y, z = Split <num_outputs = 1099511627776> (big)", 1, "the node has 2 outputs"),
        ("parts = SplitToSequence (big) y = SequenceAt (parts, zero)", 0, "kernel"),
        ("whole = Cast <to = 7> (big) y = Reshape (x, whole)", 1, "more than 65536 sizes"),
        ("whole = Cast <to = 7> (big) y = Squeeze (x, whole)", 1, "stopped at its limit"),
    ],
)
def test_huge_counts_of_parts(said, rest, status, phrase):
    assert phrase in said(of_a_huge_constant("Expand", rest, 1 << 40), "explain", status)
