"""Which convolutions and pools run channels-first, and their results there."""

import json

import numpy as np
import pytest

import graphs
from graphs import normal

WEIGHTS = {
    "few": normal(5, 3, 3, 3) / 4, "back": normal(3, 5, 3, 3) / 4, "bias": normal(5),
    "stem": normal(64, 3, 3, 3) / 4, "wide": normal(64, 64, 3, 3) / 24, "last": normal(2, 64, 3, 3) / 24,
    "joined": normal(64, 67, 3, 3) / 24, "tint": normal(3, 1, 1), "each": normal(3, 1, 5, 5),
}  # fmt: skip
SAME = "<pads=[1,1,1,1]>"
WIDE = f"s = Conv {SAME} (x, stem)  w = Conv {SAME} (s, wide)"

# For each convolution and pool whether it is channels-first, how many generated kernels run, and the nodes.
CASES = {
    "few channels, with a residual and epilogues": (
        [True, True], 0,
        f"c = Conv {SAME} (x, few, bias)  g = Sigmoid (c)  m = Mul (c, g)  d = Conv {SAME} (m, back)"
        "  r = Add (d, x)  t = Tanh (r)  y = Mul (t, tint)",
    ),
    "depthwise and pools": (
        [True, True, True], 0,
        "d = Conv <group=3, strides=[2,1]> (x, each)  m = MaxPool <kernel_shape=[7,7], pads=[3,3,3,3]> (d)"
        "  e = Mul (m, d)  y = AveragePool <kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]> (e)",
    ),
    "many channels, and few at the end": ([False, False, True], 0, f"{WIDE}  y = Conv (w, last)"),
    "a part of a channels-last concat": (
        [True, False, False, False, True], 1,
        f"p = MaxPool <kernel_shape=[9,9], pads=[4,4,4,4]> (x)  r = Relu (p)  {WIDE}"
        "  c = Concat <axis=1> (r, w)  j = Conv (c, joined)  y = Conv (j, last)",
    ),
}  # fmt: skip


def model_of(case):
    return graphs.parse(f"(float[n,3,h,w] x) => (y) {{ {CASES[case][2]} }}", **WEIGHTS)


@pytest.mark.parametrize("case", CASES)
def test_the_choice(case, cli, tmp_path):
    planar, generated, _ = CASES[case]
    plan = json.loads(cli("explain", graphs.save(model_of(case), tmp_path), "--json", "--no-jit").stdout)
    windows = [kernel for kernel in plan["kernels"] if kernel["kind"] in ("conv", "pool")]
    assert ["channels-first" in kernel["algorithm"] for kernel in windows] == planar
    assert [kernel["kind"] for kernel in plan["kernels"]].count("map") == generated


@pytest.mark.parametrize("jit", [True, False])
@pytest.mark.parametrize("case", CASES)
def test_results_at_any_size_and_thread_count(case, jit):
    proto = model_of(case)
    one, three = (graphs.load(proto, jit=jit, threads=threads) for threads in (1, 3))
    for shape in [(2, 3, 7, 5), (1, 3, 45, 70), (1, 3, 6, 1300)]:
        feeds = {"x": normal(*shape)}
        graphs.assert_same_outputs(one.run(feeds), graphs.reference(proto, feeds))
        np.testing.assert_array_equal(three.run(feeds)["y"], one.run(feeds)["y"])


def test_weights_that_two_strides_share():
    """Winograd packs them differently for each."""
    proto = graphs.parse(
        """(float[1,600,64] last) => (y, z) { x = Transpose <perm=[0,2,1]> (last)
        a = Conv (x, w)  b = Conv <strides=[2]> (x, w)
        y = Transpose <perm=[0,2,1]> (a)  z = Transpose <perm=[0,2,1]> (b) }""",
        w=normal(128, 64, 12) / 28,
    )
    graphs.check(proto, {"last": normal(1, 600, 64)}, jit=False)
