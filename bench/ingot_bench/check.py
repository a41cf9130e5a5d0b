"""Checks Ingot's answers on one model against ONNX Runtime's, over many shapes from one load."""

import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from . import BenchError
from .accuracy import MEASURES, Measure, Tensors, same_bits, top_five
from .cases import Case, carry
from .catalogue import Model
from .engines import load_ingot

MODES = {"compiled": True, "no-jit": False}
THREAD_COUNTS = [1, 2, 3]
COMPILE_COUNTERS = ["kernels_compiled", "cache_hits"]


@dataclass
class Verdict:
    measure: Measure
    inputs: int
    worst_error: float = 0.0
    kernels: int = 0
    load_seconds: float = 0.0  # of the first load, which may have had to compile
    failures: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        if self.failures:
            return "\n    ".join(["FAILED", *self.failures])
        return (
            f"ok: {self.inputs} inputs, {self.measure.name} at most {self.worst_error:.1e}, "
            f"{self.kernels} kernels, loaded in {self.load_seconds:.1f} s"
        )


def check(model: Model, path: Path, cases: list[Case], jit: bool, thread_counts: list[int]) -> Verdict:
    import ingot

    verdict = Verdict(MEASURES[model.precision], len(cases))
    try:
        first, *others = (_run_cases(path, cases, threads, jit, verdict) for threads in thread_counts)
    except (ingot.Error, BenchError) as error:
        verdict.failures.append(str(error))
        return verdict
    for case, outputs in zip(cases, first, strict=True):
        _judge(model, case, outputs, verdict)
    for threads, results in zip(thread_counts[1:], others, strict=True):
        verdict.failures += [
            f"{case.label}: {threads} threads give other bits than {thread_counts[0]}"
            for case, one, many in zip(cases, first, results, strict=True)
            if not same_bits(one, many)
        ]
    return verdict


def _run_cases(path: Path, cases: list[Case], threads: int, jit: bool, verdict: Verdict) -> list[Tensors]:
    start = time.perf_counter()
    model = load_ingot(path, threads, jit)
    verdict.load_seconds = verdict.load_seconds or time.perf_counter() - start
    loaded = dict(model.stats)
    verdict.kernels = loaded["kernels"]
    results, outputs = [], {}
    for case in cases:
        outputs = model.run(case.feeds | carry(case.carried, outputs))
        results.append(outputs)
    if not same_bits(model.run(cases[0].feeds), results[0]):
        verdict.failures.append(f"{cases[0].label}: a second run gives other bits")
    verdict.failures += [
        f"{counter} went from {loaded[counter]} to {model.stats[counter]} after the load"
        for counter in COMPILE_COUNTERS
        if model.stats[counter] != loaded[counter]
    ]
    return results


def _judge(model: Model, case: Case, outputs: Tensors, verdict: Verdict) -> None:
    error = verdict.measure.between(outputs, case.expected)
    verdict.worst_error = max(verdict.worst_error, error)
    ranks = model.task == "image" and model.precision == "float32"  # float16 scores tie
    if error > verdict.measure.limit:
        verdict.failures.append(f"{case.label}: {verdict.measure.name} {error:.1e}")
    elif ranks and not np.array_equal(top_five(outputs), top_five(case.expected)):
        found, wanted = top_five(outputs).tolist(), top_five(case.expected).tolist()
        verdict.failures.append(f"{case.label}: the top five are {found}, not {wanted}")
