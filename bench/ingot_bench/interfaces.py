"""`interfaces`: what a run costs through each way of calling Ingot, beside the C API."""

import argparse
import json
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from . import BenchError
from .c_programs import ROOT, Program, build, output_of
from .catalogue import WORKLOAD_SETS, WORKLOADS
from .engines import Job, load_ingot
from .jobs import make_job
from .options import add_count, add_counts, add_models
from .rounds import take_turns
from .worker import Worker

HEADER = (
    "| model | batch | C, µs | Python | Python, ONNX Runtime's API | C, ONNX Runtime's API "
    "| compiled library | the command |\n|---|---:|---:|---:|---:|---:|---:|---:|"
)
SHORT_SECONDS = 1e-4  # for a shorter run, a cost is given in microseconds


def command_latency(command: Path, job: Job, files: list[str], seconds: float) -> float:
    report = output_of(
        command, "bench", job.path, *files, "--threads", job.threads, "--seconds", seconds, "--json"
    )
    return json.loads(report)["latency_ms"]["p50"] / 1e3


def open_interfaces(job: Job, built: Path, stack: ExitStack) -> list[Callable[[float], float]]:
    """For each column, what times runs for so many seconds."""
    import ingot

    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    workers = [stack.enter_context(Worker(engine)) for engine in ("ingot", "ingot-drop-in")]
    for worker in workers:
        worker.load(job)
    model = load_ingot(job.path, job.threads, jit=True)
    job = replace(job, feeds={port.name: job.feeds[port.name] for port in model.inputs})
    ingot.compile(job.path, folder / "model.so")
    libraries = {
        "ingot": built / "libingot.so",
        "onnxruntime": built / "libingot_onnxruntime.so",
        "library": folder / "model.so",
    }
    expected = model.run(job.feeds)
    native, *others = (Program(build(*each, folder), job, expected).latency for each in libraries.items())
    files = []
    for number, (name, array) in enumerate(job.feeds.items()):
        np.save(folder / f"{number}.npy", array)
        files.append(f"{name}={folder}/{number}.npy")
    return [
        native,
        *(each.time for each in workers),
        *others,
        partial(command_latency, built / "ingot", job, files),
    ]


def cost(seconds: list[float], native: list[float]) -> str:
    if median(native) < SHORT_SECONDS:
        return f"{median(np.subtract(seconds, native)) * 1e6:+.1f} µs"
    return f"{median(np.divide(seconds, native)) - 1:+.0%}"


def cells(job: Job, built: Path, rounds: int, turn_seconds: float) -> list[str]:
    with ExitStack() as stack:
        timers = open_interfaces(job, built, stack)
        turns = {column: partial(timer, turn_seconds) for column, timer in enumerate(timers)}
        native, *others = take_turns(turns, rounds).values()
    return [f"{median(native) * 1e6:,.1f}", *(cost(each, native) for each in others)]


def run(options: argparse.Namespace) -> bool:
    if not (options.build / "libingot.so").exists():
        raise BenchError(f"{options.build} has no libingot.so; run make, or name another folder with --build")
    print(HEADER)
    for name in options.models:
        for batch in options.batch:
            job = make_job(name, options.model_dir, batch, options.threads)
            row = cells(job, options.build.resolve(), options.rounds, options.turn_ms / 1e3)
            print("| " + " | ".join([name, str(batch), *row]) + " |", flush=True)
    return True


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=run)
    add_models(
        parser, WORKLOADS, ["one-node", "silero-vad", "mobilenetv2", "minilm-dynamic-16"], WORKLOAD_SETS
    )
    parser.add_argument(
        "--build", type=Path, default=ROOT / "build", metavar="DIR", help="what make has built"
    )
    add_counts(parser, "--batch", [1])
    add_count(parser, "--threads", 1)
    add_count(parser, "--rounds", 6)
    add_count(parser, "--turn-ms", 50, "timed part of a turn")
