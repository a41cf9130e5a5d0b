"""`ingot bench`: what it reports, never how fast."""

import json


def test_json(cli, digits):
    done = cli("bench", digits / "digits.onnx", "--runs", 20, "--threads", 2, "--json")
    report = json.loads(done.stdout)
    times = [report["latency_ms"][key] for key in ("min", "p50", "p90", "p99", "max")]
    assert times[0] > 0 and times == sorted(times)
    assert (report["runs"], report["threads"], report["backend"]) == (20, 2, "jit")
    assert report["load_ms"] > 0 and report["peak_memory_bytes"] > report["workspace_bytes"]
    assert "image  float32 [batch=1, 1, 28, 28]" in done.stderr


def test_text(cli, digits):
    done = cli(
        "bench", digits / "digits.onnx", digits / "seven.npy", "--seconds", 0.01, "--no-jit", "--threads", 1
    )
    assert all(word in done.stdout for word in ["evaluator", "1 thread\n", "load", "p99", "peak memory"])
    assert done.stderr == ""
