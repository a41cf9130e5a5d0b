"""The race: its processes, its order, its refusal of wrong answers, and its arithmetic."""

import json
import math
import os
import signal
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from ingot_bench import BenchError, report
from ingot_bench.__main__ import main
from ingot_bench.accuracy import relative_error
from ingot_bench.engines import Job
from ingot_bench.race import Entry, race, reference_outputs
from ingot_bench.worker import Worker

pytest.importorskip("onnxruntime")


@pytest.fixture
def job(classifier):
    return Job(classifier, {"input": np.ones((1, 3, 224, 224), np.float32)}, {"batch": 1}, 1)


def is_stopped(pid):
    return "\nState:\tT" in Path(f"/proc/{pid}/status").read_text()


def test_a_worker_is_stopped_between_turns_and_gone_afterwards(job):
    with Worker("onnxruntime") as worker:
        worker.load(job)
        assert is_stopped(worker.pid)
        assert worker.time(0.001) > 0
        assert is_stopped(worker.pid)
    assert not Path(f"/proc/{worker.pid}").exists()


def test_a_worker_that_dies_is_reported(job):
    with Worker("onnxruntime") as worker:
        worker.load(job)
        os.kill(worker.pid, signal.SIGKILL)
        with pytest.raises(BenchError, match="ended with status -9"):
            worker.time(0.001)


def test_a_wrong_answer_is_not_timed(job):
    expected = {"logits": reference_outputs(job)["logits"] * np.float32(1.001)}
    entry = race(job, expected, ["onnxruntime"], rounds=2, turn_seconds=0.001)["onnxruntime"]
    assert "relative L2 error 1.0e-03" in entry.failure
    assert entry.seconds == []


def test_a_quantised_race_times_a_peer_that_is_off_but_not_ingot(job):
    quantised = replace(job, precision="int8")
    expected = {"logits": -reference_outputs(quantised)["logits"]}
    entries = race(quantised, expected, ["ingot-no-jit", "onnxruntime"], rounds=1, turn_seconds=0.001)
    assert "cosine distance 2.0e+00" in entries["ingot-no-jit"].failure
    assert entries["onnxruntime"].error == pytest.approx(2)
    assert len(entries["onnxruntime"].seconds) == 1


def test_the_command_writes_a_table_and_every_round(classifier, tmp_path, capsys):
    results = tmp_path / "results.json"
    options = "--models resnet18 --engines onnxruntime --threads 2 --rounds 3 --turn-ms 1"
    assert main([*options.split(), "--model-dir", str(tmp_path), "--json", str(results)]) == 0
    assert "| resnet18 | 2 |" in capsys.readouterr().out
    (row,) = json.loads(results.read_text())["races"]
    assert len(row["entries"]["onnxruntime"]["seconds"]) == 3


def test_speed_is_the_median_of_each_rounds_ratio_to_one_peer():
    entries = {
        "ingot": Entry(seconds=[1, 2, 10]),
        "onnxruntime": Entry(seconds=[3, 2, 20]),
        "openvino": Entry(seconds=[1, 8, 40]),
    }
    assert report.speedup(entries, "ingot", "onnxruntime") == report.Speedup(2, 1.5, 2.5)
    assert report.speedup(entries, "ingot", "openvino").median == 4
    assert report.speedup(entries, "ingot", report.FASTER_PEER).median == 2


def test_a_failed_row_leaves_no_geometric_mean():
    peer = Entry("1", 0.0, seconds=[4])
    rows = [
        report.Row("a", 1, {"ingot": Entry("1", 0.0, seconds=[1]), "onnxruntime": peer}),
        report.Row("b", 1, {"ingot": Entry("1", 0.0, seconds=[4]), "onnxruntime": peer}),
        report.Row("c", 1, {"ingot": Entry(failure="no such operator"), "onnxruntime": peer}),
    ]
    settings = report.Settings(["ingot", "onnxruntime"], 1, 1, 1.0)
    assert "| geometric mean |  |  |  | 2.00x |" in report.to_markdown(rows[:2], settings)
    text = report.to_markdown(rows, settings)
    assert "| geometric mean |  |  |  | - |" in text
    assert "FAILED: ingot on c, threads 1: no such operator" in text


def table_of_goals():
    def row(name, seconds, openvino):
        ingot = Entry("1", 0.0, seconds=[seconds], peak_share=0.75)
        peers = {"onnxruntime": Entry("1", 0.0, seconds=[6]), "openvino": openvino}
        return report.Row(name, 1, {"ingot": ingot, **peers}, goal=1.5)

    rows = [row("a & b", 4, Entry("1", 0.0, seconds=[4])), row("c", 3, Entry(failure="no such operator"))]
    return rows, report.Settings(list(rows[0].entries), 1, 1, 1.0)


def test_a_goal_is_judged_against_the_faster_peer_that_ran():
    missed, met = report.to_markdown(*table_of_goals()).splitlines()[2:4]
    assert missed.endswith("| 1.00x (1.00-1.00) | 1.50x, missed | 75% |")
    assert met.endswith("| - | 2.00x (2.00-2.00) | 1.50x | 75% |")


def test_the_charts_bars_are_as_long_as_the_speeds(tmp_path):
    results, picture = tmp_path / "results.json", tmp_path / "speed.svg"
    results.write_text(report.to_json(*table_of_goals()))
    assert main(["chart", str(results), "-o", str(picture)]) == 0
    svg = ElementTree.parse(picture)
    assert {"a & b", "c", "1.00x", "2.00x"} <= {text.text for text in svg.iterfind("{*}text")}
    slow, fast = (float(bar.get("width")) for bar in svg.findall("{*}rect")[-2:])
    assert fast == pytest.approx(2 * slow)


@pytest.mark.parametrize(("text", "cause"), [("[1]", "is not what race"), ('{"races": []}', "holds no race")])
def test_a_chart_needs_a_race(text, cause, tmp_path, capsys):
    (tmp_path / "results.json").write_text(text)
    assert main(["chart", str(tmp_path / "results.json"), "-o", str(tmp_path / "speed.svg")]) == 1
    assert cause in capsys.readouterr().err


def test_only_ingot_tells_its_share_of_the_peak(job):
    entries = race(job, None, ["ingot-no-jit", "onnxruntime"], rounds=1, turn_seconds=0.001)
    assert entries["ingot-no-jit"].peak_share > 0
    assert entries["onnxruntime"].peak_share is None


@pytest.mark.parametrize(
    "actual",
    [
        {"y": np.float32([3, np.nan])},
        {"y": np.float32([[3, 4]])},
        {"y": np.float64([3, 4])},
        {"z": np.float32([3, 4])},
    ],
)
def test_a_malformed_output_is_infinitely_wrong(actual):
    assert relative_error(actual, {"y": np.float32([3, 4])}) == math.inf
