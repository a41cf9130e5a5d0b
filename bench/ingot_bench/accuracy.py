"""How far one engine's outputs are from another's."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

Tensors = dict[str, np.ndarray]

TOLERANCE = 1e-4
FLOAT16_TOLERANCE = 1e-2
FLOAT64_TOLERANCE = 1e-10  # which an engine that computes in float32 fails
# A rounding difference moves some activations to the next of 256 steps, and later layers spread that.
INT8_TOLERANCE = 1e-2


def relative_error(actual: Tensors, expected: Tensors) -> float:
    """The worst output's relative L2 error; infinite for a NaN or a wrong name, type or shape."""
    if actual.keys() != expected.keys():
        return math.inf
    return max(_relative_l2(_as_array(actual[name]), _as_array(expected[name])) for name in expected)


def _as_array(output: np.ndarray | list[dict[object, float]]) -> np.ndarray:
    """A classifier's list of maps has a row for each."""
    return np.array([list(row.values()) for row in output]) if isinstance(output, list) else output


def _relative_l2(actual: np.ndarray, expected: np.ndarray) -> float:
    if actual.shape != expected.shape or actual.dtype != expected.dtype:
        return math.inf
    exact = expected.astype(np.float64)
    distance = float(np.linalg.norm(actual - exact))
    length = float(np.linalg.norm(exact))
    if distance == 0:
        return 0.0
    return distance / length if length > 0 and math.isfinite(distance) else math.inf


def cosine_distance(actual: Tensors, expected: Tensors) -> float:
    """One less the cosine similarity of the worst item of a batch; infinite where `relative_error` is."""
    if math.isinf(relative_error(actual, expected)):
        return math.inf
    pairs = (pair for name in expected for pair in zip(actual[name], expected[name], strict=True))
    return max(1 - float(_direction(first) @ _direction(second)) for first, second in pairs)


def _direction(tensor: np.ndarray) -> np.ndarray:
    vector = tensor.astype(np.float64).ravel()
    return vector / (np.linalg.norm(vector) or 1)


@dataclass(frozen=True)
class Measure:
    name: str
    between: Callable[[Tensors, Tensors], float]
    limit: float


# By a model's precision.
MEASURES = {
    "float32": Measure("relative L2 error", relative_error, TOLERANCE),
    "float64": Measure("relative L2 error", relative_error, FLOAT64_TOLERANCE),
    "float16": Measure("relative L2 error", relative_error, FLOAT16_TOLERANCE),
    "int8": Measure("cosine distance", cosine_distance, INT8_TOLERANCE),
}


def same_bits(first: Tensors, second: Tensors) -> bool:
    return first.keys() == second.keys() and all(
        first[name].tobytes() == second[name].tobytes() for name in first
    )


def top_five(outputs: Tensors) -> np.ndarray:
    """Each image's five likeliest classes, best first."""
    (scores,) = outputs.values()
    return np.argsort(-scores, axis=1, kind="stable")[:, :5]
