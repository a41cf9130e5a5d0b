"""What it costs to have more threads than cores, and the CPU time of an idle model.

One model with a thread to a core is the yardstick. The threads are multiplied in two ways: by asking that
model for more, and by running several such models at once, as a service's processes do. The model with more
threads is loaded and run before the process is confined, so on fewer than all cores it also loses some.
"""

import argparse
import os
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from statistics import median
from typing import TYPE_CHECKING

import numpy as np

from .catalogue import WORKLOADS
from .engines import Job
from .jobs import make_job
from .options import add_count, add_models, positive
from .rounds import take_turns

if TYPE_CHECKING:
    import ingot

CROWD = 4  # threads to a core
TURN_SECONDS = 0.1
SETTLING_SECONDS = 0.01  # in which the workers of the last run fall asleep
HEADER = (
    f"| model | cores | ms a run | with {CROWD} threads to a core | with {CROWD} models at once "
    "| idle CPU, ms a second |\n"
    "|---|---:|---:|---:|---:|---:|"
)


def set_affinity(cores: Iterable[int]) -> None:
    """For every thread of the process."""
    for thread in os.listdir("/proc/self/task"):
        with suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), cores)


@contextmanager
def confined_to(cores: int) -> Iterator[None]:
    allowed = os.sched_getaffinity(0)
    set_affinity(sorted(allowed)[:cores])
    try:
        yield
    finally:
        set_affinity(allowed)


def seconds_a_run(models: list["ingot.Model"], job: Job) -> float:
    """A turn's length over the runs of all the models. A median would hide the few runs that stall."""

    def count_runs(model: "ingot.Model") -> int:
        runs = 0
        while not runs or time.perf_counter() < begin + TURN_SECONDS:
            model.run(job.feeds)
            runs += 1
        return runs

    with ThreadPoolExecutor(len(models)) as callers:
        begin = time.perf_counter()
        runs = sum(callers.map(count_runs, models))
        return (time.perf_counter() - begin) / runs


def idle_share(seconds: float) -> float:
    """The CPU time of the process's other threads, over the time that this one sleeps."""
    time.sleep(SETTLING_SECONDS)
    before = time.process_time() - time.thread_time()
    time.sleep(seconds)
    return max(time.process_time() - time.thread_time() - before, 0) / seconds


def row(name: str, job: Job, cores: int, rounds: int, idle_seconds: float) -> str:
    import ingot

    cores = min(cores, len(os.sched_getaffinity(0)))
    wide = ingot.load(job.path, threads=cores * CROWD)
    wide.run(job.feeds)
    with confined_to(cores):
        several = [ingot.load(job.path, threads=cores) for _ in range(CROWD)]
        for model in *several, wide:
            model.run(job.feeds)
        setups = {"plain": several[:1], "wide": [wide], "several": several}
        seconds = take_turns(
            {kind: partial(seconds_a_run, each, job) for kind, each in setups.items()}, rounds
        )
        idle = idle_share(idle_seconds)
    ratios = [median(np.divide(seconds[kind], seconds["plain"])) for kind in ("wide", "several")]
    return (
        f"| {name} | {cores} | {median(seconds['plain']) * 1e3:.2f} "
        f"| {ratios[0]:.2f}x | {ratios[1]:.2f}x | {idle * 1e3:.2f} |"
    )


def run(options: argparse.Namespace) -> bool:
    print(HEADER)
    for name in options.models:
        job = make_job(name, options.model_dir, 1, 1)
        for cores in options.cores or sorted({1, len(os.sched_getaffinity(0))}):
            print(row(name, job, cores, options.rounds, options.idle_seconds), flush=True)
    return True


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=run)
    add_models(parser, WORKLOADS, ["resnet18", "mobilenetv2", "minilm-16", "bert-base-128"])
    parser.add_argument("--cores", nargs="+", type=positive, help="default: one, and all")
    add_count(parser, "--rounds", 9)
    parser.add_argument("--idle-seconds", type=float, default=2, help="default: %(default)s")
