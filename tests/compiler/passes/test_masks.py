"""A chain skips the columns that a mask hides, and gives what it would have given with them."""

import functools

import numpy as np
import pytest

import graphs
from graphs import normal

LOWEST = np.finfo(np.float32).min
NUMBERS = {"half": 0.5, "zero": 0, "lowest": LOWEST, "never": -np.inf, "low": -200}
SOFTMAX = "p = Softmax (a)"
ADDED = "a = Add (s, added)"

# The nodes from the scores `s` to the weights `p`.
SKIPPING = {
    "added": f"{ADDED} {SOFTMAX}",
    "scaled and capped": f"h = Div (s, half)  g = Tanh (h)  a = Add (added, g)  {SOFTMAX}",
    "with zeros for NaN": f"{ADDED} w = Softmax (a)  bad = IsNaN (w)  p = Where (bad, zero, w)",
    "chosen": f"a = Where (shown, s, never) {SOFTMAX}",
    "chosen after a bias": f"h = Add (s, added)  a = Where (shown, h, never) {SOFTMAX}",
    "filled": f"h = Mul (s, half)  a = Where (hidden, lowest, h) {SOFTMAX}",
    "filled with little": f"a = Where (hidden, low, s) {SOFTMAX}",
    "spelled out": f"""{ADDED} m = ReduceMax (a, last)  d = Sub (a, m)  e = Exp (d)  t = ReduceSum (e, last)
        u = ReduceMean (e, last)  w = Add (t, u)  p = Div (e, w)""",
}
NOT_SKIPPING = {
    "logarithms": "h = Where (hidden, low, s)  p = LogSoftmax (h)",
    "an offset to the weights": f"{ADDED} w = Softmax (a)  p = Add (w, half)",
    "a bias after the mask": f"h = Where (hidden, low, s)  a = Sub (h, added) {SOFTMAX}",
    "a bias of any size before a finite fill": f"h = Add (s, added)  a = Where (shown, h, low) {SOFTMAX}",
    "the least of the row": """a = Where (hidden, low, s)  w = Softmax (a)  m = ReduceMin (a, last)
        p = Mul (w, m)""",
    "a sum of more than zeros": f"""{ADDED} w = Softmax (a)  h = Add (w, half)  t = ReduceSum (h, last)
        p = Div (w, t)""",
}


def proto_of(nodes):
    text = f"""
        (float[2,3,m,8] q, float[2,3,8,n] k, float[2,3,n,72] v, float[2,1,m,n] added, bool[2,1,m,n] shown,
         bool[2,1,m,n] hidden) => (y) {{ s = MatMul (q, k)  {nodes}  y = MatMul (p, v) }}"""
    numbers = {name: np.float32(number) for name, number in NUMBERS.items()}
    return graphs.parse(text, last=[-1], **numbers)


@functools.cache
def model_of(nodes, **options):
    return graphs.load(proto_of(nodes), **options)


def causal(m, n):
    return np.broadcast_to(np.tri(m, n, n - m, bool), (2, 1, m, n)).copy()


def feeds_for(shown, fill=-np.inf):
    m, n = shown.shape[2:]
    added = np.where(shown, normal(*shown.shape), np.float32(fill))
    operands = {"q": normal(2, 3, m, 8), "k": normal(2, 3, 8, n), "v": normal(2, 3, n, 72)}
    return {**operands, "added": added, "shown": shown, "hidden": ~shown}


def check(nodes, feeds, **options):
    expected = model_of(nodes, optimize=False).run(feeds)["y"]
    actual = model_of(nodes, threads=3, **options).run(feeds)["y"]
    for batch in range(2):
        graphs.assert_close(actual[batch], expected[batch])
    assert model_of(nodes, threads=1, **options).run(feeds)["y"].tobytes() == actual.tobytes()


def masks():
    yield causal(150, 150)
    yield causal(97, 290)
    yield causal(20, 20)
    yield causal(150, 150) & ~np.tri(150, 150, -20, bool)  # a window
    yield causal(150, 150)[:, :, ::-1].copy()  # the first row sees most
    for columns in (slice(0, 30), slice(40, None)):  # padding, which on the left hides all from some rows
        for shown in (causal(150, 150), np.ones((2, 1, 150, 150), bool)):
            shown[1, :, :, columns] = False
            yield shown
    lone = causal(150, 150)
    lone[0, 0, 3, 120] = lone[1, 0, 60, 149] = True
    yield lone


@pytest.mark.parametrize("case", [*SKIPPING, *NOT_SKIPPING])
def test_where_columns_are_skipped(case, cli, tmp_path):
    nodes = {**SKIPPING, **NOT_SKIPPING}[case]
    plan = cli("explain", graphs.save(proto_of(nodes), tmp_path), "--no-jit").stdout
    assert "a block at a time in cache" in plan
    assert ("skipping masked columns" in plan) == (case in SKIPPING)
    check(nodes, feeds_for(causal(150, 150), -200))


@pytest.mark.parametrize("jit", [True, False])
@pytest.mark.parametrize("case", SKIPPING)
def test_any_mask(case, jit):
    for shown in masks():
        for fill in (-np.inf, LOWEST, -1e4, -3):
            check(SKIPPING[case], feeds_for(shown, fill), **({} if jit else {"jit": False}))


@pytest.mark.parametrize("case", SKIPPING)
@pytest.mark.parametrize("number", [np.nan, np.inf, -np.inf, 3e38, 1e4])
def test_what_is_hidden_can_still_show(case, number):
    places = {"q": (1, 2, 5, 3), "k": (1, 2, 3, 140), "v": (1, 2, 140, 70), "added": (1, 0, 5, 140)}
    for name, place in [*places.items(), ("k", (1, 2, 3, 2)), ("added", (1, 0, 5, 2))]:
        for fill in (-np.inf, LOWEST, -200):
            feeds = feeds_for(causal(150, 150), fill)
            feeds[name][place] = number
            check(SKIPPING[case], feeds)
