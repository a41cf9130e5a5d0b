"""Sequences and optionals."""

import numpy as np
import pytest

import graphs
import ingot
from graphs import normal


def assert_same(actual, expected):
    if isinstance(expected, list):
        assert isinstance(actual, list) and len(actual) == len(expected)
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    elif expected is None:
        assert actual is None
    else:
        graphs.assert_close(actual, expected)


def check_all(model, all_feeds, jit=False, **options):
    loaded = graphs.load(model, jit=jit, **options)
    for feeds in all_feeds:
        assert_same(list(loaded.run(feeds).values()), list(graphs.reference(model, feeds).values()))
    return loaded


def test_a_sequence_of_known_length_costs_nothing():
    model = graphs.parse(
        """(float[n, 3] x) => (float[] y) {
            s = SplitToSequence <axis = 1, keepdims = 0> (x)
            last = SequenceAt (s, minus_one)
            e = Exp (last)
            t = SequenceInsert (s, e, one)
            u = SequenceErase (t)
            y = ConcatFromSequence <axis = -1, new_axis = 1> (u)
        }""",
        one=np.int64(1),
        minus_one=np.int64(-1),
    )
    assert check_all(model, [{"x": normal(n, 3)} for n in (1, 5)]).stats["kernels"] == 1


EDITS = """(seq(float[a, b]) s, float[c, d] x, int64 at)
        => (seq(float[]) more, seq(float[]) less, float[] y) {
    more = SequenceInsert (s, x, at)
    less = SequenceErase (s, at)
    item = SequenceAt (s, at)
    y = Neg (item)
}"""


@pytest.mark.parametrize("options", [{}, {"optimize": False}, {"jit": True}])
def test_positions_that_are_fed(options):
    items = [normal(2, 3), normal(0, 1), normal(1, 4), normal(5, 5)]
    feeds = [{"s": items[:n], "x": normal(1, 7), "at": np.array(at)} for n in (3, 4) for at in range(-n, n)]
    loaded = check_all(graphs.parse(EDITS), feeds, **options)
    assert loaded.stats["specialisations"] == 0
    assert [port.kind for port in loaded.inputs] == ["sequence", "tensor", "tensor"]
    assert [(port.kind, port.dtype) for port in loaded.outputs[:1]] == [("sequence", np.float32)]


@pytest.mark.parametrize(
    ("sequence", "at", "message"),
    [
        ([normal(1, 1)], 1, r"SequenceErase.*position 1 is out of range for a sequence of 1"),
        ([normal(1, 1)], -(2**63), r"out of range"),
        ([], 0, r"out of range"),
        ([normal(3)], 0, r"SequenceAt.*rank 2, got \[3\]"),
        ([normal(1, 1), np.int32([[1]])], 0, r"expected type float32, got int32 \(item 1\)"),
        (normal(1, 1), 0, r"expected a sequence of float32"),
        (None, 0, r"expected a list of float32"),
    ],
)
def test_bad_sequences(sequence, at, message):
    loaded = graphs.load(graphs.parse(EDITS), jit=False)
    with pytest.raises(ingot.InputError, match=message):
        loaded.run({"s": sequence, "x": normal(1, 1), "at": np.array(at)})


@pytest.mark.parametrize("length", ["n", 6])
def test_a_loop_reads_one_sequence_and_grows_another(length):
    model = graphs.parse(
        f"""(float[2, {length}] x) => (float[] y, seq(float[]) all) {{
            columns = SplitToSequence <axis = 1> (x, four)
            trips = SequenceLength (columns)
            none = SequenceEmpty ()
            all = Loop (trips, , none) <body = body (int64 i, bool c, seq(float[]) s)
                    => (bool d, seq(float[]) t) {{
                d = Identity (c)
                column = SequenceAt (columns, i)
                product = MatMul (w, column)
                t = SequenceInsert (s, product)
            }}>
            y = ConcatFromSequence <axis = 1> (all)
        }}""",
        four=np.int64(4),
        w=normal(3, 2),
    )
    check_all(model, [{"x": normal(2, n)} for n in ([6] if length == 6 else [6, 1, 1203])])


def test_items_that_do_not_join():
    model = graphs.parse("(seq(float[a, b]) s) => (float[] y) { y = ConcatFromSequence <axis = 0> (s) }")
    loaded = check_all(model, [{"s": [normal(1, 2), normal(0, 2), normal(3, 2)]}])
    with pytest.raises(ingot.InputError, match=r"\[1, 2\] and \[1, 3\]"):
        loaded.run({"s": [normal(1, 2), normal(1, 3)]})
    with pytest.raises(ingot.InputError, match="empty sequence"):
        loaded.run({"s": []})


def test_an_undeclared_rank_specialises_once_for_all_lengths():
    model = graphs.parse("""(seq(float[]) s, float k) => (seq(float[]) y) {
        y = SequenceMap (s, k) <body = body (float[] a, float b) => (float[] c) { c = Mul (a, b) }>
    }""")
    lists = [[normal(2), normal(5)], [normal(1)] * 3, [normal(2, 2)], []]
    loaded = graphs.load(model, jit=False)
    for items in lists:
        assert_same(loaded.run({"s": items, "k": np.float32(2)})["y"], [item * 2 for item in items])
    assert loaded.stats["specialisations"] == 3


@pytest.mark.parametrize(
    ("name", "item"), [("float16", np.float16([1.5, -2])), ("string", np.array(["a"], object))]
)
def test_items_of_other_types(name, item):
    model = graphs.parse(
        f"({name}[n] x, seq({name}[m]) s) => (seq({name}[]) y) {{ y = SequenceInsert (s, x) }}"
    )
    assert_same(graphs.load(model, jit=False).run({"x": item, "s": [item[:1]]})["y"], [item[:1], item])


def test_optionals():
    model = graphs.parse("""(optional(float[n]) x, optional(seq(float[m])) s)
            => (optional(float[]) y, optional(seq(float[])) t) {
        there = OptionalHasElement (x)
        y = If (there) <
            then_branch = a () => (optional(float[]) p) {
                v = OptionalGetElement (x)  w = Neg (v)  p = Optional (w) },
            else_branch = b () => (optional(float[]) p) { p = Identity (x) }>
        t = Identity (s)
    }""")
    loaded, x = graphs.load(model, jit=False), normal(3)
    assert [port.kind for port in loaded.outputs] == ["optional", "optional sequence"]
    for feeds, expected in [
        ({"x": x, "s": [x, x[:1]]}, [-x, [x, x[:1]]]),
        ({"x": None, "s": []}, [None, []]),
        ({}, [None, None]),
    ]:
        assert_same(list(loaded.run(feeds).values()), expected)


def test_an_empty_optional_has_no_element():
    model = graphs.parse("(optional(float[n]) x) => (float[] y) { y = OptionalGetElement (x) }")
    with pytest.raises(ingot.InputError, match="the optional is empty"):
        graphs.load(model, jit=False).run({"x": None})


def test_a_sequence_is_no_tensor():
    with pytest.raises(ingot.ModelError, match=r"Relu.*expected a tensor for input 0"):
        graphs.load(graphs.parse("(seq(float[n]) s) => (float[] y) { y = Relu (s) }"))
