"""A kernel for OpenCL takes no more than the 1 KiB of arguments that every device allows."""

import re

import numpy as np
import pytest

import graphs
import narrow
import placed
from graphs import node, normal

LEAST_BYTES = 1024
HEADER_BYTES = {"gpu_grid": 40, "gpu_heavy": 480}


def argument_bytes(source):
    """Of each function in a kernel's source."""
    for name, header, numbers in re.findall(r"struct (\w+) \{ struct (\w+) \w+;(.*) \};", source):
        memories = re.search(rf"KERNEL {name}_\d\((.*)\)", source)[1].count("GLOBAL")
        yield HEADER_BYTES[header] + 8 * (memories + sum(map(int, re.findall(r"\[(\d+)\]", numbers))))


def long_sum(shapes, first="Neg"):
    feeds = {f"x{i}": normal(*shapes[i % len(shapes)], seed=i) for i in range(70)}
    nodes = [node(first, ["x0", "w"] if first == "MatMul" else ["x0"], ["t"])]
    nodes.append(node("Sum", ["t", *list(feeds)[1:]], ["y"]))
    return graphs.build(nodes, feeds, ["y"], {"w": np.eye(5, dtype=np.float32)}), feeds


BROADCASTS = [(2, 3, 4, 5), (2, 1, 4, 5), (2, 3, 1, 5), (1, 3, 4, 5)]


@pytest.mark.parametrize("first", ["Neg", "MatMul"])
@pytest.mark.parametrize("shapes", [BROADCASTS[:1], BROADCASTS], ids=["dense", "broadcast"])
def test_a_long_sum_is_cut_into_kernels_that_fit(gpu, explain, shapes, first):
    plan = explain(long_sum(shapes, first)[0], gpu, "--source")
    sizes = [size for kernel in plan["kernels"] for size in argument_bytes(kernel["source"])]
    assert 3 <= len(sizes) <= 4 and max(sizes) <= LEAST_BYTES


def test_its_answer_is_right(gpu):
    model, feeds = long_sum(BROADCASTS)
    placed.check(model, gpu, feeds)


def test_a_product_that_decodes_its_weights_leaves_room_for_them(gpu, explain):
    model = narrow.model(["MatMulNBits"])
    terms = {f"t{i}": normal(1, narrow.COLUMNS) for i in range(30)}
    model.graph.input.extend(graphs.declare(*term) for term in terms.items())
    model.graph.node.append(node("Sum", [model.graph.output[0].name, *terms], ["sum"]))
    model.graph.output[0].name = "sum"
    kernels = explain(model, gpu, "--source")["kernels"]
    assert "decoded" in kernels[0]["algorithm"] and "add" in kernels[0]["epilogue"]
    assert max(argument_bytes(kernels[0]["source"])) <= LEAST_BYTES
