"""`ingot bench`: what it reports, never how fast."""

import json

import numpy as np
import pytest
from PIL import Image

import graphs
from pictures import colour_model

QUICK = ["--runs", 10, "--seconds", 0.001]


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


@pytest.mark.parametrize(
    ("file", "flags"),
    [([], []), (["seven.npy"], []), ([], ["--dim", "batch=4"]), (["seven.npy"], ["--dim", "batch=4"])],
)
def test_callers_share_the_runs_of_a_batch(cli, digits, file, flags):
    command = [
        "bench",
        digits / "digits.onnx",
        *(digits / name for name in file),
        *flags,
        "--no-jit",
        "--json",
    ]
    one = json.loads(cli("bench", digits / "digits.onnx", "--no-jit", "--json", *QUICK).stdout)
    report = json.loads(cli(*command, *QUICK, "--callers", 3, "--batch", 4).stdout)
    assert (report["runs"], report["callers"], report["batch"]) == (10, 3, 4)
    assert report["items_per_second"] == pytest.approx(4 * report["runs_per_second"])
    assert report["latency_ms"]["min"] > 0 and report["workspace_bytes"] > 3 * one["workspace_bytes"]
    # Little's law: no more runs are in progress than there are callers.
    assert report["runs_per_second"] * report["latency_ms"]["mean"] / 1000 <= 3


def test_a_files_rows_are_repeated_along_the_batchs_axis(cli, tmp_path):
    """An index that is out of range shows where an element went."""
    text = """(int64[2, batch] x, float[batch] z) => (y)
        { d = Sub (x, first)  g = Gather (table, d)  y = Add (g, z) }"""
    model = graphs.save(graphs.parse(text, table=graphs.normal(2), first=np.array([[0], [50]])), tmp_path)
    np.savez(tmp_path / "in.npz", x=np.array([[0, 1], [51, 50]]), z=graphs.normal(2))
    for batch in 1, 5:
        done = cli("bench", model, tmp_path / "in.npz", "--batch", batch, "--no-jit", "--json", *QUICK)
        assert json.loads(done.stdout)["batch"] == batch


def test_a_batch_of_photos_and_one_that_cannot_be(cli, tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "a.png")
    flags = ["--batch", 3, "--no-jit", *QUICK]
    assert (
        "in batches of 3"
        in cli("bench", graphs.save(colour_model(), tmp_path), tmp_path / "a.png", *flags).stdout
    )
    for photo in [], [tmp_path / "a.png"]:
        done = cli("bench", graphs.save(colour_model(2), tmp_path), *photo, *flags, status=2)
        assert "fixed batch of 2, but got --batch 3" in done.stderr
