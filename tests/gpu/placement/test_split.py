"""Several devices share a batch, or the model is refused."""

import numpy as np
import pytest

import graphs
import ingot
import placed
from graphs import normal
from placed import named

LAYER = "{ m = MatMul (x, w)  y = Relu (m) }"
NUMBERS = {"zero": np.int64(0), "one": np.int64(1), "first": np.array([0]), "second": np.array([1])}


def sharing(plan):
    operands = (item for kernel in plan["kernels"] for item in kernel["inputs"] + kernel["outputs"])
    return {item["name"]: item.get("split_axis", item["sharing"]) for item in operands}


def test_weights_are_copied_and_any_batch_is_split(two_gpus, explain):
    model = named(f"(float[n, 8] x) => (y) {LAYER}", w=normal(8, 4))
    plan = explain(model, two_gpus)
    assert (plan["batch"], sharing(plan)) == ("n", {"x": 0, "w": "copied", "y": 0})
    assert placed.crossings(plan) == [("x", "cpu", two_gpus), ("y", two_gpus, "cpu")]
    loaded = placed.check(model, two_gpus, *({"x": normal(n, 8)} for n in (4, 5, 1, 0, 2, 301)))

    out = np.empty((5, 4), np.float32)
    with ingot.profile() as profile:
        loaded.run({"x": normal(5, 8)}, out={"y": out})
    graphs.assert_close(out, np.maximum(normal(5, 8) @ normal(8, 4), 0))
    assert [(row["calls"], row["device"]) for row in profile.tables()["kernels"]] == [(2, "several GPUs")]
    with pytest.raises(ingot.InputError, match=r"expected room for float32 \[7, 4\]"):
        loaded.run({"x": normal(7, 8)}, out={"y": out})


@pytest.mark.parametrize(("size", "dims"), [("5", {}), ("n", {"n": 5})])
def test_a_fixed_batch_is_split_too(two_gpus, size, dims):
    model = named(f"(float[{size}, 8] x) => (y) {LAYER}", w=normal(8, 4))
    loaded = placed.check(model, two_gpus, {"x": normal(5, 8)}, dims=dims)
    with pytest.raises(ingot.InputError, match=r"expected shape \[5, 8\]"):
        loaded.run({"x": normal(4, 8)})


def test_the_batch_is_followed_through_views_host_ops_and_loops(two_gpus, explain):
    model = named(
        """(float[s, batch, 4] x, float[4] shift) => (flat, doubled, all, copied) {
            flat = Reshape (x, rows)  summed = CumSum (x, zero)  t = Transpose <perm=[1, 0, 2]> (summed)
            doubled = Concat <axis=0> (t, t)  copied = Neg (shift)
            last, all = Loop (three, , t) <body = b (int64 i, bool c, float[] h) => (c, g, g) {
                g = Add (h, shift) }> }""",
        rows=np.array([-1, 2]),
        three=np.int64(3),
        **NUMBERS,
    )
    found = sharing(explain(model, two_gpus))
    assert [found[name] for name in ("x", "doubled", "all", "copied")] == [1, 0, 1, "copied"]
    placed.check(model, two_gpus, *({"x": normal(3, n, 4), "shift": normal(4)} for n in (5, 2)))


def test_batches_with_different_names_that_broadcast(two_gpus):
    model = named("(float[a, 4] x, float[b, 4] z) => (y) { y = Add (x, z) }")
    runs = ({"x": normal(a, 4), "z": normal(b, 4, seed=1)} for a, b in ((3, 3), (3, 1), (1, 3)))
    loaded = placed.check(model, two_gpus, *runs)
    with pytest.raises(ingot.InputError, match="3 and 2 do not broadcast"):
        loaded.run({"x": normal(3, 4), "z": normal(2, 4)})


ROW_NUMBERS = "size = Shape (x)  n = Gather (size, zero)  r = Range (zero, n, one)"


def test_a_row_may_look_itself_up(two_gpus):
    model = named(
        f"""(float[batch, 6] x, int64[batch, 1] at) => (y, z) {{ {ROW_NUMBERS}  column = Unsqueeze (r, second)
            pairs = Concat <axis=1> (column, at)  y = GatherND (x, pairs)
            flat = Reshape (x, any)  starts = Mul (r, six)  places = Add (starts, one)
            z = Gather (flat, places) }}""",
        any=np.array([-1]),
        six=np.int64(6),
        **NUMBERS,
    )
    loaded = placed.check(model, two_gpus, {"x": normal(5, 6), "at": np.array([[0], [5], [2], [-1], [3]])})
    with pytest.raises(ingot.InputError, match=r"node 'y'.*index 9.*rows 2 to 2 of the batch"):
        loaded.run({"x": normal(3, 6), "at": np.array([[0], [5], [9]])})


MIXERS = {
    "mean": "bad = ReduceMean (x, first)  y = Sub (x, bad)",
    "softmax": "bad = Softmax <axis=0> (x)  y = Neg (bad)",
    "gram": "t = Transpose (x)  bad = MatMul (t, x)  y = Neg (bad)",
    "pairs": "t = Transpose (x)  bad = MatMul (x, t)  y = Neg (bad)",
    "one row": "bad = Slice (x, first, second, first)  y = Neg (bad)",
    "reversed": "bad = Slice (x, back, far, first, back)  y = Neg (bad)",
    "scan": "bad = CumSum (x, zero)  y = Neg (bad)",
    "regrouped": "bad = Reshape (x, columns)  y = Neg (bad)",
    "any row": "i = Cast <to=7> (x)  bad = GatherElements <axis=0> (x, i)  y = Neg (bad)",
    "next row": f"{ROW_NUMBERS}  i = Sub (r, one)  bad = Gather (x, i)  y = Neg (bad)",
    "row numbers": "size = Shape (x)  n = Gather (size, zero)  bad = Range (zero, n, one)  y = Neg (bad)",
    "fixed rows": "bad = Add (x, three_rows)  y = Neg (bad)",
    "interleaved": """t = Transpose (x)  a = Reshape (t, back)  b = Reshape (x, back)  bad = Add (a, b)
        y = Neg (bad)""",
    "in a branch": """y = If (c) <then_branch = a () => (p) { p = Neg (x) },
        else_branch = b () => (bad) { bad = CumSum (x, zero) }>""",
}


@pytest.mark.parametrize("name", MIXERS)
def test_a_node_that_mixes_rows_is_named(two_gpus, name):
    model = named(
        f"(float[batch, 4] x, bool c) => (y) {{ {MIXERS[name]} }}",
        back=np.array([-1]),
        far=np.array([-(1 << 62)]),
        columns=np.array([4, -1]),
        three_rows=normal(3, 4),
        **NUMBERS,
    )
    with pytest.raises(ingot.UnsupportedError, match=r"node '(y/)?bad' \(\w+\) .*mix.* rows of the batch"):
        graphs.load(model, device=two_gpus)


def test_noise_that_rows_share_needs_a_seed(two_gpus):
    text = "(float[n, 3] x) => (y) {{ noise = RandomUniform <shape=[3]{}> ()  y = Add (x, noise) }}"
    placed.check(named(text.format(", seed=1.0")), two_gpus, {"x": normal(4, 3)})
    with pytest.raises(ingot.UnsupportedError, match=r"node 'noise'.*has no seed"):
        graphs.load(named(text.format("")), device=two_gpus)


@pytest.mark.parametrize(
    ("port", "message"), [("float x", "no input has a batch"), ("float[1] x", "batch of 1")]
)
def test_a_model_with_no_batch_is_refused(two_gpus, port, message):
    with pytest.raises(ingot.UnsupportedError, match=message):
        graphs.load(named(f"({port}) => (y) {{ y = Neg (x) }}"), device=two_gpus)
