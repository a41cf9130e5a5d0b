"""ingot.profile(), record_event and the compile times in Model.stats."""

import json
import resource
import time

import numpy as np
import pytest

import graphs
import ingot

FEEDS = {"x": graphs.normal(4, 8)}


def source():
    """Three softmaxes between products: the first two share a generated function."""
    return graphs.parse(
        """(float[4, 8] x) => (float[4, 8] y) {
            a = Softmax (x)  b = MatMul (a, w)  c = Softmax (b)  d = MatMul (c, w)  y = LogSoftmax (d)
        }""",
        w=graphs.normal(8, 8),
    )


@pytest.fixture(scope="module")
def model():
    return graphs.load(source(), jit=False)


def calls(profile):
    return {row["name"]: row["calls"] for row in profile.tables(ceilings=False)["events"]}


@pytest.mark.parametrize(
    ("level", "kept"),
    [(0, set()), (1, {"run"}), (ingot.DEFAULT_LEVEL, {"run", "mine"}), (9, {"run", "mine", "detail"})],
)
def test_levels(model, level, kept):
    with (
        ingot.profile(level=level) as profile,
        ingot.record_event("mine"),
        ingot.record_event("detail", level=9),
    ):
        model.run(FEEDS)
    assert set(calls(profile)) == kept
    assert ("By kernel" in profile.summary(ceilings=False)) == (level >= 1)


def test_a_schedule_hands_over_each_cycle():
    cycles, completed = [], []
    with ingot.profile(skip=2, warm_up=1, record=2, repeat=2, on_cycle=cycles.append) as profiler:
        for number in range(16):
            with ingot.record_event(f"request {number}"):
                pass
            completed.append(profiler.step())
    assert [number for number, done in enumerate(completed) if done] == [4, 9]
    assert [calls(cycle) for cycle in cycles] == [
        {"step": 2, "request 3": 1, "request 4": 1},
        {"step": 2, "request 8": 1, "request 9": 1},
    ]
    assert cycles[0].tables()["steps"] == 2 and profiler.event_count == 0


def test_dropped_events_are_reported(tmp_path):
    with ingot.profile(buffer_bytes=4096) as profile:
        for _ in range(500):
            with ingot.record_event("tick"):
                pass
    assert profile.dropped > 0 and profile.dropped + profile.event_count == 500
    assert f"{profile.dropped} dropped" in profile.summary()
    assert profile.tables()["dropped_events"] == profile.dropped
    profile.export_trace(tmp_path / "trace.json")
    assert json.loads((tmp_path / "trace.json").read_text())["otherData"]["dropped_events"] == profile.dropped


def test_an_exception_ends_the_event_and_the_profiler():
    with pytest.raises(KeyError), ingot.profile() as profile, ingot.record_event("failed"):
        raise KeyError
    assert calls(profile) == {"failed": 1}


def test_a_forgotten_profiler_makes_way():
    ingot.profile().start()
    with ingot.profile() as profile:
        pass
    assert profile.event_count == 0


def test_misuse(tmp_path):
    with ingot.profile() as profile:
        with pytest.raises(ingot.ArgumentError, match="already running"):
            ingot.profile().start()
        with pytest.raises(ingot.ArgumentError, match="after the `with` block"):
            profile.summary()
    for message, call in [
        ("not running", profile.step),
        ("`rows` is -1", lambda: profile.summary(rows=-1)),
        ("level is 256", ingot.profile(256).start),
        ("records no step", ingot.profile(skip=1).start),
        ("buffer_bytes is -1", ingot.profile(buffer_bytes=-1).start),
        ("needs a schedule", lambda: ingot.profile(on_cycle=print)),
        ("no event type 'gpu'.*data-loader", lambda: ingot.record_event("x", type="gpu")),
        ("no event role 'outer'", lambda: ingot.record_event("x", role="outer")),
        ("level is -1", ingot.record_event("x", level=-1).__enter__),
    ]:
        with pytest.raises(ingot.ArgumentError, match=message):
            call()
    with pytest.raises(ingot.FileError, match="missing"):
        profile.export_trace(tmp_path / "missing" / "trace.json")


def test_compile_times_are_the_profilers_events():
    data = source().SerializeToString()
    with ingot.profile() as profile:
        begin = time.perf_counter()
        stats = ingot.load(data, jit=False).stats
        wall = time.perf_counter() - begin
    events = {row["name"]: row for row in profile.tables()["events"]}
    events["other"] = events.pop("load")
    stages = {row["name"]: row for row in stats["compile_stages"]}
    assert set(stages) == set(events) >= {"read", "lower", "fuse", "plan", "pack weights", "free graph"}
    for name, stage in stages.items():
        assert stage["calls"] == events[name]["calls"]
        assert stage["seconds"] == stats["compile_seconds"][name]
        assert stage["seconds"] == pytest.approx(events[name]["self_seconds"], rel=0.02, abs=1e-6)
    total = stats["compile_total_seconds"]
    assert total == pytest.approx(sum(stats["compile_seconds"].values())) and total < wall
    assert total == pytest.approx(events["other"]["total_seconds"], rel=0.02)
    assert stages["lower"]["nodes_before"] == 5
    assert stages["lower"]["nodes_after"] == stages["dead-code"]["nodes_before"]
    assert stages["read"]["nodes_before"] is None


def test_generated_reused_and_cached(monkeypatch, tmp_path):
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path))
    cold, warm = graphs.load(source()).stats, graphs.load(source()).stats
    keys = ["kernels_generated", "kernels_reused", "kernels_compiled", "cache_hits", "compiler_runs"]
    assert [cold[key] for key in keys] == [2, 1, 2, 0, 1]
    assert [warm[key] for key in keys] == [2, 1, 0, 2, 0]
    assert warm["slowest_to_compile"] == [] and "C compiler" not in warm["compile_seconds"]
    first, second = cold["slowest_to_compile"]
    assert sorted([first["ids"], second["ids"]]) == [[0, 2], [4]]
    assert first["estimated_seconds"] >= second["estimated_seconds"]
    assert first["estimated_seconds"] + second["estimated_seconds"] == pytest.approx(first["batch_seconds"])


def test_a_specialisation_adds_to_the_times():
    model = graphs.load(
        graphs.parse("(float[4, 8] x, int64[1] axes) => (float[] y) { y = Unsqueeze (x, axes) }"), jit=False
    )
    before = model.stats
    model.run(FEEDS | {"axes": np.array([1])})
    assert "plan" not in before["compile_seconds"] and "plan" in model.stats["compile_seconds"]
    assert model.stats["compile_total_seconds"] > before["compile_total_seconds"]


def test_a_full_disk_leaves_the_old_trace_and_no_litter(tmp_path):
    with ingot.profile() as profile, ingot.record_event("work"):
        pass
    (tmp_path / "trace.json").write_text("good")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (16, limits[1]))
    try:
        with pytest.raises(ingot.FileError, match="File too large"):
            profile.export_trace(tmp_path / "trace.json")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"trace.json": "good"}
