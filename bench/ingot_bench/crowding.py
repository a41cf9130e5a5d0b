"""What it costs to ask for more threads than there are cores, and the CPU time of an idle model."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median, quantiles
from typing import TYPE_CHECKING

from .engines import Job
from .race import turn_order

if TYPE_CHECKING:
    import ingot

THREADS_PER_CORE = 4
TURN_SECONDS = 0.1
SETTLING_SECONDS = 0.01  # in which the workers of the last run fall asleep
HEADER = (
    f"| model | cores | ms, a thread to a core | with {THREADS_PER_CORE} to a core | quartiles "
    "| idle CPU, ms a second |\n"
    "|---|---:|---:|---:|---:|---:|"
)


def core_counts() -> list[int]:
    return sorted({1, len(os.sched_getaffinity(0))})


@contextmanager
def confined_to(cores: int) -> Iterator[int]:
    """For this thread and those that it starts. Gives the number of cores that it got."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:cores])
    try:
        yield min(cores, len(allowed))
    finally:
        os.sched_setaffinity(0, allowed)


def mean_latency(model: "ingot.Model", job: Job) -> float:
    """Not the median, which would hide the few runs that wait for a thread that has no core."""
    model.run(job.feeds)
    runs, begin = 0, time.perf_counter()
    while (seconds := time.perf_counter() - begin) < TURN_SECONDS:
        model.run(job.feeds)
        runs += 1
    return seconds / runs


def idle_share(seconds: float) -> float:
    """The CPU time of the process's other threads, over the time that this one sleeps."""
    time.sleep(SETTLING_SECONDS)
    before = time.process_time() - time.thread_time()
    time.sleep(seconds)
    return max(time.process_time() - time.thread_time() - before, 0) / seconds


def row(name: str, job: Job, cores: int, rounds: int, idle_seconds: float) -> str:
    import ingot

    with confined_to(cores) as count:
        models = {
            "plain": ingot.load(job.path, threads=count),
            "crowded": ingot.load(job.path, threads=count * THREADS_PER_CORE),
        }
        turns = [
            {kind: mean_latency(models[kind], job) for kind in turn_order(list(models), number)}
            for number in range(max(rounds, 2))
        ]
        idle = idle_share(idle_seconds)
    low, middle, high = quantiles((turn["crowded"] / turn["plain"] for turn in turns), method="inclusive")
    return (
        f"| {name} | {count} | {median(turn['plain'] for turn in turns) * 1e3:.2f} | {middle:.2f}x "
        f"| {low:.2f} to {high:.2f} | {idle * 1e3:.2f} |"
    )
