"""The limit on a run's memory, and runs that no machine has the memory for."""

import pickle
import re

import numpy as np
import pytest

import graphs
import ingot
from libraries import compile_model
from programs import output

MIB = 1 << 20
LIMIT = 8 * MIB
CONSTANTS = {"zero": np.int64(0), "one": np.int64(1), "first": np.array([0]), "row": np.ones(256, np.float32)}
NUMBERS = "all = Range (zero, n, one)"

# Each takes memory of one kind, in proportion to `n`: a body, what the refusal calls it, and an n too large.
GREEDY = {
    "output": ("[greedy] y = Range (zero, n, one)", "an output", 2 * MIB),
    "late": (
        f"{NUMBERS}  [greedy] sums = CumSum (all, zero)  y = ReduceMax (sums)",
        "a tensor",
        3 * MIB // 4,
    ),
    "scratch": (
        f"{NUMBERS}  bytes = Cast <to = 2> (all)  [greedy] u = Unique (bytes)  y = ReduceMax (u)",
        "scratch",
        MIB // 4,
    ),
    "scan": (
        """[greedy] rows = Loop (n, ) <body = b (int64 i, bool c) => (c, r) { r = Identity (row) }>
        y = ReduceMax (rows)""",
        "the results of a subgraph",
        2**62,
    ),
    "carried": (
        """[greedy] long = Loop (n, , row) <body = b (int64 i, bool c, float[?] h) => (c, g) {
            many = Greater (n, hundred)
            g = If (many) <then_branch = t () => (p) { p = Concat <axis = 0> (h, h) },
                           else_branch = e () => (q) { q = Neg (h) }> }>
        y = ReduceMax (long)""",
        "",
        2**62,
    ),
    "sequence": (
        """none = SequenceEmpty ()
        [greedy] items = Loop (n, , none) <body = b (int64 i, bool c, seq(float[256]) s) => (c, t) {
            t = SequenceInsert (s, row) }>
        y = SequenceLength (items)""",
        "sequences and strings",
        2**62,
    ),
    "strings": (
        f"{NUMBERS}  [greedy] text = Cast <to = 8> (all)  y = StringConcat (text, text)",
        "sequences and strings",
        MIB // 4,
    ),
}


def greedy(body):
    return graphs.parse(f"(int64 n) => (y) {{ {body} }}", opset=20, hundred=np.int64(100), **CONSTANTS)


def limited(model, limit=LIMIT):
    return graphs.load(model, max_run_bytes=limit, jit=False, threads=2)


@pytest.fixture(scope="module")
def peaks(c_program):
    return c_program("peaks", "meter")


@pytest.mark.parametrize("kind", GREEDY)
def test_the_refusal_names_the_sizes_and_the_node(kind):
    body, what, too_many = GREEDY[kind]
    model = limited(greedy(body))
    expected = graphs.load(greedy(body), jit=False).run({"n": 5})["y"]
    message = (
        rf"node '.*the run needs at least (\d+) bytes, \d+ of them for {what}.* max_run_bytes is {LIMIT}$"
    )
    for _ in range(2):
        with pytest.raises(ingot.LimitError, match=message) as caught:
            model.run({"n": too_many})
        assert int(re.search(message, str(caught.value))[1]) > LIMIT
        assert kind == "strings" or "'greedy'" in str(caught.value)
        np.testing.assert_array_equal(model.run({"n": 5})["y"], expected)


@pytest.mark.parametrize("kind", GREEDY)
def test_no_more_than_the_limit_is_allocated(peaks, kind, tmp_path):
    body, _, too_many = GREEDY[kind]
    printed = output(peaks, graphs.save(greedy(body), tmp_path), str(LIMIT), "5", str(too_many), "50")
    statuses, held = zip(*(map(int, line.split()) for line in printed.splitlines()), strict=True)
    bookkeeping = 64 << 10
    assert statuses == (0, 7, 0) and max(held) <= LIMIT + bookkeeping


def test_the_workspace_counts_and_the_limit_is_exact():
    model = graphs.parse(
        "(float[n] x) => (y) { [small] a = Neg (x)  [large] b = Tile (a, three)  y = CumSum (b, zero) }",
        three=np.array([3]),
        **CONSTANTS,
    )
    feeds = {"x": np.ones(MIB, np.float32)}
    with pytest.raises(ingot.LimitError, match=f"{16 * MIB} of them for the workspace"):
        limited(model).run(feeds)
    limit = 1
    for _ in range(5):
        try:
            limited(model, limit).run(feeds)
        except ingot.LimitError as error:
            limit = int(re.search(r"at least (\d+)", str(error))[1])
    assert 28 * MIB <= limit < 29 * MIB and limited(model, limit).run(feeds)["y"][-1] == -3 * MIB
    with pytest.raises(ingot.LimitError):
        limited(model, limit - 1).run(feeds)
    limited(model, limit - 12 * MIB).run(feeds, out={"y": np.empty(3 * MIB, np.float32)})


def test_what_earlier_runs_left_does_not_stand_in_the_way():
    model = limited(
        graphs.parse(
            """(float[n] x, int64 m) => (a, b) {
                s = CumSum (x, zero)  a = ReduceMax (s)  b = Range (zero, m, one) }""",
            **CONSTANTS,
        )
    )
    for _ in range(2):
        assert model.run({"x": np.ones(3 * MIB // 2, np.float32), "m": 1})["a"] == 3 * MIB // 2
        assert model.run({"x": np.ones(1, np.float32), "m": 3 * MIB // 4})["b"][-1] == 3 * MIB // 4 - 1


@pytest.mark.parametrize("form", ["model", "library"])
def test_a_run_that_starts_again_still_has_the_items_that_were_fed(c_program, form, tmp_path):
    """The first run leaves much memory. The second writes over its item, then needs much for an output."""
    model = graphs.parse(
        """(seq(int64) items, int64 n) => (count, most, all) {
            item = SequenceAt (items, zero)  count = Add (item, one)
            is_first = Sub (one, n)  length = Mul (is_first, some)  numbers = Range (item, length, one)
            sums = CumSum (numbers, zero)  most = ReduceMax (sums)
            last = Mul (n, many)  all = Range (count, last, one) }""",
        some=np.int64(50_000),
        many=np.int64(100_000),
        **CONSTANTS,
    )
    path = graphs.save(model, tmp_path) if form == "model" else compile_model(model, tmp_path / "model.so")
    assert output(c_program("feed_item"), path).split() == ["1", "2"]


def test_a_growing_result_may_use_the_room_that_doubling_would_waste():
    rows = 3 * 1024 + 1
    model = limited(greedy(GREEDY["scan"][0]), 6 * MIB)
    assert model.run({"n": 2 * 1024 + 1})["y"] == 1
    assert limited(greedy(GREEDY["scan"][0])).run({"n": rows})["y"] == 1


def test_a_variant_and_a_pickle_keep_the_limit():
    model = limited(graphs.parse("(float[n, 1] a, float[1, n] b) => (y) { y = Add (a, b) }"))
    feeds = {"a": np.ones((2000, 1), np.float32), "b": np.ones((1, 3000), np.float32)}
    with pytest.raises(ingot.LimitError, match="24000000 of them"):
        pickle.loads(pickle.dumps(model)).run(feeds)


@pytest.mark.parametrize(
    "body",
    [
        "b = Transpose <perm = [0, 1, 3, 2]> (a)  y = MatMul (a, b)",
        "y = MaxPool <kernel_shape = [16, 1000000]> (a)",
        "b = Transpose <perm = [0, 1, 3, 2]> (a)  s = MatMul (a, b)  p = Softmax (s)  y = MatMul (p, s)",
    ],
    ids=["matmul", "pool", "attention"],
)
def test_a_broadcast_that_a_tuned_kernel_reads_counts_as_stored(body):
    text = f"(float[1] x) => (y) {{ a = Expand (x, shape)  {body} }}"
    model, feeds = graphs.parse(text, shape=np.array([1, 1, 16, 1_000_000])), {"x": np.zeros(1, np.float32)}
    with pytest.raises(ingot.LimitError, match="64000000 of them for a broadcast"):
        limited(model).run(feeds)
    assert not limited(model, 128 * MIB).run(feeds)["y"].any()


def test_with_no_limit_more_than_the_machine_has_is_refused():
    model = graphs.load(greedy(GREEDY["output"][0]), jit=False)
    with pytest.raises(ingot.OutOfMemoryError, match=rf"'greedy'.* {2**46} bytes.* can have at most \d+$"):
        model.run({"n": 2**43})
    assert model.run({"n": 2})["y"].tolist() == [0, 1]
