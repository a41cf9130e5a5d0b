"""How far one engine's outputs are from another's."""

import math

import numpy as np

Tensors = dict[str, np.ndarray]

TOLERANCE = 1e-4


def relative_error(actual: Tensors, expected: Tensors) -> float:
    """The worst output's relative L2 error; infinite for a NaN or a wrong name, type or shape."""
    if actual.keys() != expected.keys():
        return math.inf
    return max(_relative_l2(actual[name], expected[name]) for name in expected)


def _relative_l2(actual: np.ndarray, expected: np.ndarray) -> float:
    if actual.shape != expected.shape or actual.dtype != expected.dtype:
        return math.inf
    exact = expected.astype(np.float64)
    distance = float(np.linalg.norm(actual - exact))
    length = float(np.linalg.norm(exact))
    if distance == 0:
        return 0.0
    return distance / length if length > 0 and math.isfinite(distance) else math.inf


def same_bits(first: Tensors, second: Tensors) -> bool:
    return first.keys() == second.keys() and all(
        first[name].tobytes() == second[name].tobytes() for name in first
    )


def top_five(outputs: Tensors) -> np.ndarray:
    """Each image's five likeliest classes, best first."""
    (scores,) = outputs.values()
    return np.argsort(-scores, axis=1, kind="stable")[:, :5]
