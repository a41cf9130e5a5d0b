"""Where nodes run, what crosses, and how that is reported."""

import re

import numpy as np
import pytest

import graphs
import ingot
import placed
from drawings import Drawing, needs_dot
from graphs import normal
from placed import crossings, devices_of, named

LAYERS = named(
    "(float[n, 8] x) => (y) { a = MatMul (x, v)  b = Relu (a)  c = MatMul (b, w)  y = Relu (c) }",
    v=normal(8, 16),
    w=normal(16, 4),
)
SUMMED = named(
    "(float[n, 8] x) => (y) { a = Exp (x)  b = CumSum (a, axis)  y = Add (b, x) }", axis=np.int64(1)
)


def test_only_inputs_and_outputs_cross(gpu, explain):
    plan = explain(LAYERS, "opencl")
    assert crossings(plan) == [("x", "cpu", gpu), ("y", gpu, "cpu")]
    assert [kernel["id"] for kernel in plan["kernels"]] == [0, 1]
    for kernel in plan["kernels"]:
        assert {item["device"] for item in [kernel, *kernel["inputs"], *kernel["outputs"]]} == {gpu}
    stats = placed.check(LAYERS, "opencl", *({"x": normal(n, 8)} for n in (3, 0, 70, 3))).stats
    assert (stats["backend"], stats["device"], stats["transfers"]) == ("opencl", gpu, 2)
    assert stats["host_fallbacks"] == [] and stats["workspace_bytes"] > 0


def test_a_model_on_the_cpu_has_no_transfers(explain):
    plan = explain(SUMMED, "cpu", "--pin", "b=cpu")
    assert plan["transfers"] == plan["host_fallbacks"] == []


def test_a_tensor_crosses_once_however_many_read_it(gpu, explain):
    model = named(
        """(float[n, 8] x) => (p, q, a) { t = Transpose (x)  m = MatMul (x, t)  a = Mul (m, m)
            p = CumSum (a, zero)  q = CumSum (a, one) }""",
        zero=np.int64(0),
        one=np.int64(1),
    )
    assert crossings(explain(model, gpu)) == [("x", "cpu", gpu), ("a", gpu, "cpu")]


def test_an_op_with_no_kernel_runs_on_the_host_and_is_reported(gpu, explain, cli, tmp_path):
    plan = explain(SUMMED, gpu)
    assert [devices_of(plan, node) for node in "aby"] == [{gpu}, {"cpu"}, {gpu}]
    assert crossings(plan) == [("x", "cpu", gpu), ("a", gpu, "cpu"), ("b", "cpu", gpu), ("y", gpu, "cpu")]
    fallback = {"node": "b", "op": "CumSum", "reason": "there is no GPU kernel for cumulative"}
    stats = placed.check(SUMMED, gpu, {"x": normal(5, 8)}).stats
    assert plan["host_fallbacks"] == stats["host_fallbacks"] == [fallback]
    path = graphs.save(SUMMED, tmp_path)
    assert "1 node runs on the host, such as 'b' (CumSum)" in cli("run", path, "--device", gpu).stderr
    text = cli("explain", path, "--device", gpu).stdout
    assert f"{gpu} -> cpu  a" in text and "runs on   cpu: there is no GPU kernel" in text


def test_a_tensor_is_written_before_it_crosses(gpu):
    """Without the transfer, `a` would be stored on the way by the kernel that makes `y`."""
    model = named(
        "(float[n, 8] x) => (y) { a = Exp (x)  b = CumSum (a, axis)  y = Add (b, a) }", axis=np.int64(1)
    )
    placed.check(model, gpu, {"x": normal(5, 8)})


def test_views_between_host_ops_do_not_travel(gpu, explain):
    model = named(
        "(float[n, 8] x) => (v, i) { a = Exp (x)  b = CumSum (a, axis)  v, i = TopK <axis=0> (b, k) }",
        axis=np.int64(1),
        k=np.array([1]),
    )
    assert crossings(explain(model, gpu)) == [("x", "cpu", gpu), ("a", gpu, "cpu")]


def test_shape_arithmetic_stays_on_the_host(gpu, explain):
    model = named(
        """(float[n, m] x, int64[2] wanted) => (y, s) { s = Shape (x)  twice = Add (wanted, wanted)
            e = Expand (x, twice)  y = Neg (e) }"""
    )
    plan = explain(model, gpu)
    assert devices_of(plan, "s") == devices_of(plan, "twice") == {"cpu"}
    assert crossings(plan) == [("x", "cpu", gpu), ("y", gpu, "cpu")]
    assert plan["host_fallbacks"] == []
    placed.check(model, gpu, {"x": normal(1, 4), "wanted": np.array([3, 2])})


def test_strings_and_sequences_stay_on_the_host(gpu, explain):
    model = named(
        """(string[n] s, seq(float[2]) items, float[2] x) => (t, more) { t = Concat <axis=0> (s, s)
            y = Neg (x)  more = SequenceInsert (items, y) }"""
    )
    assert crossings(explain(model, gpu)) == [("x", "cpu", gpu), ("y", gpu, "cpu")]
    feeds = {"s": np.array(["a", "b"], object), "items": [normal(2)], "x": normal(2, seed=1)}
    result = graphs.load(model, device=gpu, jit=False).run(feeds)
    assert list(result["t"]) == ["a", "b", "a", "b"]
    np.testing.assert_array_equal(result["more"], [normal(2), -feeds["x"]])


def test_a_pin_moves_a_node_and_fusion_stops_there(gpu, explain):
    plan = explain(LAYERS, gpu, "--pin", "c=cpu")
    assert [kernel["nodes"] for kernel in plan["kernels"]] == [["a", "b"], ["c"], ["y"]]
    assert [kernel["device"] for kernel in plan["kernels"]] == [gpu, "cpu", gpu]
    assert [name for name, _, _ in crossings(plan)] == ["x", "b", "c", "y"]
    assert plan["host_fallbacks"] == []
    placed.check(LAYERS, gpu, {"x": normal(3, 8)}, pin={"c": "cpu", "y": "cpu"})


def test_a_pin_can_name_a_gpu(two_gpus, explain):
    plan = explain(LAYERS, "opencl:0", "--pin", "c=opencl:1", "--pin", "y=opencl:1")
    assert crossings(plan)[1:3] == [("b", "opencl:0", "cpu"), ("b", "cpu", "opencl:1")]
    placed.check(LAYERS, "opencl:0", {"x": normal(3, 8)}, pin={"c": "opencl:1", "y": "opencl:1"})
    alone = placed.check(LAYERS, "cpu", {"x": normal(3, 8)}, pin={"a": "opencl", "b": "opencl"})
    assert (alone.stats["backend"], alone.stats["transfers"]) == ("opencl", 2)


def test_a_pin_parts_products_that_would_be_merged(gpu, explain):
    model = named(
        """(float[n, 8] x) => (y) { q = MatMul (x, v)  k = MatMul (x, w)  r = Transpose (q)
            s = Reshape (k, shape)  y = MatMul (s, r) }""",
        v=normal(8, 64),
        w=normal(8, 64, seed=1),
        shape=np.array([1, -1, 64]),
    )
    assert any({"q", "k"} <= set(kernel["nodes"]) for kernel in explain(model, gpu)["kernels"])
    plan = explain(model, gpu, "--pin", "k=cpu")
    assert (devices_of(plan, "q"), devices_of(plan, "k")) == ({gpu}, {"cpu"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "opencl:15"}, "opencl:15"),
        ({"device": "tpu"}, "tpu"),
        ({"pin": {"b": "opencl:15"}}, "opencl:15"),
        ({"device": "opencl", "pin": {"absent": "cpu"}}, "no node named 'absent'"),
        ({"pin": {"b": "opencl"}}, r"'b' \(CumSum\) is pinned to opencl:0, but there is no GPU kernel"),
    ],
)
def test_what_cannot_be_had_is_refused(gpu, options, message):
    with pytest.raises(ingot.Error, match=message):
        graphs.load(SUMMED, **options)


def test_running_out_of_device_memory_is_an_error_and_the_model_goes_on(gpu):
    model = named("(float[n, 1] x) => (y) { t = Transpose (x)  m = MatMul (x, t)  y = MatMul (m, x) }")
    loaded = graphs.load(model, device=gpu)
    with pytest.raises(ingot.OutOfMemoryError, match=gpu):
        loaded.run({"x": np.zeros((1 << 20, 1), np.float32)})
    assert loaded.run({"x": np.ones((2, 1), np.float32)})["y"].tolist() == [[2], [2]]


def test_chains_and_gates_are_for_the_cpu(gpu, explain):
    model = named(
        """(float[n, 8] q, float[8, n] k, float[n, 8] v) => (y) {
            s = MatMul (q, k)  p = Softmax (s)  y = MatMul (p, v) }"""
    )
    assert [kernel["kind"] for kernel in explain(model, "cpu")["kernels"]] == ["chain"]
    assert [kernel["kind"] for kernel in explain(model, gpu)["kernels"]] == ["matmul", "row", "matmul"]


def test_cache_hints_are_sized_by_the_device(gpu, explain):
    model = named("(float[n] x) => (y) { y = Neg (x) }")
    (kernel,) = explain(model, gpu)["kernels"]
    cache = round(float(re.search(r"the ([\d.]+) MiB cache", kernel["outputs"][0]["reason"])[1]) * 2**20)
    for elements, policy in ((cache // 4, "keep"), (cache, "stream")):
        (kernel,) = explain(model, gpu, "--dim", f"n={elements}")["kernels"]
        assert kernel["outputs"][0]["cache"] == policy


@needs_dot
@pytest.mark.parametrize("stage", [(), ("--after", "place")])
def test_the_drawing_shows_placements_and_transfers(gpu, cli, tmp_path, stage):
    drawing = Drawing(cli("graph", graphs.save(SUMMED, tmp_path), "--device", gpu, *stage).stdout)
    assert drawing.headings("transfer") == [f"transfer cpu -> {gpu}"] * 2 + [f"transfer {gpu} -> cpu"] * 2
    assert all(drawing.leaving(transfer) for transfer in drawing.all("transfer"))
    places = [heading.split(" on ")[1] for heading in drawing.headings("operator" if stage else "kernel")]
    assert sorted(places) == ["cpu", gpu, gpu]
    assert not drawing.all("weight")
