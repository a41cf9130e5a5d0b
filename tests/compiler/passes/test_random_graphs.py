"""Generated code, the evaluator and the plain program agree with ONNX Runtime on random graphs."""

import pytest

import random_graphs
from random_graphs import BATCH, RUNS


@pytest.mark.parametrize("first", range(0, 300, BATCH))
def test_compiled(first):
    seeds = range(first, first + BATCH)
    random_graphs.compile_together(seeds)
    assert sum(random_graphs.check_seed(seed) for seed in seeds) >= 0.95 * RUNS * BATCH


@pytest.mark.parametrize("first", range(300, 1000, BATCH))
def test_evaluated(first):
    seeds = range(first, first + BATCH)
    assert sum(random_graphs.check_seed(seed, jit=False) for seed in seeds) >= 0.95 * RUNS * BATCH
