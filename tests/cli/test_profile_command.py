"""`ingot profile` and --time-passes."""

import json
import re

import pytest


def test_json_and_trace(cli, digits, tmp_path):
    trace = tmp_path / "trace.json"
    done = cli("profile", digits / "digits.onnx", "--runs", 7, "--seconds", 0.01, "--trace", trace, "--json")
    report = json.loads(done.stdout)
    assert (report["runs"], report["backend"], report["dropped_events"]) == (7, "jit", 0)
    assert all(row["calls"] == 7 and row["bound"] in ("arithmetic", "memory") for row in report["kernels"])
    events = [event for event in json.loads(trace.read_text())["traceEvents"] if event.get("cat") == "kernel"]
    assert len(events) == 7 * len(report["kernels"])
    in_trace = {event["args"]["kernel_id"]: event["args"]["nodes"] for event in events}
    assert in_trace == {row["id"]: row["nodes"] for row in report["kernels"]}


def test_text(cli, digits):
    options = ["--seconds", 0.01, "--no-jit", "--threads", 1, "--rows", 2]
    done = cli("profile", digits / "digits.onnx", digits / "seven.npy", *options)
    assert re.match(r"\d+ runs; back end evaluator, \w+, 1 thread\n", done.stdout)
    assert all(word in done.stdout for word in ["By kernel", "GFLOP/s", "By ONNX operator", "Memory", "more"])
    assert done.stderr == ""


def test_level_0_keeps_no_kernel(cli, digits):
    done = cli("profile", digits / "digits.onnx", "--seconds", 0.01, "--no-jit", "--level", 0, "--json")
    assert json.loads(done.stdout)["kernels"] == []


def test_refusals(cli, digits, tmp_path):
    model = digits / "digits.onnx"
    assert "from 0 to 255" in cli("profile", model, "--level", 256, status=2).stderr
    missing = tmp_path / "missing" / "trace.json"
    assert str(missing) in cli("profile", model, "--seconds", 0.01, "--trace", missing, status=1).stderr


@pytest.mark.parametrize("command", [["run"], ["bench", "--seconds", 0.01], ["profile", "--seconds", 0.01]])
def test_time_passes(cli, digits, command):
    arguments = [*command, digits / "digits.onnx", digits / "seven.npy", "--no-jit", "--json"]
    assert cli(*arguments).stderr == ""
    done = cli(*arguments, "--time-passes")
    assert json.loads(done.stdout)
    rows = re.findall(r"^([a-zA-Z -]+?) +(?:\d+ +)?(\d+\.\d{3}) +[\d.]+%", done.stderr, re.MULTILINE)
    milliseconds = {name: float(value) for name, value in rows}
    total = milliseconds.pop("total")
    assert {"read", "lower", "simplify", "fuse", "plan", "free graph", "other"} <= set(milliseconds)
    assert sum(milliseconds.values()) == pytest.approx(total, abs=0.0005 * len(rows))
    assert re.search(r"^lower .* \d+ -> \d+$", done.stderr, re.MULTILINE)


def test_time_passes_names_the_slowest_kernels(cli, digits, tmp_path):
    arguments = ["run", digits / "digits.onnx", digits / "seven.npy", "--time-passes"]
    cold, warm = (cli(*arguments, env={"INGOT_CACHE_DIR": str(tmp_path)}).stderr for _ in range(2))
    assert "C compiler" in cold and " 0 found in the cache" in cold and "Slowest to compile" in cold
    assert "(0 compiled" in warm and "Slowest" not in warm
