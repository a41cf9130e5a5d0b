"""Ops on groups of a convolution's channels run over the channels themselves."""

import numpy as np
import pytest

import graphs
from graphs import normal

WEIGHTS = {
    "filters": normal(12, 3, 1, 1),
    "groups": np.array([0, 4, -1]),
    "one_each": np.array([0, 12, -1]),
    "whole": np.array([0, 1, -1]),
    "one": normal(1),
    "four": normal(4),
    "twelve": normal(12),
    "by_group": normal(4, 1),
    "last": np.array([-1]),
    "middle": np.array([1]),
}
CASES = {
    "as PyTorch exports it": """
        g = Reshape (c, groups)  i = InstanceNormalization (g, four, four)
        s = Shape (c)  y = Reshape (i, s)""",
    "the operator": "y = GroupNormalization <num_groups=4> (c, twelve, twelve)",
    "one group": "g = Reshape (c, whole) y = InstanceNormalization (g, one, one)",
    "a channel in each group": "g = Reshape (c, one_each) y = InstanceNormalization (g, twelve, twelve)",
    "a softmax that stays in groups": "g = Reshape (c, groups) m = Mul (g, by_group) y = Softmax (m)",
    "an operand that differs within a group": """
        g = Reshape (c, groups)  m = ReduceMax (g, middle)  d = Sub (g, m)  y = ReduceSum (d, last)""",
}


@pytest.mark.parametrize("case", CASES)
def test_results(case):
    text = f"(float[b,3,h,w] x) => (y) {{ c = Conv (x, filters) {CASES[case]} }}"
    graphs.check(graphs.parse(text, 21, **WEIGHTS), {"x": normal(2, 3, 5, 7)})
