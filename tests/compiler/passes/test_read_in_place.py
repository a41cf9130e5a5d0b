"""Keys and values that an export repeats or scales are read where they lie."""

import numpy as np
import pytest

import graphs
from graphs import normal

REPEAT = """
    {0}1 = Unsqueeze ({0}, two)  {0}2 = Expand ({0}1, thrice)  {0}3 = Reshape ({0}2, heads)"""
# The nodes from the repeated keys `k3` to the right operand `t`, and the kernels in all.
CASES = {
    "repeated": ("t = Transpose <perm=[0,1,3,2]> (k3)", 1),
    "scaled": ("u = Transpose <perm=[0,1,3,2]> (k3)  t = Mul (u, root)", 2),
    "with the batch and heads joined": (
        """j = Reshape (k3, joined)  u = Transpose <perm=[0,2,1]> (j)  w = Reshape (u, apart)
        t = Mul (root, w)""",
        2,
    ),
}


def decoder(nodes):
    text = f"""
        (float[2,m,6,16] x, float[2,2,n,16] k, float[2,2,n,16] v) => (y) {{
            {REPEAT.format("k")} {REPEAT.format("v")} {nodes}
            q = Transpose <perm=[0,2,1,3]> (x)  s = MatMul (q, t)  p = Softmax (s)  c = MatMul (p, v3)
            y = Transpose <perm=[0,2,1,3]> (c) }}"""
    lists = {"heads": [2, 6, -1, 16], "joined": [12, -1, 16], "apart": [2, 6, 16, -1]}
    return graphs.parse(text, two=[2], thrice=[1, 1, 3, 1, 1], root=np.float32(0.3), **lists)


@pytest.mark.parametrize("case", CASES)
def test_nothing_copies_the_cache(case):
    nodes, kernels = CASES[case]
    proto = decoder(nodes)
    alone, shared = (graphs.load(proto, threads=threads) for threads in (1, 3))
    assert alone.stats["kernels"] == kernels
    for m, n in [(100, 130), (20, 33), (4, 700), (1, 1), (1, 3001)]:
        feeds = {"x": normal(2, m, 6, 16), "k": normal(2, 2, n, 16), "v": normal(2, 2, n, 16, seed=1)}
        outputs = alone.run(feeds)
        graphs.assert_same_outputs(outputs, graphs.reference(proto, feeds))
        assert shared.run(feeds)["y"].tobytes() == outputs["y"].tobytes()
    assert alone.stats["workspace_bytes"] < feeds["k"].nbytes / 4


def test_a_factor_that_could_overflow_stays():
    proto = graphs.parse(
        "(float[1,4] a, float[4,9] b) => (y) { c = Mul (b, large)  y = MatMul (a, c) }",
        large=np.float32(1e10),
    )
    graphs.check(proto, {"a": normal(1, 4) * np.float32(1e30), "b": normal(4, 9) * np.float32(1e-20)})
