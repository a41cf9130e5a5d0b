"""Convolutions that run band by band, and gates that a pointwise convolution applies to its input."""

import numpy as np
import pytest

import graphs
from graphs import normal

# Channels enough for channels-last to be the faster layout.
WEIGHTS = {
    "expand": normal(32, 16, 1, 1), "spread": normal(32, 1, 3, 3), "project": normal(16, 32, 1, 1) / 8,
    "full": normal(16, 32, 2, 2), "halves": normal(32, 16, 1, 1), "squeeze": normal(16, 32, 1, 1) / 8,
    "bias": normal(32), "swap": normal(32, 32, 1, 1),
}  # fmt: skip
EXPAND = "e = Conv (x, expand, bias)"
SPREAD = "d = Conv <group=32, pads=[1,1,1,1]> (a, spread)"
RELU = f"{EXPAND}  a = Relu (e)  {SPREAD}"

# The kernels, the outputs and the nodes, on a map whose results take 2 MiB: more than half of an L2 cache.
CHAINS = {
    "clamps and a residual": (1, "y", f"{RELU}  r = Relu (d)  p = Conv (r, project)  y = Add (p, x)"),
    "generated epilogues that read other tensors": (
        1,
        "y",
        f"{EXPAND}  s = Sigmoid (e)  m = Mul (e, s)  a = Mul (m, z)  {SPREAD}  t = Tanh (d)  u = Sub (t, z)"
        "  p = Conv <strides=[2,2]> (u, full)  y = Abs (p)",
    ),
    "an inner result is an output": (2, "y, a", f"{RELU}  y = Conv (d, project)"),
    "an inner result is added later": (2, "y", f"{RELU}  r = Add (d, a)  y = Conv (r, project)"),
    "a transpose between": (
        2,
        "y",
        f"{RELU}  t = Transpose <perm=[0,1,3,2]> (d)  y = Conv (t, project)",
    ),
    "weights that are fed": (2, "y", f"{RELU}  y = Conv (d, fed)"),
}


def check(text, feeds, kernels, jit):
    proto = graphs.parse(text, **WEIGHTS)
    one = graphs.check(proto, feeds, jit=jit, threads=1)
    assert one.stats["kernels"] == kernels
    for threads in (2, 3):
        shared = graphs.load(proto, jit=jit, threads=threads).run(feeds)
        for name, result in one.run(feeds).items():
            np.testing.assert_array_equal(shared[name], result)
    return one


@pytest.mark.parametrize("jit", [True, False])
@pytest.mark.parametrize("case", CHAINS)
def test_chains(case, jit):
    kernels, outputs, nodes = CHAINS[case]
    results = "  ".join(f"{name}_last = Transpose <perm=[0,2,3,1]> ({name})" for name in outputs.split(", "))
    text = f"""(float[b,128,128,16] nhwc, float[b,1,128,128] z, float[16,32,1,1] fed)
        => ({outputs.replace(",", "_last,")}_last) {{
        x = Transpose <perm=[0,3,1,2]> (nhwc)  {nodes}  {results} }}"""
    feeds = {"nhwc": normal(2, 128, 128, 16), "z": normal(2, 1, 128, 128), "fed": normal(16, 32, 1, 1)}
    model = check(text, feeds, kernels, jit)
    assert not model.run({**feeds, "nhwc": feeds["nhwc"][:0], "z": feeds["z"][:0]})["y_last"].size


def test_small_maps_are_not_chained():
    text = f"""(float[1,6,6,16] nhwc) => (y) {{
        x = Transpose <perm=[0,3,1,2]> (nhwc)  {RELU}  y = Transpose <perm=[0,2,3,1]> (d) }}"""
    check(text, {"nhwc": normal(1, 6, 6, 16)}, 2, jit=False)


EXCITE = """
    x = Transpose <perm=[0,3,1,2]> (nhwc)  e = Conv (x, expand)  a = Relu (e)  m = GlobalAveragePool (a)
    f = Conv (m, squeeze)  s = Sigmoid (f)  h = Mul (f, s)  w = Conv (h, expand)  g = Sigmoid (w)"""

# Whether the product of `a` and `g` stays a kernel of its own, and the nodes from them to `p`.
GATES = {
    "pointwise": (False, "r = Mul (a, g)  p = Conv (r, project)"),
    "the gate first, with strides": (False, "r = Mul (g, a)  p = Conv <strides=[2,2]> (r, project)"),
    "with a residual and an epilogue": (
        False,
        "r = Mul (a, g)  c = Conv (r, swap)  u = Add (c, a)  p = Tanh (u)",
    ),
    "a wider window": (True, "r = Mul (a, g)  p = Conv (r, full)"),
    "padding": (True, "r = Mul (a, g)  p = Conv <pads=[1,1,1,1]> (r, project)"),
    "groups": (True, "r = Mul (a, g)  p = Conv <group=2> (r, halves)"),
    "a second reader": (True, "r = Mul (a, g)  c = Conv (r, swap)  p = Add (c, r)"),
    "a sum": (True, "r = Add (a, g)  p = Conv (r, project)"),
}


@pytest.mark.parametrize("side", [2, 19])  # the gate goes on the rows, then on the weights
@pytest.mark.parametrize("case", GATES)
def test_gates(case, side):
    stays, nodes = GATES[case]
    text = (
        f"(float[b,{side},{side},16] nhwc) => (y) {{ {EXCITE} {nodes} y = Transpose <perm=[0,2,3,1]> (p) }}"
    )
    check(text, {"nhwc": normal(3, side, side, 16)}, 5 + stays, jit=False)


@pytest.mark.parametrize("scale", [1e30, 1e-30])
def test_a_gate_that_would_take_the_weights_out_of_range(scale):
    model = graphs.parse(
        """(float[1,9,9,8] nhwc, float[1,8,1,1] gate) => (y, peak) {
        x = Transpose <perm=[0,3,1,2]> (nhwc)  peak = ReduceMax (x)
        gated = Mul (x, gate)  y = Conv (gated, w) }""",
        w=normal(8, 8, 1, 1) * np.float32(scale**0.5),
    )
    feeds = {"nhwc": normal(1, 9, 9, 8) / np.float32(scale), "gate": normal(1, 8, 1, 1) * np.float32(scale)}
    graphs.check(model, feeds, jit=False)
