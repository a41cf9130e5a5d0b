"""Long and wide graphs load within linear time and memory, on a small stack, and give the right answers."""

import json

import numpy as np
import onnx
import pytest

import graphs
from graphs import node, normal
from ingot_bench.large_graphs import GRAPHS

NODES = 12_000
SCRAMBLE = """a{0} = Reshape (v{0}, first)  b{0} = Transpose <perm = [0, 3, 1, 2]> (a{0})  c{0} = {2} (b{0})
    d{0} = Reshape (c{0}, second)  v{1} = Transpose <perm = [0, 2, 1]> (d{0}) """


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", [name for name in GRAPHS if name not in ("out-of-order", "unlike-kernels")])
def test_memory_is_a_few_kilobytes_a_node(capped, name):
    assert "float32" in capped("run", GRAPHS[name](NODES).to_onnx("batch"), mebibytes=140).stdout


@pytest.mark.parametrize("name", GRAPHS)
def test_answers_are_right(name):
    model = onnx.load_from_string(GRAPHS[name](300).to_onnx("batch"))
    for output in model.graph.output:
        output.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    feeds = {port.name: normal(3, 4, seed=seed) for seed, port in enumerate(model.graph.input)}
    graphs.check(model, feeds, tolerance=1e-4, jit=False)


@pytest.mark.parametrize("between", ["Identity", "Neg"])
@pytest.mark.parametrize("batch", ["2", "n"])
def test_reshapes_that_never_line_up(batch, between):
    """Each nests the indices in more divisions, which share their operands."""
    links = "".join(SCRAMBLE.format(i, i + 1, between) for i in range(60))
    model = graphs.parse(
        f"(float[{batch}, 210] v0) => (y) {{ {links} y = MatMul (v60, w) }}",
        first=np.int64([-1, 6, 5, 7]),
        second=np.int64([-1, 10, 21]),
        w=normal(10, 3),
    )
    graphs.check(model, {"v0": normal(2, 210)}, jit=False)


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", ["sunk-transpose", "repeated-view"])
def test_a_plan_names_each_node_but_not_in_every_kernel(capped, name):
    model = GRAPHS[name](4000).to_onnx("batch")
    kernels = json.loads(capped("explain", model, "--json").stdout)["kernels"]
    named = [source for kernel in kernels for source in kernel["nodes"]]
    assert len(set(named)) >= 3999 and len(named) < 3 * 4000


@pytest.mark.unsanitized
def test_dims_that_are_found_equal_from_last_to_first(capped):
    count = 3000
    nodes = [node("Concat", [f"x{i}", f"x{i - 1}"], [f"y{i}"], axis=1) for i in range(count, 0, -1)]
    inputs = {f"x{i}": (np.float32, [f"n{i}", 1]) for i in range(count + 1)}
    model = graphs.build(nodes, inputs, [f"y{i}" for i in range(1, count + 1)])
    assert len(json.loads(capped("explain", model, "--json").stdout)["sizes"]) == 1


def test_a_concat_of_more_parts_than_a_kernel_takes():
    parts = {f"x{i}": normal(2, i % 3, seed=i) for i in range(600)}
    model = graphs.build([node("Concat", list(parts), ["y"], axis=1)], parts, ["y"])
    assert graphs.check(model, parts, jit=False).stats["kernels"] <= 4


def sizes_of_their_own(count):
    inputs = {f"x{i}": (np.float32, ["rows", f"columns{i}"]) for i in range(count)}
    return graphs.build([node("Concat", list(inputs), ["y"], axis=1)], inputs, ["y"])


def test_a_concat_of_parts_whose_sizes_are_all_symbols():
    feeds = {f"x{i}": normal(2, i % 3, seed=i) for i in range(300)}
    graphs.check(sizes_of_their_own(300), feeds, jit=False)


@pytest.mark.unsanitized
def test_those_sizes_take_little_memory(capped):
    assert "concat" in capped("explain", sizes_of_their_own(1000), "--json").stdout


def test_concats_within_concats_deeper_than_are_assembled():
    links = "".join(
        f"p{i} = Conv (v0, w)  s{i} = MaxPool <kernel_shape = [2, 2]> (v{i}) "
        f"v{i + 1} = Concat <axis = 1> (v{i}, p{i}) "
        for i in range(140)
    )
    model = graphs.parse(
        f"(float[1, 2, 2, 2] v0) => ({', '.join(f's{i}' for i in range(140))}) {{ {links} }}",
        w=normal(2, 2, 1, 1),
    )
    graphs.check(model, {"v0": normal(1, 2, 2, 2)}, jit=False)


def test_a_workspace_with_many_gaps():
    """Every other buffer dies at once, and what follows fits in none of the gaps."""
    count = 600
    nodes = [node("MatMul", ["x", f"w{i}"], [f"a{i}"]) for i in range(count)]
    nodes.append(node("Concat", [f"a{i}" for i in range(0, count, 2)], ["evens"], axis=0))
    nodes += [node("MatMul", ["evens", f"w{i}"], [f"b{i}"]) for i in range(3)]
    nodes.append(node("Concat", ["b0", "b1", "b2", *(f"a{i}" for i in range(1, count, 2))], ["y"], axis=0))
    weights = {f"w{i}": normal(4, 4, seed=i) for i in range(count)}
    graphs.check(graphs.build(nodes, {"x": normal(2, 4)}, ["y"], weights), {"x": normal(2, 4)}, jit=False)
