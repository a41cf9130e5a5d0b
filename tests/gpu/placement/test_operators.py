"""The onnx package's operator tests for float32 tensors, and random graphs, on a GPU against the CPU.

PoCL takes long over each kernel, so by default each operator has one test. For all of them:

    INGOT_GPU_TESTS=all pytest tests/gpu/placement/test_operators.py
"""

import os
import warnings

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.backend.test import loader

import graphs
import random_graphs

pytestmark = [pytest.mark.unsanitized, pytest.mark.usefixtures("quick_compiles")]

EVERYTHING = os.environ.get("INGOT_GPU_TESTS") == "all"
PARTS = 16 if EVERYTHING else 2
SEEDS = 120 if EVERYTHING else 4


def is_for_float32(case):
    ports = [*case.model.graph.input, *case.model.graph.output]
    types = {port.type.tensor_type.elem_type for port in ports}
    return TensorProto.FLOAT in types and all(port.type.HasField("tensor_type") for port in ports)


@pytest.fixture(scope="module")
def cases(root):
    lines = (root / "tests" / "compiler" / "onnx" / "backend_exceptions.txt").read_text().splitlines()
    exceptions = {line.split()[0] for line in lines if line}
    with warnings.catch_warnings(action="ignore"):  # the expected values overflow on purpose
        found = loader.load_model_tests(kind="node")
    found = [case for case in found if case.name not in exceptions and is_for_float32(case)]
    found.sort(key=lambda case: (len(case.model.graph.node), case.name))
    if EVERYTHING:
        return found
    chosen, covered = [], set()
    for case in found:
        operators = {node.op_type for node in case.model.graph.node}
        if not operators <= covered:
            chosen.append(case)
            covered |= operators
    return chosen


def add_case(whole, case):
    """As a function, which keeps its own names and opsets. Returns the feeds."""
    graph = case.model.graph
    constants = [graphs.node("Constant", [], [tensor.name], value=tensor) for tensor in graph.initializer]
    inner = [[port.name for port in side] for side in (graph.input, graph.output)]
    outer = [[f"{case.name}/{name}" for name in side] for side in inner]
    whole.functions.append(
        helper.make_function("cases", case.name, *inner, [*constants, *graph.node], case.model.opset_import)
    )
    whole.graph.node.append(graphs.node(case.name, *outer, domain="cases", name=case.name))
    values = [
        numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)
        for value in case.data_sets[0][0]
    ]
    whole.graph.input.extend(graphs.declare(*pair) for pair in zip(outer[0], values, strict=True))
    whole.graph.output.extend(map(helper.make_empty_tensor_value_info, outer[1]))
    return dict(zip(outer[0], values, strict=True))


def problem_with(actual, expected, case):
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"is {actual.dtype} {actual.shape}, not {expected.dtype} {expected.shape}"
    if "float" not in expected.dtype.name:
        return None if np.array_equal(actual, expected) else "differs"
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    close = np.isclose(actual, expected, case.rtol, case.atol, equal_nan=True)
    return None if close.all() else f"has {actual[~close][0]} for {expected[~close][0]}"


@pytest.mark.parametrize("part", range(PARTS))
def test_operators(gpu, cases, part):
    """Many tests make one model, so that they share a run of the device's compiler."""
    whole, feeds = graphs.build([], {}, []), {}
    whole.opset_import.append(helper.make_opsetid("cases", 1))
    by_name = {
        case.name: case for case in cases[part * len(cases) // PARTS : (part + 1) * len(cases) // PARTS]
    }
    for case in by_name.values():
        feeds |= add_case(whole, case)
    loaded = graphs.load(whole, device=gpu, threads=1, jit=False)
    actual, expected = loaded.run(feeds), graphs.load(whole, threads=1, jit=False).run(feeds)
    problems = {
        name: problem_with(actual[name], value, by_name[name.split("/")[0]])
        for name, value in expected.items()
    }
    assert {name: problem for name, problem in problems.items() if problem} == {}
    stats = loaded.stats
    assert len(by_name) > 40 and len(stats["host_fallbacks"]) < stats["kernels"] / 2


@pytest.mark.parametrize("first", range(0, SEEDS, 20))
def test_random_graphs(gpu, first):
    seeds = range(first, min(first + 20, SEEDS))
    whole, runs = random_graphs.merged(seeds)
    loaded = graphs.load(whole, device=gpu, threads=1, jit=False)
    on_cpu = graphs.load(whole, threads=1, jit=False)
    for feeds in runs:
        assert random_graphs.difference(loaded.run(feeds), on_cpu.run(feeds)) is None
