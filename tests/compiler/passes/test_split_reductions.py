"""Long reductions with few results are done in parts, with the same bits at any thread count."""

import numpy as np
import pytest

import graphs
from graphs import normal

WEIGHTS = {"last": np.array([-1]), "first": np.array([0]), "pixels": np.array([2, 3])}
WEIGHTS["filters"] = normal(8, 2, 1, 1)

# The kernels, the input's shape and the nodes.
CASES = {
    "one row": (2, [1, 150_000], "y = ReduceSumSquare (x, last)"),
    "a softmax": (5, [1, 150_000], "y = Softmax (x)"),
    "few columns": (2, [30_000, 9], "y = ReduceL1 (x, first)"),
    "a prime number of rows": (2, [257, 1031], "y = ReduceMax (x)"),
    "channels-last": (None, [1, 2, 160, 120], "c = Conv (x, filters) y = ReduceL2 (c, pixels)"),
    "enough rows": (1, [4, 50_000], "y = ReduceL1 (x, last)"),
    "too short": (1, [1, 50_000], "y = ReduceL1 (x, last)"),
}


@pytest.mark.parametrize("case", CASES)
def test_parts(case):
    kernels, shape, nodes = CASES[case]
    model = graphs.parse(f"(float{shape} x) => (y) {{ {nodes} }}", **WEIGHTS)
    feeds = {"x": normal(*shape)}
    alone = graphs.check(model, feeds, 1e-4, threads=1)
    assert kernels in (None, alone.stats["kernels"])
    assert graphs.load(model, threads=3).run(feeds)["y"].tobytes() == alone.run(feeds)["y"].tobytes()
