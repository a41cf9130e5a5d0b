"""Each operator gives with symbolic sizes what it gives with fixed ones, also where they are 0 or 1.

The cases are the onnx package's tests and the com.microsoft sweep's. `check` in one_node.py does the same for
the other tests of operators. INGOT_SWEEP_CASES sets the number of ways in which each case is shrunk.
"""

import os
import random

import numpy as np
import pytest

import graphs
import ingot
import microsoft_cases
import symbolic
from damage import Example, nodes_of
from examples_of_operators import from_microsoft, from_the_package, from_the_standard

pytestmark = pytest.mark.unsanitized  # the same cases run there with fixed sizes

WAYS = int(os.environ.get("INGOT_SWEEP_CASES", "12"))
MICROSOFT_SEEDS = range(8)
RANDOM = {
    "Bernoulli",
    "Dropout",
    "Multinomial",
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "RandomUniformLike",
}
# The other sizes of what a body never made, or of a join of nothing but empty tensors, are not defined.
OPEN_WHEN_EMPTY = {"Scan", "Concat", "QLinearConcat"}


def examples_by_operator():
    drawn = (microsoft_cases.case_of(op, seed) for op in microsoft_cases.MAKERS for seed in MICROSOFT_SEEDS)
    found = {}
    for example in (
        *from_the_package(),
        *from_the_standard(),
        *from_microsoft(),
        *(Example(case.model, case.feeds) for case in drawn),
    ):
        found.setdefault(example.model.graph.node[-1].op_type, []).append(example)
    return dict(sorted(found.items()))


EXAMPLES = examples_by_operator()


def shrunk(feeds, generator):
    """The feeds with some sizes cut to 0 or 1: all that equal one number, all of a tensor, or one alone."""
    tensors = {name: x for name, x in feeds.items() if isinstance(x, np.ndarray) and x.ndim}
    if not tensors:
        return feeds
    chosen = generator.choice(list(tensors))
    axis, limit = generator.randrange(tensors[chosen].ndim), generator.randrange(2)
    is_cut = generator.choice(
        [
            lambda name, i: tensors[name].shape[i] == tensors[chosen].shape[axis],
            lambda name, i: name == chosen,
            lambda name, i: (name, i) == (chosen, axis),
        ]
    )
    cuts = {
        name: tuple(slice(limit if is_cut(name, i) else None) for i in range(x.ndim))
        for name, x in tensors.items()
    }
    return feeds | {name: tensors[name][cut].copy() for name, cut in cuts.items()}


def outcome(model, feeds):
    """The outputs, or the error that refuses the model or the feeds."""
    try:
        return list(graphs.load(model, jit=False, threads=1).run(feeds).values())
    except (ingot.ModelError, ingot.InputError, ingot.UnsupportedError) as error:
        return error


def assert_same(actual, expected, operators):
    if isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair, operators)
    elif expected is None:
        assert actual is None
    elif is_empty(expected) and operators & OPEN_WHEN_EMPTY:
        assert (actual.dtype, actual.ndim, actual.size) == (expected.dtype, expected.ndim, 0)
    elif operators & RANDOM:
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    elif not np.array_equal(actual, expected) or actual.dtype != expected.dtype:
        graphs.assert_close(actual, expected)


def variations(example, generator):
    """Scalars may become lists of one, sizes shrink, and some inputs are constants."""
    model, whole = symbolic.with_initializers_fed(example.model, example.values)
    yield model, whole
    tensors = {name: x for name, x in whole.items() if isinstance(x, np.ndarray)}
    for _ in range(WAYS):
        listed = {name: np.atleast_1d(x) for name, x in tensors.items() if generator.random() < 0.5}
        feeds = whole | listed if generator.random() < 0.2 else shrunk(whole | listed, generator)
        # A list of axes that is fed would specialise the model, and so fix its sizes.
        odds = generator.choice([{}, {"i": 1}, {"i": 1, "f": 0.5, "u": 0.5}])
        names = [name for name, x in tensors.items() if generator.random() < odds.get(x.dtype.kind, 0)]
        yield symbolic.with_constants(model, feeds, names)


def is_empty(value):
    return isinstance(value, np.ndarray) and value.size == 0


def check(model, feeds):
    operators = {node.op_type for node in nodes_of(model.graph)}
    expected, actual = (outcome(symbolic.declared(model, feeds, flag), feeds) for flag in (False, True))
    if isinstance(expected, Exception):
        # Fixed sizes show a fault even where it would have no element to act on.
        assert isinstance(actual, Exception) or any(map(is_empty, feeds.values())), f"only fixed: {expected}"
    elif isinstance(actual, Exception) and operators & {"LinearClassifier", "LinearRegressor"}:
        # Surplus coefficients are accepted only where the model fixes its number of features.
        assert "features, but found" in str(actual), f"only symbolic: {actual}"
    elif isinstance(actual, Exception):
        # Nor are indices looked at when the result is known to be empty.
        assert "out of range" in str(actual) and all(map(is_empty, expected)), f"only symbolic: {actual}"
    else:
        assert_same(actual, expected, operators)


@pytest.mark.parametrize("op", EXAMPLES)
def test_operator(op):
    generator = random.Random(op)
    for example in EXAMPLES[op]:
        for model, feeds in variations(example, generator):
            try:
                check(model, feeds)
            except Exception as error:
                error.add_note(
                    f"{model.graph.name}: { {name: getattr(x, 'shape', None) for name, x in feeds.items()} }"
                )
                raise
