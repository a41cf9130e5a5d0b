"""A run at a shape seen before allocates nothing but its outputs."""

import pytest

import graphs
from graphs import normal
from programs import output

MODEL = """(float[n,3,size,size] x) => (y) {
    c = Conv <pads=[1,1,1,1]> (x, first)  r = Relu (c)  d = Conv <pads=[1,1,1,1]> (r, second)  s = Sigmoid (d)
    p = MaxPool <kernel_shape=[2,2], strides=[2,2]> (s)  t = Transpose <perm=[0,1,3,2]> (p)  m = MatMul (p, t)
    y = Softmax (m) }"""
LOOP = """(float[n,3,size,size] x) => (y) {
    trips = Size (x)  last, y = Loop (trips, , x) <body = body (int64 i, bool c, float[] h) => (c, g, s) {
        odd = Cast <to=9> (i)  s = ReduceMax (h)
        g = If (odd) <then_branch = a () => (p) { p = Neg (h) },
                      else_branch = b () => (p) { p = Conv <pads=[1,1,1,1]> (h, first) }> }> }"""


@pytest.mark.parametrize(
    ("text", "channels"), [pytest.param(MODEL, 32, id="plain"), pytest.param(LOOP, 3, id="loop")]
)
@pytest.mark.parametrize("backend", ["jit", "evaluator"])
def test_counted_allocations(c_program, tmp_path, backend, text, channels):
    model = graphs.parse(text, first=normal(channels, 3, 3, 3), second=normal(32, 32, 3, 3))
    counts = output(c_program("count_allocations", "meter"), graphs.save(model, tmp_path), backend).split()
    first_sight, seen_before, taking_outputs = map(int, counts)
    assert first_sight > 0
    assert seen_before == 0
    assert taking_outputs <= 3
