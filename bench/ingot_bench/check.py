"""Checks Ingot's answers on one model against ONNX Runtime's, over many shapes from one load."""

import itertools
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from . import BenchError, inputs
from .accuracy import TOLERANCE, Tensors, relative_error, same_bits, top_five
from .catalogue import IMAGE_SIDE, Model
from .engines import load_ingot

THREAD_COUNTS = [1, 2, 3]
COMPILE_COUNTERS = ["kernels_compiled", "cache_hits"]
IMAGE_BATCHES = [1, 2, 3, 5]
TOKEN_SHAPES = [(1, 1), (3, 1), (1, 2), (2, 7), (1, 16), (5, 33), (1, 128), (2, 257)]
SENTENCES = [
    "The ferry leaves at dawn.",
    "Yes.",
    "Molten copper is poured into a mould, left to cool overnight, and stamped with its weight.",
    "How do I reset my password?",
    "A naïve café owner in Zürich charged 4.50 francs for tap water!",
    "Although the forecast promised a dry weekend, it rained from Friday evening until Monday "
    "morning, so the match was moved indoors and half of the spectators stayed at home.",
]


@dataclass(frozen=True)
class Case:
    label: str
    feeds: Tensors
    expected: Tensors
    classifies: bool  # the top five classes must match as well


@dataclass
class Verdict:
    worst_error: float = 0.0
    failures: list[str] = field(default_factory=list)


def make_cases(model: Model, path: Path, photos: list[Path]) -> list[Case]:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    signature = inputs.read_signature(path)
    classifies = model.task == "image"
    labelled = _images(signature, photos) if classifies else _texts(signature, model)
    return [
        Case(label, feeds, dict(zip(names, session.run(names, feeds), strict=True)), classifies)
        for label, feeds in labelled.items()
    ]


def check(path: Path, cases: list[Case], jit: bool) -> Verdict:
    import ingot

    verdict = Verdict()
    try:
        first, *others = (_run_cases(path, cases, threads, jit, verdict) for threads in THREAD_COUNTS)
    except (ingot.Error, BenchError) as error:
        verdict.failures.append(str(error))
        return verdict
    for case, outputs in zip(cases, first, strict=True):
        _judge(case, outputs, verdict)
    for threads, results in zip(THREAD_COUNTS[1:], others, strict=True):
        verdict.failures += [
            f"{case.label}: {threads} threads give other bits than one"
            for case, one, many in zip(cases, first, results, strict=True)
            if not same_bits(one, many)
        ]
    return verdict


def _run_cases(path: Path, cases: list[Case], threads: int, jit: bool, verdict: Verdict) -> list[Tensors]:
    model = load_ingot(path, threads, jit)
    loaded = dict(model.stats)
    results = [model.run(case.feeds) for case in cases]
    if not same_bits(model.run(cases[0].feeds), results[0]):
        verdict.failures.append(f"{cases[0].label}: a second run gives other bits")
    verdict.failures += [
        f"{counter} went from {loaded[counter]} to {model.stats[counter]} after the load"
        for counter in COMPILE_COUNTERS
        if model.stats[counter] != loaded[counter]
    ]
    return results


def _judge(case: Case, outputs: Tensors, verdict: Verdict) -> None:
    error = relative_error(outputs, case.expected)
    verdict.worst_error = max(verdict.worst_error, error)
    if error > TOLERANCE:
        verdict.failures.append(f"{case.label}: relative L2 error {error:.1e}")
    elif case.classifies and not np.array_equal(top_five(outputs), top_five(case.expected)):
        found, wanted = top_five(outputs).tolist(), top_five(case.expected).tolist()
        verdict.failures.append(f"{case.label}: the top five are {found}, not {wanted}")


def _images(signature: inputs.Signature, photos: list[Path]) -> dict[str, Tensors]:
    """Every photo once, in batches of several sizes; noise for the sizes that they do not reach."""
    labelled = {}
    remaining = iter(photos)
    for turn, batch in enumerate(itertools.cycle(IMAGE_BATCHES)):
        if files := list(itertools.islice(remaining, batch)):
            labelled[", ".join(file.name for file in files)] = inputs.photos(signature, files)
        elif turn < len(IMAGE_BATCHES):
            labelled[f"noise, batch {batch}"] = inputs.seeded("image", signature, batch, IMAGE_SIDE)
        else:
            break
    return labelled


def _texts(signature: inputs.Signature, model: Model) -> dict[str, Tensors]:
    labelled = {
        "one sentence": inputs.sentences(signature, model.source, SENTENCES[:1]),
        "padded sentences": inputs.sentences(signature, model.source, SENTENCES),
    }
    for batch, length in TOKEN_SHAPES:
        labelled[f"{batch} x {length} tokens"] = inputs.seeded(model.task, signature, batch, length)
    return labelled
