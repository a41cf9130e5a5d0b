"""Concats whose parts are written in place."""

import json

import numpy as np
import pytest

import graphs
from graphs import normal

# Channels enough for channels-last to be the faster layout.
WEIGHTS = {
    "point": normal(44, 32, 1, 1) / 2, "window": normal(32, 32, 3, 3) / 16, "spread": normal(32, 1, 3, 3),
    "one": normal(1, 32, 1, 1), "bias": normal(44), "up": normal(32, 16, 2, 2), "dense": normal(32, 32),
    "flat": np.array([0, -1]), "halves": np.array([12, 32]), "twice": np.array([1, 1, 2, 2], np.float32),
}  # fmt: skip
A = "p = Conv (x, point, bias)  a = Relu (p)"
B = "b = Conv <pads=[1,1,1,1]> (x, window)"
SMALL = "h = MaxPool <kernel_shape=[2,2], strides=[2,2]> (x)"

# How many concats are assembled, how many generated kernels run, the other outputs, and nodes that make `c`.
CASES = {
    "convolutions and a pool": (
        1, 0, "",
        f"{A}  {B}  d = Conv <group=32, pads=[1,1,1,1]> (x, spread)  o = Conv (x, one)"
        "  m = MaxPool <kernel_shape=[3,3], pads=[1,1,1,1]> (x)  c = Concat <axis=1> (a, o, b, m, d)",
    ),
    "generated epilogues, and parts that read each other": (
        1, 0, "",
        f"{B}  t = Tanh (b)  u = Conv <pads=[1,1,1,1]> (t, window)  v = Add (u, t)  w = Conv (v, point)"
        "  s = Sigmoid (w)  z = Mul (w, s)  c = Concat <axis=1> (t, v, z)",
    ),
    "a chain ends in it": (
        1, 0, "",
        f"{A}  d = Conv <group=32, pads=[1,1,1,1]> (x, spread)  e = Tanh (d)  f = Conv (e, point)"
        "  g = Tanh (f)  c = Concat <axis=1> (a, g)",
    ),
    "nested": (
        2, 0, "", f"{A}  {B}  i = Concat <axis=1> (b, a)  o = Conv (x, one)  c = Concat <axis=1> (o, i)",
    ),
    "a split is joined again": (
        1, 0, "",
        f"{A}  l, r = Split <axis=1> (a, halves)  b = Conv <pads=[1,1,1,1]> (r, window)"
        "  c = Concat <axis=1> (l, r, b)",
    ),
    "a split out of order": (
        1, 2, "", f"{A}  {B}  l, r = Split <axis=1> (a, halves)  c = Concat <axis=1> (r, l, b)",
    ),
    "an input and a repeated part are copied": (1, 2, "", f"{A}  c = Concat <axis=1> (x, a, a)"),
    "upsampled parts": (
        1, 2, "",
        f'{A}  {SMALL}  t = ConvTranspose <strides=[2,2]> (h, up)  r = Resize (h, "", twice)'
        "  c = Concat <axis=1> (t, a, r)",
    ),
    "a part is an output": (
        1, 1, ", n", f"{A}  {B}  n = Transpose <perm=[0,2,3,1]> (a)  c = Concat <axis=1> (a, b)",
    ),
    "a product reads a part through a reshape": (
        1, 1, ", n",
        f"{A}  {B}  t = Transpose <perm=[0,2,3,1]> (b)  f = Reshape (t, flat)  g = Transpose (f)"
        "  n = MatMul (f, g)  c = Concat <axis=1> (a, b)",
    ),
    "a product makes a part": (
        1, 1, "",
        f"{A}  m = MatMul (nhwc, dense)  t = Transpose <perm=[0,3,1,2]> (m)  r = Relu (t)"
        "  c = Concat <axis=1> (a, r)",
    ),
    "a map reads it": (0, 1, "", f"{A}  {B}  k = Concat <axis=1> (a, b)  c = Tanh (k)"),
    "along the height": (0, 1, "", f"{B}  t = Conv <pads=[1,1,1,1]> (b, window)  c = Concat <axis=2> (t, b)"),
}  # fmt: skip


@pytest.mark.parametrize("jit", [True, False])
@pytest.mark.parametrize("case", CASES)
def test_concats(case, jit, cli, tmp_path):
    assembled, generated, outputs, nodes = CASES[case]
    shape = (2, 80, 64, 32) if "chain" in case else (2, 6, 10, 32)
    proto = graphs.parse(
        f"""(float[b,{shape[1]},{shape[2]},32] nhwc) => (y{outputs}) {{
            x = Transpose <perm=[0,3,1,2]> (nhwc)  {nodes}
            q = AveragePool <kernel_shape=[2,2]> (c)  y = Transpose <perm=[0,2,3,1]> (q) }}""",
        **WEIGHTS,
    )
    graphs.check(proto, {"nhwc": normal(*shape)}, jit=jit, threads=2)
    plan = json.loads(cli("explain", graphs.save(proto, tmp_path), "--json", "--no-jit").stdout)
    kinds = [kernel["kind"] for kernel in plan["kernels"]]
    assert (kinds.count("concat"), kinds.count("map")) == (assembled, generated)
    assert ("chain" in kinds) == ("chain" in case)


def test_any_size_of_image():
    proto = graphs.parse(
        f"""(float[n,32,h,w] x) => (y) {{
            {A}  {B}  t = Tanh (b)  c = Concat <axis=1> (a, t)  y = MaxPool <kernel_shape=[1,1]> (c) }}""",
        **WEIGHTS,
    )
    model = graphs.load(proto)
    for shape in [(2, 32, 9, 11), (3, 32, 5, 1), (3, 32, 1, 1), (1, 32, 1, 4)]:
        feeds = {"x": normal(*shape)}
        graphs.assert_same_outputs(model.run(feeds), graphs.reference(proto, feeds))
    assert model.run({"x": normal(0, 32, 3, 3)})["y"].shape == (0, 76, 3, 3)
