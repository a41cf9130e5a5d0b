"""Compares Ingot's back ends with ONNX Runtime on seeded random graphs."""

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

import graphs

from .draft import RUNS
from .generator import Generator

BATCH = 50
TOLERANCE = 1e-4  # of the largest magnitude, or of 1


def difference(actual, expected):
    for name, wanted in expected.items():
        got = actual[name]
        if got.shape != wanted.shape or got.dtype != wanted.dtype:
            return f"{name} is {got.dtype} {got.shape}, not {wanted.dtype} {wanted.shape}"
        error = np.abs(got - wanted).max(initial=0)
        if not error <= TOLERANCE * np.abs(wanted).max(initial=1):
            return f"{name} is off by {error:.3g}"
    return None


def references(model, feeds):
    """ONNX Runtime's outputs, then, as it mishandles some empty tensors, the onnx package's."""
    empty = any(value.size == 0 for value in feeds.values())
    found = []
    try:
        found.append(graphs.reference(model, feeds))
    except Exception:
        empty = True
    yield from found
    if empty or any(node.op_type == "Slice" for node in model.graph.node):
        try:
            with np.errstate(all="ignore"):
                values = ReferenceEvaluator(model).run(None, feeds)
        except Exception:
            return
        yield dict(zip((output.name for output in model.graph.output), values, strict=True))


def check_seed(seed, jit=True):
    """Asserts that every back end agrees. Returns how many runs an outside reference could judge."""
    model, runs = Generator(seed).build()
    modes = {"plain": {"optimize": False, "jit": False}, "evaluator": {"jit": False}} | (
        {"generated": {}} if jit else {}
    )
    loaded = {name: graphs.load(model, threads=1, **options) for name, options in modes.items()}
    judged = 0
    for run, feeds in enumerate(runs):
        results = {name: each_model.run(feeds) for name, each_model in loaded.items()}
        for name, result in results.items():
            problem = difference(result, results["plain"])
            assert not problem, f"seed {seed}, run {run}: {name} against plain: {problem}"
        problems = []
        for expected in references(model, feeds):
            problems.append(
                next(filter(None, (difference(result, expected) for result in results.values())), None)
            )
            if not problems[-1]:
                break
        assert not problems or not problems[-1], f"seed {seed}, run {run}: against the reference: {problems}"
        judged += bool(problems)
    return judged


def merged(seeds):
    """Many graphs side by side in one model, and its feeds for each run."""
    whole, runs = graphs.build([], {}, []), [{} for _ in range(RUNS)]
    for seed in seeds:
        model, own_runs = Generator(seed).build()
        for feeds, own in zip(runs, own_runs, strict=True):
            feeds.update((f"{seed}/{name}", value) for name, value in own.items())
        graph = onnx.compose.add_prefix_graph(model.graph, f"{seed}/")
        for dim in (
            dim for value in graph.input for dim in value.type.tensor_type.shape.dim if dim.dim_param
        ):
            dim.dim_param += str(seed)
        whole.graph.MergeFrom(graph)
    return whole, runs


def compile_together(seeds):
    """Fills the kernel cache for many graphs at once, which saves starting a compiler for each."""
    graphs.load(merged(seeds)[0], threads=1)
