"""A loop holds only what it can still reach, and copies nothing that it merely hands on."""

import numpy as np
import pytest

import graphs
import ingot
from programs import output

MIB = 1 << 20
CONSTANTS = {"zero": np.int64(0), "three": np.int64(3), "hundred": np.int64(100)}
QUEUE = """s = SequenceConstruct (x)
    last = Loop (n, , s) <body = b (int64 i, bool c, queue) => (c, shorter) {
        f = Cast <to = 1> (i)  item = Add (x, f)
        longer = SequenceInsert (queue, item)  shorter = SequenceErase (longer, zero) }>
    y = ConcatFromSequence <axis = 0> (last)"""


def check(text, feeds, limit):
    model = graphs.parse(text, opset=20, **CONSTANTS)
    expected = graphs.reference(model, feeds)
    for options in {}, {"max_run_bytes": limit}:
        loaded = graphs.load(model, jit=False, **options)
        for _ in range(2):
            graphs.assert_same_outputs(loaded.run(feeds), expected)


@pytest.mark.parametrize(("floats", "turns"), [(1 << 16, 200), (30, 30000)])
def test_a_queue(floats, turns):
    feeds = {"x": graphs.normal(floats), "n": np.array(turns)}
    check(f"(float[{floats}] x, int64 n) => (y) {{ {QUEUE} }}", feeds, 2 * MIB)


def test_a_queue_stays_small_with_no_limit(c_program, tmp_path):
    text = f"(int64 n) => (y) {{ r = Range (zero, size, one)  x = Cast <to = 1> (r)  {QUEUE} }}"
    model = graphs.parse(text, size=np.int64(1 << 16), one=np.int64(1), **CONSTANTS)
    status, held = map(
        int, output(c_program("peaks", "meter"), graphs.save(model, tmp_path), "0", "2000").split()
    )
    assert status == 0 and held < 3 * MIB


def test_what_is_kept_survives_among_garbage():
    """Strings are reached through boxes, through a scan output, and from an outer loop."""
    text = """(string[1] long, int64 n) => (kept, scanned) {
        none = SequenceEmpty <dtype = 8> ()  first = SequenceInsert (none, long)
        all, scanned = Loop (n, , first) <body = outer (int64 i, bool c, list) => (c, longer, name) {
            name = Cast <to = 8> (i)  text = StringConcat (long, name)
            longer = Loop (hundred, , list) <body = inner (int64 j, bool d, items) => (d, edited) {
                number = Cast <to = 8> (j)  item = StringConcat (text, number)
                more = SequenceInsert (items, item)  keeps = Less (j, three)
                edited = If (keeps) <then_branch = t () => (p) { p = Identity (more) },
                                     else_branch = e () => (q) { q = SequenceErase (more) }> }> }>
        kept = ConcatFromSequence <axis = 0> (all) }"""
    check(text, {"long": np.array(["a" * 30000], object), "n": np.array(12)}, 4 * MIB)


HANDED_ON = {
    "loop": """y, t = Loop (n, , zero, table) <body = b (int64 i, bool c, h, u) => (c, g, v) { BODY
        v = Identity (u) }>""",
    "loop alone": """t = Loop (n, , table) <body = b (int64 i, bool c, u) => (c, v) { v = Identity (u) }>
        y = Neg (n)""",
    "scan": """all = Range (zero, n, three)
        y, t = Scan <num_scan_inputs = 1, body = b (h, u, i) => (g, v) { BODY
            v = Identity (u) }> (zero, table, all)""",
    "inner loop": """y, t = Loop (n, , zero, table) <body = b (int64 i, bool c, h, u) => (c, g, v) { BODY
        v = Loop (three, , u) <body = e (int64 j, bool d, w) => (d, z) { z = Identity (w) }> }>""",
    "branches": """y, t = Loop (n, , zero, table) <body = b (int64 i, bool c, h, u) => (c, k, v) { BODY
        early = Less (i, three)
        v, k = If (early) <then_branch = p () => (v1, k1) { v1 = Identity (u)  k1 = Neg (g) },
                           else_branch = q () => (v2, k2) { v2 = Identity (u)  k2 = Identity (g) }> }>""",
}


@pytest.mark.parametrize("kind", HANDED_ON)
def test_a_table_that_is_handed_on_is_never_copied(kind):
    """The limit has no room for one copy."""
    body = HANDED_ON[kind].replace("BODY", "entry = Gather (u, i)  g = Add (h, entry)")
    text = f"(int64[size] table, int64 n) => (y, end) {{ {body}  end = Gather (t, hundred) }}"
    check(text, {"table": np.arange(MIB // 4), "n": np.array(20)}, MIB)


def test_a_loop_that_keeps_everything_is_still_refused():
    body = QUEUE.replace("SequenceErase (longer, zero)", "Identity (longer)")
    text = f"(float[65536] x, int64 n) => (y) {{ {body} }}"
    loaded = graphs.load(graphs.parse(text, **CONSTANTS), jit=False, max_run_bytes=4 * MIB)
    with pytest.raises(ingot.LimitError, match="max_run_bytes"):
        loaded.run({"x": graphs.normal(1 << 16), "n": np.array(100)})
