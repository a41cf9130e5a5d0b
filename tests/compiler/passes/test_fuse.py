"""What must become one kernel, and what must not."""

import numpy as np
import pytest

import graphs
from graphs import normal

WEIGHTS = {
    "w": normal(16, 16),
    "bias": normal(16),
    "filters": normal(16, 16, 3, 3) / 12,
    "table": normal(50, 16),
    "half": np.float32(0.5),
    "zero": np.array([0]),
    "one": np.array([1]),
    "last": np.array([-1]),
    "eight": np.array([8]),
    "sixteen": np.array([16]),
    "spatial": np.array([2, 3]),
    "groups": np.array([0, 4, -1]),
    "four": normal(4),
    "channel": normal(16, 1, 1),
    "pads": np.array([0, 1, 2, 0, 1, 1]),
    "heads": np.array([0, 0, 4, 4]),
    "joined": np.array([0, 0, 16]),
}
TEXT = "float[b,n,16] x, float[b,n,16] z"
IMAGE = "float[b,16,n,n] image"

# The kernels, the inputs, the outputs and the nodes.
CASES = {
    "chain": (1, TEXT, "y", "a = Add (x, z) t = Tanh (a) y = Mul (t, a)"),
    "views": (1, TEXT, "y", "t = Transpose <perm=[1,0,2]> (x) s = Slice (t, zero, eight, last) y = Exp (s)"),
    "softmax": (1, TEXT, "y", "s = Mul (x, half) m = Add (s, z) y = Softmax (m)"),
    "softmax over an outer axis": (1, TEXT, "y", "y = Softmax <axis=1> (x)"),
    "residual and RMS norm, both kept": (
        1,
        TEXT,
        "r, y",
        """
            r = Add (x, z)  q = Mul (r, r)  m = ReduceMean (q, last)  e = Add (m, half)
            s = Sqrt (e)  d = Div (r, s)  y = Mul (d, bias)""",
    ),
    "layer norm with its statistics": (1, TEXT, "y, m, v", "y, m, v = LayerNormalization (x, bias, bias)"),
    "two statistics of one row": (
        1,
        TEXT,
        "y",
        "a = ReduceMax <keepdims=0> (x, last) c = ReduceMin <keepdims=0> (x, last) y = Sub (a, c)",
    ),
    "group norm": (
        1,
        IMAGE,
        "y",
        """
            g = Reshape (image, groups)  i = InstanceNormalization (g, four, four)
            s = Shape (image)  r = Reshape (i, s)  y = Mul (r, channel)""",
    ),
    "rotary": (
        1,
        TEXT,
        "y",
        """
            a = Slice (x, zero, eight, last)  c = Slice (x, eight, sixteen, last)  m = Neg (c)
            r = Concat <axis=-1> (m, a)  p = Mul (r, z)  y = Add (p, x)""",
    ),
    "pad": (1, TEXT, "y", "e = Exp (x) p = Pad (e, pads) y = Sqrt (p)"),
    "embedding and norm": (
        1,
        "int64[b,n] ids",
        "y",
        "e = Gather (table, ids) y = LayerNormalization (e, bias)",
    ),
    "linear, GELU and residual": (
        1,
        TEXT,
        "y",
        "p = MatMul (x, w) a = Add (p, bias) e = Erf (a) g = Mul (e, a) y = Add (g, z)",
    ),
    "epilogue across a reshape": (1, TEXT, "y", "p = MatMul (x, w) h = Reshape (p, heads) y = Tanh (h)"),
    "shape arithmetic": (
        1,
        TEXT,
        "y",
        "s = Shape (x) n = Gather (s, one) t = Concat <axis=0> (n, last) r = Reshape (x, t) y = Relu (r)",
    ),
    # Into channels-last, two convolutions, and a mean.
    "residual block": (
        4,
        IMAGE,
        "y",
        """
            c = Conv <pads=[1,1,1,1]> (image, filters, bias)  r = Relu (c)
            d = Conv <pads=[1,1,1,1]> (r, filters, bias)  a = Add (d, r)  s = Relu (a)
            y = ReduceMean (s, spatial)""",
    ),
    "a reduction is not repeated": (
        2,
        TEXT,
        "y",
        "m = ReduceSum (x, last) s = Sub (x, m) y = ReduceSum (s, one)",
    ),
    "a costly value is not recomputed along a broadcast": (
        2,
        TEXT + ", float[16] v",
        "y",
        "e = Erf (v) y = Add (x, e)",
    ),
    "a product is finished before it is reduced": (2, TEXT, "y", "p = MatMul (x, w) y = Softmax (p)"),
    "a value read at two places is stored": (
        2,
        TEXT,
        "y",
        "e = Exp (x) a = Slice (e, zero, eight, last) c = Slice (e, eight, sixteen, last) y = Sub (a, c)",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_kernel_count_and_results(case):
    kernels, inputs, outputs, nodes = CASES[case]
    proto = graphs.parse(f"({inputs}) => ({outputs}) {{ {nodes} }}", **WEIGHTS)
    model = graphs.load(proto)
    assert model.stats["kernels"] == kernels
    for b, n in [(2, 5), (1, 1), (3, 9)]:
        values = {
            "x": normal(b, n, 16),
            "z": normal(b, n, 16, seed=1),
            "image": normal(b, 16, n, n),
            "v": normal(16),
            "ids": np.arange(b * n).reshape(b, n),
        }
        feeds = {port.name: values[port.name] for port in model.inputs}
        graphs.assert_same_outputs(model.run(feeds), graphs.reference(proto, feeds))


def chain(length):
    nodes = [graphs.node("Abs", [f"v{i}"], [f"v{i + 1}"]) for i in range(length)]
    return graphs.build(nodes, {"v0": (np.float32, [8])}, [f"v{length}"])


def test_a_long_chain_is_cut_into_kernels_that_share_their_code():
    stats = graphs.check(chain(1000), {"v0": normal(8)}).stats
    assert 10 <= stats["kernels"] <= 20
    assert stats["kernels_compiled"] + stats["cache_hits"] <= 2


def test_the_plain_program_has_a_kernel_for_each_node():
    assert graphs.check(chain(5), {"v0": normal(8)}, optimize=False).stats["kernels"] == 5


def test_a_wide_concat():
    parts = [graphs.node("Mul", ["x", f"c{i}"], [f"p{i}"]) for i in range(300)]
    join = graphs.node("Concat", [f"p{i}" for i in range(300)], ["y"], axis=1)
    proto = graphs.build(
        [*parts, join], {"x": (np.float32, ["n", 3])}, ["y"], {f"c{i}": normal(3, seed=i) for i in range(300)}
    )
    graphs.check(proto, {"x": normal(4, 3)})


def test_kernels_that_differ_only_in_numbers_are_one_function():
    count = 20
    numbers = {f"c{i}": np.float32(1.25 + i) for i in range(2 * count)}
    nodes = " ".join(f"m{i} = Mul (x, c{i}) y{i} = Min (m{i}, c{count + i})" for i in range(count))
    outputs = ", ".join(f"y{i}" for i in range(count))
    model = graphs.parse(f"(float[n] x) => ({outputs}) {{ {nodes} }}", **numbers)
    x = normal(99) * 9
    x[7] = np.nan
    stats = graphs.check(model, {"x": x}, jit=True).stats
    assert (stats["kernels"], stats["kernels_generated"]) == (count, 1)


def test_a_gather_and_a_softmax_each_go_along_their_own_rows():
    text = """(float[2,64,64] x, float[2,64,9] z, int64[2,64,64] i) => (y) {
        g = GatherElements <axis=2> (z, i)  t = Transpose <perm=[0,2,1]> (g)
        s = Add (x, t)  y = Softmax (s) }"""
    indices = np.random.default_rng(0).integers(-9, 9, (2, 64, 64))
    loaded = graphs.check(graphs.parse(text), {"x": normal(2, 64, 64), "z": normal(2, 64, 9), "i": indices})
    assert loaded.stats["kernels"] == 3


@pytest.mark.parametrize("jit", [False, True])
def test_positions_compare_with_integers_of_any_size(jit):
    text = "(int64[n,1] x) => (y, z) { y = Less (positions, x) z = Equal (x, positions) }"
    x = np.array([[5], [2**32 + 5], [5 - 2**32], [2**31 - 1], [-(2**63)], [98]])
    graphs.check(graphs.parse(text, positions=np.arange(99)), {"x": x}, jit=jit)
