"""The time from a model's file to its first answer, and the peak memory, each in a new process."""

import argparse
import os
import tempfile
from functools import partial
from statistics import median
from unittest import mock

from .catalogue import WORKLOAD_SETS, WORKLOADS
from .engines import REFERENCE, Job
from .jobs import make_job
from .options import add_count, add_models
from .rounds import take_turns
from .worker import Loaded, Worker

HEADER = (
    "| model | ONNX Runtime, s | speed, empty cache | speed, warm cache | peak MiB | ONNX Runtime's |\n"
    "|---|---:|---:|---:|---:|---:|"
)


def start(engine: str, job: Job) -> Loaded:
    with Worker(engine) as worker:
        return worker.load(job)


def one_round(job: Job) -> tuple[Loaded, Loaded, Loaded]:
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, INGOT_CACHE_DIR=cache):
        return start("ingot", job), start(REFERENCE, job), start("ingot", job)


def row(name: str, job: Job, rounds: int) -> str:
    cold, peer, warm = zip(*take_turns({name: partial(one_round, job)}, rounds)[name], strict=True)
    speeds = [
        median(p.seconds / own.seconds for p, own in zip(peer, ours, strict=True)) for ours in (cold, warm)
    ]
    peaks = [median(loaded.peak_bytes for loaded in each) / 2**20 for each in (warm, peer)]
    return (
        f"| {name} | {median(loaded.seconds for loaded in peer):.2f} | {speeds[0]:.2f}x | {speeds[1]:.2f}x "
        f"| {peaks[0]:.0f} | {peaks[1]:.0f} |"
    )


def run(options: argparse.Namespace) -> bool:
    print(HEADER)
    for name in options.models:
        job = make_job(name, options.model_dir, 1, options.threads)
        print(row(name, job, options.rounds), flush=True)
    return True


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=run)
    add_models(parser, WORKLOADS, ["resnet50", "bert-base-128"], WORKLOAD_SETS)
    add_count(parser, "--threads", 2)
    add_count(parser, "--rounds", 7)
