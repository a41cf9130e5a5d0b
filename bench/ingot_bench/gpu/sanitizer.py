"""Runs models under compute-sanitizer, in a process that holds Ingot's kernels and none of PyTorch's."""

import os
import pickle
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ingot

from .. import BenchError

TOOLS = ["memcheck", "racecheck", "synccheck"]
TOOL_SECONDS = 60
REPORT_LINES = 40


@dataclass(frozen=True)
class Case:
    path: Path
    feeds: dict[str, Any]
    preprocess: dict[str, Any] | None = None
    steps: int = 0  # of a stream, which is fed the same in each

    def load(self, device: str) -> ingot.Model:
        return ingot.load(self.path, device=device, preprocess=self.preprocess)

    def run(self, device: str) -> dict[str, Any]:
        model = self.load(device)
        runner = model.stateful() if self.steps else model
        return [runner.run(self.feeds) for _ in range(self.steps or 1)][-1]


def find(given: str | None) -> str:
    toolkit = Path(os.environ.get("CUDA_HOME") or "/usr/local/cuda")
    places = [given] if given else ["compute-sanitizer", str(toolkit / "bin" / "compute-sanitizer")]
    if found := next(filter(None, map(shutil.which, places)), None):
        return found
    raise BenchError(f"there is no {' or '.join(places)}; it comes with the CUDA toolkit")


def run(program: str, tool: str, device: str, cases: list[Case], folder: Path) -> None:
    """Raises unless every case runs, and the tool finds nothing."""
    file = folder / "cases.pickle"
    file.write_bytes(pickle.dumps(cases))
    replay = [sys.executable, "-P", "-m", __name__, device, file]
    command = [program, "--tool", tool, "--error-exitcode", "1", *replay]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        process_group=0,
    ) as process:
        try:
            output, _ = process.communicate(timeout=TOOL_SECONDS)
        except subprocess.TimeoutExpired:
            raise BenchError(f"it did not finish in {TOOL_SECONDS} seconds") from None
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode != 0 or f"ran {len(cases)} models" not in output:
        report = "\n".join(output.splitlines()[:REPORT_LINES])
        raise BenchError(f"it ended with the status {process.returncode}:\n{report}")


def _replay(device: str, file: str) -> None:
    cases = pickle.loads(Path(file).read_bytes())
    for case in cases:
        case.run(device)
    print(f"ran {len(cases)} models")


if __name__ == "__main__":
    _replay(*sys.argv[1:])
