"""If, Loop and Scan."""

import numpy as np
import pytest

import graphs
import ingot
from graphs import normal

MODES = [{"jit": False}, {"jit": False, "optimize": False}, {}]
every_mode = pytest.mark.parametrize("options", MODES, ids=["evaluator", "plain", "compiled"])


def check_all(model, all_feeds, tolerance=graphs.TOLERANCE, **options):
    loaded = graphs.load(model, **options)
    for feeds in all_feeds:
        graphs.assert_same_outputs(loaded.run(feeds), graphs.reference(model, feeds), tolerance)
    return loaded


@every_mode
def test_live_branches_differ_in_size(options):
    model = graphs.parse(
        """(bool c, float[n, 3] x) => (float[] y, float[] z) {
            r = Relu (x)
            t, z = If (c) <
                then_branch = a () => (float[] p, float[] q) { p = MatMul (r, w)  q = Identity (x) },
                else_branch = b () => (float[] p, float[] q) { p = Concat <axis = 0> (x, r)  q = Neg (r) }>
            y = Softmax (t)
        }""",
        w=normal(3, 5),
    )
    feeds = [{"c": np.array(c), "x": normal(n, 3)} for c, n in [(True, 2), (False, 2), (False, 9), (True, 4)]]
    loaded = check_all(model, feeds, **options)
    assert loaded.outputs[1].shape == ("n", 3)
    assert loaded.stats["specialisations"] == 0


def test_a_known_condition_lowers_one_branch():
    model = graphs.parse("""(bool c, float[2] x) => (float[2] y) {
        y = If (c) <then_branch = a () => (float[2] p) { p = Neg (x) },
                    else_branch = b () => (float[2] p) { p = NoSuchOperator (x) }>
    }""")
    loaded = graphs.load(model, jit=False, constants={"c": True})
    assert loaded.run({"x": np.float32([1, 2])})["y"].tolist() == [-1, -2]
    assert loaded.stats["kernels"] == 1
    with pytest.raises(ingot.UnsupportedError, match="NoSuchOperator"):
        graphs.load(model)


def test_a_branch_that_does_not_fit_fails_only_when_taken():
    model = graphs.parse(
        """(bool c, float[2, 3] x) => (float[] y) {
            y = If (c) <then_branch = a () => (float[] p) { p = MatMul (x, w) },
                        else_branch = b () => (float[] p) { p = Neg (x) }>
        }""",
        w=normal(4, 4),
    )
    loaded, x = graphs.load(model, jit=False), normal(2, 3)
    np.testing.assert_array_equal(loaded.run({"c": np.array(False), "x": x})["y"], -x)
    with pytest.raises(ingot.InputError, match=r"branch that is taken.*MatMul.*3 columns"):
        loaded.run({"c": np.array(True), "x": x})


def test_a_check_in_a_branch_says_nothing_of_the_other():
    model = graphs.parse("""(bool c, float[n, 2] x, float[m, 2] y) => (float[] z) {
        z = If (c) <then_branch = a () => (float[] p) { p = Concat <axis = 1> (x, y) },
                    else_branch = b () => (float[] p) { p = Concat <axis = 0> (x, y) }>
    }""")
    feeds = {"c": np.array(False), "x": normal(3, 2), "y": normal(5, 2)}
    loaded = check_all(model, [feeds], jit=False)
    with pytest.raises(ingot.InputError, match=r"Concat.*3 and 5"):
        loaded.run(feeds | {"c": np.array(True)})


def test_branches_that_differ_in_rank_specialise():
    model = graphs.parse(
        """(float[2, n] x) => (float[] y) {
            s = Shape <start = 1> (x)
            c = Equal (s, one)
            y = If (c) <then_branch = a () => (float[] p) { p = Squeeze (x, one) },
                        else_branch = b () => (float[] p) { p = Identity (x) }>
        }""",
        one=np.int64([1]),
    )
    loaded = check_all(model, [{"x": normal(2, n, seed=i)} for i, n in enumerate([1, 4, 1])], jit=False)
    assert loaded.stats["specialisations"] == 2


def test_axes_from_a_branch_specialise_on_the_condition_alone():
    model = graphs.parse("""(bool c, float[2, 3] x) => (float[] y) {
        axes, z = If (c) <
            then_branch = a () => (int64[] p, float[] q) { p = Constant <value_ints = [0]> ()  q = Neg (x) },
            else_branch = b () => (int64[] p, float[] q) { p = Constant <value_ints = [1,2]> ()  q = Abs (x) }
        >
        y = Unsqueeze (z, axes)
    }""")
    feeds = [{"c": np.array(i % 2 == 0), "x": normal(2, 3, seed=i)} for i in range(4)]
    assert check_all(model, feeds, jit=False).stats["specialisations"] == 2


GROWING = """(int64 trips, float limit, float[n, 2] x) => (float[] all, float total, float[] sums) {
    go = Constant <value = bool {1}> ()
    zero = Constant <value = float {0}> ()
    all, total, sums = Loop (trips, go, x, zero) <body = body (int64 i, bool c, float[] rows, float t) =>
            (bool more, float[] longer, float next, float[2] sum) {
        f = Cast <to = 1> (i)
        scaled = Mul (x, f)
        longer = Concat <axis = 0> (rows, scaled)
        sum = ReduceSum <keepdims = 0> (longer, first)
        next = Add (t, f)
        more = Less (next, limit)
    }>
}"""


@every_mode
def test_a_carried_size_changes_and_a_condition_ends_the_loop(options):
    feeds = [
        {"trips": np.array(trips), "limit": np.array(limit, np.float32), "x": normal(n, 2)}
        for trips, limit, n in [(3, 99, 2), (500, 2000, 1), (0, 9, 3), (-4, 9, 3), (1, 0, 5)]
    ]
    loaded = check_all(graphs.parse(GROWING, first=np.int64([0])), feeds, **options)
    assert loaded.stats["specialisations"] == 0


@every_mode
def test_nested_control_reads_names_from_far_outside(options):
    model = graphs.parse(
        """(int64 trips, float[n, 4] x) => (float[] y, float[] all) {
            go = Constant <value = bool {1}> ()
            y, all = Loop (trips, go, x) <body = outer (int64 i, bool c, float[] h) =>
                    (bool d, float[] next, float[] seen) {
                d = Identity (c)
                next = Loop (i, go, h) <body = inner (int64 j, bool e, float[] g) => (bool f, float[] k) {
                    f = Identity (e)
                    odd = Mod (j, two)
                    is_odd = Cast <to = 9> (odd)
                    k = If (is_odd) <then_branch = a () => (float[] p) { m = MatMul (g, w)  p = Tanh (m) },
                                     else_branch = b () => (float[] p) { p = Add (g, x) }>
                }>
                seen = Identity (h)
            }>
        }""",
        w=normal(4, 4),
        two=np.int64(2),
    )
    check_all(model, [{"trips": np.array(t), "x": normal(n, 4)} for t, n in [(5, 3), (2, 8)]], **options)


def test_carried_values_may_swap_and_be_half_precision():
    model = graphs.parse("""(int64 trips, float16[3] a, float16[3] b) => (float16[3] y, float16[3] z) {
        y, z = Loop (trips, , a, b) <body = body (int64 i, bool c, float16[3] p, float16[3] q) =>
                (bool d, float16[3] r, float16[3] s) { d = Identity (c)  r = Identity (q)  s = Add (p, q) }>
    }""")
    feeds = {"trips": np.array(6), "a": np.float16([0, 1, 2]), "b": np.float16([1, 1, 1])}
    result = graphs.load(model, jit=False).run(feeds)
    graphs.assert_same_outputs(result, {"y": np.float16([8, 13, 18]), "z": np.float16([13, 21, 29])})


def test_a_scan_output_keeps_its_shape_and_errors_name_the_iteration():
    model = graphs.parse(
        """(int64 trips, int64[2] counts) => (int64[] y) {
            y = Loop (trips, ) <body = body (int64 i, bool c) => (bool d, int64[] r) {
                d = Identity (c)
                count = Gather (counts, i)
                r = Range (zero, count, one)
            }>
        }""",
        zero=np.int64(0),
        one=np.int64(1),
    )
    loaded = graphs.load(model, jit=False)
    with pytest.raises(ingot.InputError, match=r"Loop.*iteration 1.*\[2\], but had \[3\]"):
        loaded.run({"trips": np.array(2), "counts": np.int64([3, 2])})
    with pytest.raises(ingot.InputError, match=r"iteration 2.*Gather.*index 2"):
        loaded.run({"trips": np.array(3), "counts": np.int64([3, 3])})
    assert loaded.run({"trips": np.array(2), "counts": np.int64([2, 2])})["y"].tolist() == [[0, 1], [0, 1]]
    assert loaded.run({"trips": np.array(0), "counts": np.int64([2, 2])})["y"].shape == (0, 0)


SCAN = """(float[3] start, float[3, {0}] x, float[{0}, 3] y) => (float[3] end, float[] p, float[] q) {{
    end, p, q = Scan (start, x, y) <num_scan_inputs = 2, scan_input_axes = [-1, 0],
            scan_input_directions = [0, 1], scan_output_axes = [1, 0], scan_output_directions = [0, 1],
            body = body (float[3] h, float[3] a, float[3] b) => (float[3] g, float[3] r, float[3] s) {{
        m = Mul (h, a)
        g = Add (m, b)
        r = Identity (g)
        s = Add (a, start)
    }}>
}}"""


@every_mode
def test_scan_axes_and_directions(options):
    feeds = [{"start": normal(3), "x": normal(3, n), "y": normal(n, 3)} for n in (4, 1, 9)]
    check_all(graphs.parse(SCAN.format("n")), feeds, **options)


@pytest.mark.parametrize("length", ["n", 0])
def test_scan_of_nothing(length):
    feeds = {"start": normal(3), "x": normal(3, 0), "y": normal(0, 3)}
    result = graphs.load(graphs.parse(SCAN.format(length)), jit=False).run(feeds)
    graphs.assert_same_outputs(result, {"end": feeds["start"], "p": normal(3, 0), "q": normal(0, 3)})


def test_batched_scan_with_lengths():
    model = graphs.parse(
        """(int64[b] lengths, float[b, 2] start, float[b, n, 2] x, float[2] w) => (float[] end, float[] y) {
            end, y = Scan (lengths, start, x) <num_scan_inputs = 1, directions = [1],
                    body = body (float[2] h, float[2] a) => (float[2] g, float[2] r) {
                m = Mul (h, w)
                g = Add (m, a)
                r = Identity (g)
            }>
        }""",
        opset=8,
    )
    feeds = {"lengths": np.int64([4, 2, 1]), "start": normal(3, 2), "x": normal(3, 4, 2), "w": normal(2)}
    check_all(model, [feeds], jit=False)


def test_a_batched_scan_is_specialised_on_what_its_body_needs():
    text = """(float[2, 3] state, float[2, 4, 3, 3] x, int64[1] axes) => (float[2, 3] y) {
        y = Scan <num_scan_inputs = 1, body = body (s, item) => (next) {
            sum = own.sum (item, axes)  next = Add (s, sum) }> ("", state, x) }
        <domain: "own", opset_import: ["": 13]>
        sum (x, axes) => (y) { y = ReduceSum <keepdims = 0> (x, axes) }"""
    model = graphs.load(graphs.parse(text, opset=8), jit=False)
    state, x = normal(2, 3), normal(2, 4, 3, 3)
    for axis in (0, 1):
        y = model.run({"state": state, "x": x, "axes": np.array([axis])})["y"]
        graphs.assert_close(y, state + x.sum((1, 2 + axis)))
