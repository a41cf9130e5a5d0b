"""What bench/gpu.sh does without PyTorch: its refusals, and its use of the sanitizer."""

import os
import subprocess
import sys

import numpy as np
import pytest

import graphs
from ingot_bench import BenchError
from ingot_bench.gpu import packing, sanitizer

pytestmark = pytest.mark.unsanitized


def test_a_missing_gpu_is_named(root):
    environment = os.environ | {"INGOT_BENCH_PYTHON": sys.executable}
    command = [root / "bench" / "gpu.sh", "--device", "cuda:15"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 1 and done.stderr.startswith("bench: there is no device cuda:15")


def test_a_packed_build_needs_nothing_from_where_it_was_made(build, tmp_path):
    packing.pack(build, tmp_path / "packed")
    folder = (tmp_path / "packed").rename(tmp_path / "elsewhere")
    assert not any(file.is_symlink() for file in folder.rglob("*"))
    program = "import ingot; print(ingot.__file__, open('/proc/self/maps').read())"
    words = subprocess.check_output(
        [sys.executable, "-c", program], env={"PYTHONPATH": folder}, text=True
    ).split()
    used = [word for word in words if "ingot/" in word or "libjansson" in word or "libxxhash" in word]
    assert len(set(used)) >= 4 and all(word.startswith(str(folder)) for word in used)


def test_a_missing_sanitizer_is_named(tmp_path):
    with pytest.raises(BenchError, match=r"absent.*CUDA toolkit"):
        sanitizer.find(str(tmp_path / "absent"))


@pytest.mark.parametrize(
    ("script", "failure"),
    [
        ('[ "$1 $2 $3 $4" = "--tool racecheck --error-exitcode 1" ] && shift 4 && exec "$@"', None),
        ("echo Race reported; exit 1", "status 1:\nRace reported"),
        ("echo it ran nothing", "status 0"),
        ("sleep 30", "did not finish"),
    ],
)
def test_only_a_whole_run_with_no_findings_is_clean(tmp_path, monkeypatch, script, failure):
    program = tmp_path / "compute-sanitizer"
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    monkeypatch.setattr(sanitizer, "TOOL_SECONDS", 0.1 if "sleep" in script else 60)
    path = graphs.save(graphs.parse("(float[2] x) => (float[2] y) { y = Identity (x) }"), tmp_path)
    arguments = (
        str(program),
        "racecheck",
        "cpu",
        [sanitizer.Case(path, {"x": np.ones(2, np.float32)})],
        tmp_path,
    )
    if failure:
        with pytest.raises(BenchError, match=failure):
            sanitizer.run(*arguments)
    else:
        assert sanitizer.run(*arguments) is None
