"""The Chrome-format trace, by its structure and in Perfetto's trace processor."""

import csv
import json
import os
import shutil
import subprocess
import threading

import numpy as np
import pytest

import graphs
import ingot
from graphs import node, normal

ODD_NAMES = ['say "hi"', "back\\slash\\", "line\nbreak\x1b[31m\x7f\x9b", "卷积/层", "%s%n", '"},{"ph":"X']


def export(profile, folder):
    profile.export_trace(folder / "trace.json")
    return json.loads((folder / "trace.json").read_bytes().decode("utf-8"))


def slices(trace):
    return [event for event in trace["traceEvents"] if event["ph"] == "X"]


def track_names(trace):
    return {e["tid"]: e["args"]["name"] for e in trace["traceEvents"] if e["name"] == "thread_name"}


def span(event):
    begin = round(event["ts"] * 1000)
    return begin, begin + round(event["dur"] * 1000)


def holds(outer, inner):
    return span(outer)[0] <= span(inner)[0] and span(inner)[1] <= span(outer)[1]


def assert_well_formed(trace):
    open_ends = {track: [] for track in track_names(trace)}
    for event in slices(trace):
        assert event["pid"] == os.getpid() and event["ts"] >= 0 and event["dur"] >= 0
        (begin, end), ends = span(event), open_ends[event["tid"]]
        while ends and ends[-1] <= begin:
            ends.pop()
        assert not ends or end <= ends[-1], f"{event['name']} overlaps an event of its track"
        ends.append(end)


def overlap(count, role="ordinary"):
    """Events that end in the order that they began, as coroutines' may."""
    events = [ingot.record_event(f"request {i}", role=role) for i in range(count)]
    for event in events:
        event.__enter__()
    for event in events:
        event.__exit__()


@pytest.fixture(scope="module")
def busy_profile():
    """Kernels, tasks, two application threads, overlapping events and odd names."""
    nodes = [node("MatMul", ["x", "w"], ["a"], "/fc/MatMul"), node("Relu", ["a"], ["y"], "/fc/Relu")]
    feeds = {"x": normal(512, 512)}
    model = graphs.load(graphs.build(nodes, feeds, ["y"], {"w": normal(512, 512)}), jit=False, threads=2)

    def load_data():
        with ingot.record_event("decode", type="data-loader"):
            pass

    with ingot.profile(level=ingot.TASK_LEVEL) as profile:
        # A worker that is not scheduled in time leaves its tasks to the caller, so there are many chances.
        for _ in range(40):
            model.run(feeds)
        thread = threading.Thread(target=load_data)
        thread.start()
        thread.join()
        overlap(3)
        overlap(2, "special")
        for name in ODD_NAMES:
            with ingot.record_event(name):
                pass
    return profile


def test_structure(busy_profile, tmp_path):
    trace = export(busy_profile, tmp_path)
    assert_well_formed(trace)
    events = slices(trace)
    assert len(events) == busy_profile.event_count and trace["otherData"]["dropped_events"] == 0
    runs = [event for event in events if event["name"] == "run"]
    kernels = [event for event in events if event["cat"] == "kernel"]
    assert len(runs) == len(kernels) == 40 and all(map(holds, runs, kernels))
    assert {event["tid"] for event in runs + kernels} == {threading.get_native_id()}
    arguments = kernels[0]["args"]
    assert (arguments["kernel_id"], arguments["nodes"]) == (0, ["/fc/MatMul", "/fc/Relu"])
    assert (arguments["op_types"], arguments["threads"]) == (["MatMul", "Relu"], 2)
    (decode,) = (event for event in events if event["cat"] == "data-loader")
    assert decode["tid"] != threading.get_native_id()


def test_tasks_are_on_the_workers_tracks(busy_profile, tmp_path):
    trace = export(busy_profile, tmp_path)
    kernels = [event for event in slices(trace) if event["cat"] == "kernel"]
    tasks = [event for event in slices(trace) if event["name"] == "task"]
    assert "ingot worker" in {track_names(trace)[task["tid"]] for task in tasks}
    assert all(any(holds(kernel, task) for kernel in kernels) for task in tasks)


def test_many_overlapping_events_reuse_tracks(tmp_path):
    with ingot.profile() as profile:
        for _ in range(5):
            overlap(200)
    trace = export(profile, tmp_path)
    assert_well_formed(trace)
    assert len(slices(trace)) == 1000 and len(track_names(trace)) == 200


def test_odd_names_stay_text(tmp_path):
    names = [*ODD_NAMES, "broken-XX"]
    nodes = [node("Sin", [f"t{i}"], [f"t{i + 1}"], name) for i, name in enumerate(names)]
    source = graphs.build(nodes, {"t0": (np.float32, [4])}, [f"t{len(names)}"]).SerializeToString()
    model = ingot.load(source.replace(b"-XX", b"-\xff\xc3"), jit=False, optimize=False)
    with ingot.profile() as profile, ingot.record_event("nul\0 lone\udc80"):
        model.run({"t0": normal(4)})
    expected = [*ODD_NAMES, r"broken-\xff\xc3"]
    outer, _, *kernels = slices(export(profile, tmp_path))
    assert outer["name"] == "nul\\x00 lone\\udc80"
    assert [(event["name"], event["args"]["nodes"]) for event in kernels] == [(n, [n]) for n in expected]
    assert sorted(row["name"] for row in profile.tables(ceilings=False)["kernels"]) == sorted(expected)
    text = profile.summary(ceilings=False)
    assert "line\\x0abreak\\x1b[31m\\x7f\\x9b" in text and "卷积/层" in text and "%s%n" in text
    assert text.replace("\n", "").isprintable()


def test_perfetto_reads_every_event(busy_profile, tmp_path):
    shell = os.environ.get("INGOT_TRACE_PROCESSOR") or shutil.which("trace_processor_shell")
    if not shell:
        pytest.skip("Perfetto's trace_processor_shell is not on PATH, and INGOT_TRACE_PROCESSOR is not set")
    busy_profile.export_trace(tmp_path / "trace.json")
    (tmp_path / "query.sql").write_text(
        """select
        (select count(*) from slice) as slices,
        (select count(*) from stats where severity in ('error', 'data_loss') and value > 0) as faults,
        (select count(*) from slice kernel join slice run on kernel.parent_id = run.id
         where run.name = 'run' and extract_arg(kernel.arg_set_id, 'args.nodes[1]') = '/fc/Relu') as kernels,
        (select count(*) from slice where name = '卷积/层') as chinese""",
        encoding="utf-8",
    )
    command = [shell, "-q", tmp_path / "query.sql", tmp_path / "trace.json"]
    output = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    (row,) = csv.DictReader(output.strip().splitlines())
    counts = {key: int(value) for key, value in row.items()}
    assert counts == {"slices": busy_profile.event_count, "faults": 0, "kernels": 40, "chinese": 1}
