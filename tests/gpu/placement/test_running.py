"""The executor on a GPU: control flow, sizes that depend on data, faults, variants and threads."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import graphs
import ingot
import placed
from graphs import normal
from placed import crossings, devices_of, named

SUM = named("(float[n] x, float[n] z) => (y) { y = Add (x, z) }")


def test_a_counted_loop_keeps_its_tensors_on_the_device(gpu, explain):
    model = named(
        """(float[n, 4] x, float[n, 4] step, int64 most) => (last, count, all) {
            last, count, all = Loop (, yes, x, zero) <body = b (int64 i, bool c, float[] h, int64 k) =>
                (more, g, next, g) { g = Add (h, step)  next = Add (k, one)  more = Less (next, most) }> }""",
        yes=np.array(True),
        zero=np.int64(0),
        one=np.int64(1),
    )
    plan = explain(model, gpu)
    assert devices_of(plan, "last/g") == {gpu}
    assert devices_of(plan, "last/more") == devices_of(plan, "last/next") == {"cpu"}
    assert sorted(name for name, _, _ in crossings(plan)) == ["all", "last", "step", "x"]
    assert not any("within" in transfer for transfer in plan["transfers"])
    runs = ({"x": normal(n, 4), "step": normal(n, 4, seed=1), "most": np.int64(n * 7)} for n in (1, 5, 2))
    placed.check(model, gpu, *runs)


def test_a_loop_that_grows_until_its_data_says_stop(gpu, explain):
    model = named(
        """(float[n] x) => (y) { y = Loop (, yes, x) <body = b (int64 i, bool c, float[] h) => (more, g) {
            g = Concat <axis=0> (h, x)  sum = ReduceSum <keepdims=0> (g)  more = Less (sum, limit) }> }""",
        yes=np.array(True),
        limit=np.float32(100),
    )
    plan = explain(model, gpu)
    assert gpu in devices_of(plan, "y/sum") and devices_of(plan, "y/more") == {"cpu"}
    assert [transfer["bytes"] for transfer in plan["transfers"] if "within" in transfer] == [4]
    placed.check(model, gpu, {"x": np.ones(3, np.float32)}, {"x": np.ones(70, np.float32)})


def test_branches_may_end_on_different_sides(gpu, explain):
    model = named(
        """(float[n] x, bool c) => (y) { y = If (c) <then_branch = a () => (p) { p = Concat <axis=0> (x, x) },
            else_branch = b () => (q) { q = CumSum (x, axis) }> }""",
        axis=np.int64(0),
    )
    plan = explain(model, gpu)
    assert (devices_of(plan, "y/p"), devices_of(plan, "y/q")) == ({gpu}, {"cpu"})
    placed.check(model, gpu, *({"x": normal(5), "c": np.array(c)} for c in (True, False, True)))
    assert explain(model, gpu, "--pin", "y=cpu")["transfers"] == []


def test_sizes_that_depend_on_data(gpu):
    model = named(
        "(float[n] x) => (y) { keep = Greater (x, zero)  kept = Compress (x, keep)  y = Sqrt (kept) }",
        zero=np.float32(0),
    )
    placed.check(model, gpu, {"x": normal(9)}, {"x": -np.ones(4, np.float32)}, {"x": normal(3000)})


def test_an_index_fault_names_its_node_and_the_next_run_is_sound(gpu):
    model = named("(int64[n] i) => (y) { looked = Gather (table, i)  y = Neg (looked) }", table=normal(10, 4))
    loaded = graphs.load(model, device=gpu)
    for on_device in (False, True):
        with pytest.raises(ingot.InputError, match=r"node 'looked' \(Gather\): index 12 is out of range"):
            loaded.run({"i": np.array([1, 12])}, on_device=on_device)
        np.testing.assert_array_equal(loaded.run({"i": np.array([-1])})["y"], -normal(10, 4)[-1:])


def test_variants_are_compiled_for_the_device(gpu):
    model = named("(float[2, 3] x, int64[1] axes) => (y) { y = ReduceMax (x, axes) }")
    loaded = placed.check(model, gpu, *({"x": normal(2, 3), "axes": np.array([axis])} for axis in (0, 1, 0)))
    assert (loaded.stats["backend"], loaded.stats["specialisations"]) == ("opencl", 2)
    feeds = {"x": ingot.to_device(normal(2, 3), gpu), "axes": ingot.to_device(np.array([1]), gpu)}
    np.testing.assert_array_equal(loaded.run(feeds)["y"], normal(2, 3).max(1, keepdims=True))


def test_threads_share_a_model(gpu):
    loaded = graphs.load(SUM, device=gpu)

    def work(seed):
        for size in range(1, 2000, 97):
            x, z = normal(size, seed=seed), normal(size, seed=seed + 9)
            np.testing.assert_array_equal(loaded.run({"x": x, "z": z})["y"], x + z)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_tensors_larger_than_the_staging_memory(gpu):
    x = np.arange(9_000_001, dtype=np.float32)
    np.testing.assert_array_equal(graphs.load(SUM, device=gpu).run({"x": x, "z": x})["y"], 2 * x)


def test_every_command_takes_a_device(gpu, cli, tmp_path):
    path = graphs.save(SUM, tmp_path)
    assert (
        json.loads(cli("bench", path, "--device", gpu, "--runs", 2, "--json").stdout)["backend"] == "opencl"
    )
    assert json.loads(cli("check", path, "--device", gpu, "--json").stdout)["passed"]
    assert f"on {gpu}" in cli("profile", path, "--device", gpu, "--runs", 2).stdout
    assert f"on {gpu}" in cli("graph", path, "--device", gpu, "--profile").stdout
    assert json.loads(cli("explain", path, "--device", gpu, "--source", "--json").stdout)["kernels"][0][
        "source"
    ]
    for command in ("run", "bench", "check", "profile", "graph", "explain"):
        assert "opencl:15" in cli(command, path, "--device", "opencl:15", status=1).stderr


def timeline_of(loaded, feeds, path):
    loaded.run(feeds)
    with ingot.profile() as profile:
        loaded.run(feeds)
    profile.export_trace(path)
    events = json.loads(path.read_text())["traceEvents"]
    tracks = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    return events, tracks


def test_the_profile_has_device_tracks_linked_to_their_launches(two_gpus, tmp_path):
    feeds = {"x": normal(5001), "z": normal(5001)}
    events, tracks = timeline_of(graphs.load(SUM, device=two_gpus), feeds, tmp_path / "trace.json")
    slices = [event for event in events if event["ph"] == "X"]
    (run,) = [event for event in slices if event["name"] == "run"]
    for device, rows in (("opencl:0", 2501), ("opencl:1", 2500)):
        (kernel,) = [event for event in slices if tracks[event["tid"]] == f"{device} kernels"]
        copies = [event for event in slices if tracks[event["tid"]] == f"{device} copies"]
        assert (kernel["cat"], kernel["args"]["nodes"], kernel["args"]["device"]) == ("kernel", ["y"], device)
        assert [copy["name"] for copy in copies] == ["upload x", "upload z", "download y"]
        assert {copy["args"]["bytes"] for copy in copies} == {4 * rows}
        assert run["ts"] <= copies[1]["ts"] <= kernel["ts"] < copies[2]["ts"] <= run["ts"] + run["dur"]
        assert kernel["dur"] > 0

    starting = {(event["tid"], event["ts"]): event for event in slices}
    origins = {event["id"]: starting[event["tid"], event["ts"]] for event in events if event["ph"] == "s"}
    arrivals = {event["id"]: starting[event["tid"], event["ts"]] for event in events if event["ph"] == "f"}
    assert len(origins) == len(arrivals) == 8
    for flow, origin in origins.items():
        assert origin["cat"] == "launch" and "device" in arrivals[flow]["args"]
        assert origin["ts"] <= arrivals[flow]["ts"]


def test_an_integer_division_by_zero_names_its_node(gpu):
    model = graphs.load(placed.named("(int32[n] x, int32[n] d) => (y) { y = Div (x, d) }"), device=gpu)
    x, divisors = np.full(5000, 7, np.int32), np.full(5000, 2, np.int32)
    divisors[-1] = 0
    with pytest.raises(ingot.Error, match=r"node 'y'.*integer division by zero"):
        model.run({"x": x, "d": divisors})
    assert (model.run({"x": x[:-1], "d": divisors[:-1]})["y"] == 3).all()
