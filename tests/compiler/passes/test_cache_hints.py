"""Which operands are marked to bypass the cache, as `ingot explain` tells it."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import graphs

# 4 GiB, which exceeds any cache. Nothing of this size is run.
HUGE = "float[32768,32768]"

CASES = {
    "read once": (f"{HUGE} a, {HUGE} b", "y = Add (a, b)", "stream stream stream", "read once"),
    "two operands": (f"{HUGE} a, {HUGE} b", "s = Mul (a, a) y = Add (s, b)", "keep stream stream", "several"),
    "through a view": (f"{HUGE} a", "t = Transpose (a) y = Neg (t)", "stream stream", "read once"),
    "broadcast": (f"{HUGE} a, float[2,32768,32768] b", "y = Add (a, b)", "keep stream stream", "broadcast"),
    "small": (
        "float[512,1024] a, float[512,1024,2048] b",
        "r = ReduceMax <keepdims=0> (b, last) y = Add (a, r)",
        "keep stream keep",
        "small",
    ),
    "fits": ("float[520,1024] a", "y = ReduceMax (a, last)", "keep keep", "fit in"),
    "gathered": (f"{HUGE} a, int64[32768] b", "y = Gather (a, b)", "keep keep stream", "gather"),
    "multiplied": (f"{HUGE} a, float[32768,1] b", "y = MatMul (a, b)", "keep keep keep", "tuned"),
    "symbolic": (
        "float[n,64] a, float[64] b",
        "y = Add (a, b)",
        "by-size keep by-size",
        "512 * n + 256 bytes",
    ),
}


def operands(cli, tmp_path, inputs, nodes, *flags):
    model = graphs.parse(f"({inputs}) => (y) {{ {nodes} }}", last=np.array([-1]))
    (kernel,) = json.loads(cli("explain", graphs.save(model, tmp_path), "--json", "--no-jit", *flags).stdout)[
        "kernels"
    ]
    return sorted(kernel["inputs"] + kernel["outputs"], key=lambda operand: operand["name"])


@pytest.mark.parametrize("case", CASES)
def test_marks_and_reasons(cli, tmp_path, case):
    inputs, nodes, marks, reason = CASES[case]
    found = operands(cli, tmp_path, inputs, nodes)
    assert [operand["cache"] for operand in found] == marks.split()
    assert reason in found[0]["reason"]


def test_hints_can_be_switched_off(cli, tmp_path):
    found = operands(cli, tmp_path, *CASES["read once"][:2], "--no-cache-hints")
    assert [operand["cache"] for operand in found] == ["keep"] * 3


def test_a_streamed_result_has_the_same_bits():
    proto = graphs.parse(
        "(float[n,1001] x) => (y) { s = Mul (x, half) y = Softmax (s) }", half=np.float32(0.5)
    )
    x = np.tile(graphs.normal(7, 1001), (5000, 1))
    hinted, plain = (graphs.load(proto, cache_hints=hints).run({"x": x})["y"] for hints in (True, False))
    assert_array_equal(hinted, plain)
