"""A model as a library: its size, a C program's time to the first answer, and its steady speed."""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING

import numpy as np

from . import BenchError
from .accuracy import Tensors, same_bits
from .c_programs import Program, build
from .catalogue import WORKLOADS
from .engines import Job, load_ingot
from .jobs import make_job
from .options import add_count, add_models
from .report import Speedup, speedup_cell
from .rounds import take_turns

if TYPE_CHECKING:
    import ingot

PAIRS_PER_ROUND = 3

HEADER = (
    "| model | all but weights, KB | library over ONNX file | first answer, ms | ONNX Runtime's, ms | sooner "
    "| steady speed over the loaded model's |\n"
    "|---|---:|---:|---:|---:|---:|---:|"
)


def _onnxruntime_library(folder: Path) -> Path:
    """The wheel's, under the name that it gives itself."""
    package = find_spec("onnxruntime")
    found = sorted(Path(package.origin).parent.glob("capi/libonnxruntime.so.*")) if package else []
    if not found:
        raise BenchError("found no libonnxruntime.so in the onnxruntime package")
    link = folder / "libonnxruntime.so.1"
    link.symlink_to(found[0])
    return link


def _spread(ratios: np.ndarray) -> str:
    return speedup_cell(Speedup(*np.percentile(ratios, [50, 25, 75]).tolist()))


def _time_run(model: "ingot.Model", feeds: Tensors) -> float:
    start = time.perf_counter()
    model.run(feeds)
    return time.perf_counter() - start


def _in_turns(timers: list[Callable[[], float]], rounds: int) -> np.ndarray:
    """A row of seconds for each timer."""
    return np.array(list(take_turns(dict(enumerate(timers)), rounds).values()))


def row(name: str, job: Job, rounds: int) -> str:
    import ingot

    with tempfile.TemporaryDirectory() as scratch:
        folder, library = Path(scratch), Path(scratch, "model.so")
        report = ingot.compile(job.path, library)
        loaded = load_ingot(job.path, job.threads, jit=True)
        opened = ingot.load_compiled(library, threads=job.threads)
        job = replace(job, feeds={port.name: job.feeds[port.name] for port in opened.inputs})
        expected = loaded.run(job.feeds)
        if not same_bits(opened.run(job.feeds), expected):
            raise BenchError("the library gives other bits than the loaded model")
        programs = [
            Program(build("library", library, folder), job, expected),
            Program(build("onnxruntime", _onnxruntime_library(folder), folder), job, expected),
        ]
        with library.open() as file:
            os.fsync(file)  # so that it is not being written out meanwhile
        own, peer = _in_turns([program.seconds_to_answer for program in programs], rounds)
        runs = [partial(_time_run, model, job.feeds) for model in (loaded, opened)]
        steady = _in_turns(runs, rounds * PAIRS_PER_ROUND)
    onnx_bytes = sum(file.stat().st_size for file in job.path.parent.glob(f"{job.path.name}*"))
    return (
        f"| {name} | {(report['file_bytes'] - report['weight_bytes']) / 1e3:.0f} "
        f"| {report['file_bytes'] / onnx_bytes:.3f}x | {median(own) * 1e3:.0f} | {median(peer) * 1e3:.0f} "
        f"| {_spread(peer / own)} | {_spread(steady[0] / steady[1])} |"
    )


def run(options: argparse.Namespace) -> bool:
    print(HEADER)
    for name in options.models:
        job = make_job(name, options.model_dir, 1, options.threads)
        print(row(name, job, options.rounds), flush=True)
    return True


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=run)
    add_models(parser, WORKLOADS, ["resnet50", "minilm-128", "bert-base-128"])
    add_count(parser, "--threads", 2)
    add_count(parser, "--rounds", 10)
