"""Builds and runs the C programs of c/, each of which answers a job through one interface."""

import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from onnx import helper

from . import BenchError
from .accuracy import TOLERANCE, Tensors, relative_error
from .engines import Job

SOURCES = Path(__file__).parent / "c"
ROOT = Path(__file__).parents[2]


def output_of(*words: object, **options: object) -> bytes:
    done = subprocess.run(list(map(str, words)), capture_output=True, check=False, **options)
    if done.returncode != 0:
        raise BenchError(f"{words[0]} ended with status {done.returncode}: {done.stderr.decode()}")
    return done.stdout


def build(interface: str, library: Path, folder: Path) -> Path:
    sources, program = (SOURCES / "main.c", SOURCES / f"{interface}.c"), folder / interface
    search = "-Xlinker", f"-rpath={library.parent}"
    output_of("cc", "-O2", "-I", ROOT / "include", *sources, library, *search, "-o", program)
    return program


@dataclass(frozen=True)
class Program:
    """A C program, and what it must answer. The job's feeds are in the model's order."""

    path: Path
    job: Job
    expected: Tensors

    def seconds_to_answer(self) -> float:
        """From before the process exists. The two share the monotonic clock."""
        return self._run(0)[0]

    def latency(self, seconds: float) -> float:
        """The median of the runs that follow the first for this long."""
        return self._run(seconds)[1]

    def _run(self, seconds: float) -> tuple[float, float]:
        (name, expected), feeds = next(iter(self.expected.items())), self.job.feeds
        words = [self.path, self.job.path, self.job.threads, int(seconds * 1e9), name, expected.nbytes]
        for input_name, x in feeds.items():
            words += [input_name, helper.np_dtype_to_tensor_dtype(x.dtype), x.nbytes, x.ndim, *x.shape]
        data = b"".join(x.tobytes() for x in feeds.values())
        start = time.monotonic_ns()
        printed = output_of(*words, input=data, env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"})
        times = np.frombuffer(printed, np.int64, 2)
        answer = np.frombuffer(printed, expected.dtype, offset=times.nbytes).reshape(expected.shape)
        if not relative_error({name: answer}, {name: expected}) <= TOLERANCE:
            raise BenchError(f"the program {self.path.name} gives another answer than the loaded model")
        return (int(times[0]) - start) / 1e9, int(times[1]) / 1e9
