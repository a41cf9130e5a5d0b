"""Attention as one kernel, with Q, K and V as one product."""

import numpy as np
import pytest

import graphs
from graphs import normal

LISTS = {"heads": [0, 0, 4, 16], "joined": [0, 0, 64], "last": [-1], "middle": [1, 2]}
PROJECTIONS = """
    q0 = MatMul (x, wq)  q1 = Add (q0, bias)  q2 = Reshape (q1, heads)  q = Transpose <perm=[0,2,1,3]> (q2)
    k0 = MatMul (x, wk)  k1 = Mul (k0, half)  k2 = Reshape (k1, heads)  k = Transpose <perm=[0,2,3,1]> (k2)
    wt = Transpose (wv)  v0 = MatMul (x, wt)  v1 = Reshape (v0, heads)  v = Transpose <perm=[0,2,1,3]> (v1)
    m = Unsqueeze (mask, middle)  s = MatMul (q, k)"""
JOIN = "c = MatMul (p, v)  t = Transpose <perm=[0,2,1,3]> (c)  y = Reshape (t, joined)"

# The kernels, the outputs, and the nodes from the scores `s` to the weights `p`.
CASES = {
    "softmax": (2, "y", "p = Softmax (s)"),
    "masked": (2, "y", "a = Add (s, m)  p = Softmax (a)"),
    "scaled, capped and masked": (2, "y", "h = Mul (s, half)  g = Tanh (h)  a = Add (g, m)  p = Softmax (a)"),
    "another row kernel": (2, "y", "r = Sigmoid (s)  n = ReduceSum (r, last)  p = Div (r, n)"),
    "the weights are wanted": (4, "y, p", "p = Softmax (s)"),
    "the scores are wanted": (4, "y, s", "p = Softmax (s)"),
    "softmax over the queries": (4, "y", "p = Softmax <axis=2> (s)"),
    "softmax over two axes": (4, "y", "e = Exp (s)  n = ReduceSum (e, both)  p = Div (e, n)"),
    "transposed scores": (4, "y", "u = Transpose <perm=[0,1,3,2]> (s)  p = Softmax (u)"),
}


@pytest.mark.parametrize("jit", [True, False])
@pytest.mark.parametrize("case", CASES)
def test_kernel_count_and_results(case, jit):
    kernels, outputs, nodes = CASES[case]
    weights = {name: normal(64, 64, seed=i) / 16 for i, name in enumerate(["wq", "wk", "wv"])}
    proto = graphs.parse(
        f"(float[b,n,64] x, float[b,n] mask) => ({outputs}) {{ {PROJECTIONS} {nodes} {JOIN} }}",
        bias=normal(64),
        half=np.float32(0.5),
        both=[2, 3],
        **weights,
        **LISTS,
    )
    model = graphs.load(proto, jit=jit, threads=2)
    assert model.stats["kernels"] == kernels
    for b, n in [(1, 1), (2, 7), (1, 301)]:
        feeds = {"x": normal(b, n, 64), "mask": normal(b, n)}
        graphs.assert_same_outputs(model.run(feeds), graphs.reference(proto, feeds))


def test_the_scores_take_no_workspace():
    text = """
        (float[n,8] q, float[8,n] k, float[n,8] v) => (y) {  s = MatMul (q, k)  p = Softmax (s)
        y = MatMul (p, v) }"""
    model = graphs.check(
        graphs.parse(text), {"q": normal(999, 8), "k": normal(8, 999), "v": normal(999, 8, seed=1)}
    )
    assert (model.stats["kernels"], model.stats["workspace_bytes"]) == (1, 0)
    assert not model.run({"q": normal(0, 8), "k": normal(8, 0), "v": normal(0, 8)})["y"].size


@pytest.mark.parametrize(("key_heads", "depth"), [(1, 8), (3, 8), (3, 600)])
def test_keys_packed_for_one_head_or_run_serve_no_other(key_heads, depth):
    proto = graphs.parse(
        """
        (float[3,n,d] q, float[h,d,n] k, float[h,n,9] v) => (y) {  s = MatMul (q, k)  p = Softmax (s)
        y = MatMul (p, v) }""".replace("h,", f"{key_heads},")
    )
    alone, shared = (graphs.load(proto, threads=threads) for threads in (1, 3))
    assert alone.stats["kernels"] == 1
    feeds = {
        "q": normal(3, 151, depth) / depth,
        "k": normal(key_heads, depth, 151),
        "v": normal(key_heads, 151, 9),
    }
    for _ in range(2):
        outputs = alone.run(feeds)
        graphs.assert_same_outputs(outputs, graphs.reference(proto, feeds))
        assert shared.run(feeds)["y"].tobytes() == outputs["y"].tobytes()
        feeds["k"] *= -1
        feeds["v"] += 1


def test_products_with_an_epilogue_are_not_merged():
    text = "(float[n,64] x) => (y) { a = MatMul (x, w) g = Sigmoid (a) b = MatMul (x, u) y = Mul (g, b) }"
    model = graphs.check(graphs.parse(text, w=normal(64, 64), u=normal(64, 64, seed=1)), {"x": normal(5, 64)})
    assert model.stats["kernels"] == 2
