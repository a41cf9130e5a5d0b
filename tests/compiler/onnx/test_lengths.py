"""Lists whose length depends on data, and what no specialising could settle."""

import numpy as np
import pytest

import graphs
import ingot

CONSTANTS = {
    "yes": np.array(True),
    "first": np.array([0]),
    "one": np.array([1]),
    "two": np.array([2]),
    "unit": np.int64(1),
    "pair": np.int64(2),
    "offsets": np.array([0, 1, 1, 3, 4]),
    "sizes": np.array([4, 6, 2, 12, 8, 3]),
    "small": np.array([1, 3, 2, 2, 3, 1]),
}
CUT = "a = Unsqueeze (i, first)  b = Add (a, one)  c = Add (a, two)  d = Mul (a, two)  e = Add (d, two)"
# Two elements, which no arithmetic shows.
FOUND = (
    "near = Slice (small, d, e)  at = NonZero (near)  flat = Squeeze (at, first)  list = Gather (near, flat)"
)
BODIES = {
    "embedding bag": "start = Slice (offsets, a, b)  end = Slice (offsets, b, c)  r = Slice (x, start, end)",
    "reshape": "shape = Slice (sizes, d, e)  t = Reshape (x, shape)  r = Slice (t, first, one)",
    "joined": """part = Slice (small, a, b)  shape = Concat <axis = 0> (part, part, one, one)
        r = Expand (x, shape)""",
    "constant": "shape = Slice (sizes, d, e)  r = ConstantOfShape <value = float[1] {1}> (shape)",
    "range": "j = Add (i, pair)  at = Range (i, j, unit)  shape = Gather (small, at)  r = Tile (x, shape)",
    "squeeze": "row = Slice (x, a, b)  r = Squeeze (row)",
    "branch": """start = Slice (offsets, a, b)  end = Slice (offsets, b, c)  empty = Equal (start, end)
        r = If (empty) <then_branch = p () => (u) { u = Neg (x) },
                        else_branch = q () => (v) { v = Slice (x, start, end) }>""",
    "tile": f"{FOUND}  r = Tile (x, list)",
    "pad": f"{FOUND}  r = Pad (x, list, , one)",
    "split": f"{FOUND}  r, rest = Split (x, list)",
    "resize": f"{FOUND}  r = Resize (x, , , list)",
    "slice": f"{FOUND}  ends = Concat <axis = 0> (two, e)  r = Slice (x, list, ends)",
}


def loop(body):
    return graphs.parse(
        f"""(float[4, 6] x, int64 n) => (y) {{
            y = Loop (n, yes) <body = turn (int64 i, bool go) => (go, sum) {{
            {CUT}  {body}  sum = ReduceSum <keepdims = 0> (r) }}> }}""",
        **CONSTANTS,
    )


@pytest.mark.parametrize("kind", BODIES)
def test_a_list_that_is_cut_out_in_a_loop(kind):
    feeds = {"x": graphs.normal(4, 6), "n": np.array(3)}
    loaded = graphs.load(loop(BODIES[kind]), jit=False)
    # ONNX Runtime takes Resize's list of unknown length for an empty one.
    plain = BODIES[kind].replace("list = Gather (near, flat)", "list = Reshape (near, two)")
    graphs.assert_same_outputs(loaded.run(feeds), graphs.reference(loop(plain), feeds))
    assert loaded.stats["specialisations"] == 0


def test_a_list_that_runs_off_the_end_is_an_error():
    with pytest.raises(ingot.InputError, match=r"iteration 3.*ConstantOfShape.*has 0 elements.* for 2"):
        graphs.load(loop(BODIES["constant"]), jit=False).run({"x": graphs.normal(4, 6), "n": np.array(4)})


HOPELESS = {
    "turn": """y = Loop (n, ) <body = t (int64 i, bool c) => (c, r) {
        j = Add (axes, i)  r = ReduceSum (x, j) }>""",
    "growing list": """y = Loop (n, ) <body = t (int64 i, bool c) => (c, r) {
        a = Unsqueeze (i, first)  shape = Slice (axes, first, a)
        e = Expand (x, shape)  r = ReduceSum (e) }>""",
    "result of a loop": """j = Loop (n, , axes) <body = t (int64 i, bool c, h) => (c, g) { g = Neg (h) }>
        y = ReduceSum (x, j)""",
    "product": "p = MatMul (x, x)  m = ArgMax <axis = 1> (p)  j = Gather (m, n)  y = ReduceSum (x, j)",
    "item": "j = SequenceAt (items, n)  k = Reshape (j, one)  y = ReduceSum (x, k)",
}


@pytest.mark.parametrize("kind", HOPELESS)
def test_what_can_never_be_known_is_refused_at_load(kind, cli, tmp_path):
    text = f"(float[2, 2] x, int64[k] axes, int64 n, seq(int64[1]) items) => (y) {{ {HOPELESS[kind]} }}"
    path = graphs.save(graphs.parse(text, **CONSTANTS), tmp_path)
    with pytest.raises(ingot.UnsupportedError, match="cannot be known before the model runs"):
        graphs.load(path, jit=False)
    assert "cannot be known before the model runs" in cli("inspect", path).stdout


def test_an_input_that_a_loop_reads_is_still_specialised_on():
    text = """(float[2, 2] x, int64[1] axes, int64 n) => (y) {
        y = Loop (n, yes) <body = t (int64 i, bool c) => (c, r) { r = ReduceSum (x, axes) }> }"""
    feeds = {"x": graphs.normal(2, 2), "axes": np.array([1]), "n": np.array(2)}
    assert graphs.check(graphs.parse(text, **CONSTANTS), feeds, jit=False).stats["specialisations"] == 1
