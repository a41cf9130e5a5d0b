"""What the profiler costs: the same model with it off and on, in interleaved rounds."""

import argparse
import contextlib
import statistics
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from . import BenchError
from .catalogue import WORKLOADS
from .inputs import Tensors
from .jobs import make_job
from .options import add_count, add_counts, add_models
from .rounds import take_turns

if TYPE_CHECKING:
    import ingot

TARGET = 1.02
RUNS_PER_TURN = 8


@dataclass(frozen=True)
class Overhead:
    plain_seconds: float
    ratio_quartiles: list[float]  # of profiled over unprofiled time, within a round

    @property
    def ratio(self) -> float:
        return self.ratio_quartiles[1]


def _turn(model: "ingot.Model", feeds: Tensors, profiled: bool) -> float:
    import ingot

    with ingot.profile() if profiled else contextlib.nullcontext() as profile:
        model.run(feeds)  # wakes the workers, and maps the profiler's buffer
        begin = time.perf_counter()
        for _ in range(RUNS_PER_TURN):
            model.run(feeds)
        seconds = (time.perf_counter() - begin) / RUNS_PER_TURN
    if profile and (profile.dropped or profile.event_count < RUNS_PER_TURN * model.stats["kernels"]):
        raise BenchError("the profiler did not keep an event for every kernel")
    return seconds


def measure(path: Path, feeds: Tensors, threads: int, rounds: int) -> Overhead:
    import ingot

    model = ingot.load(path, threads=threads)
    _turn(model, feeds, profiled=False)
    turns = {profiled: partial(_turn, model, feeds, profiled) for profiled in (False, True)}
    plain, profiled = take_turns(turns, max(rounds, 2)).values()
    ratios = [each / other for each, other in zip(profiled, plain, strict=True)]
    return Overhead(statistics.median(plain), statistics.quantiles(ratios, n=4, method="inclusive"))


def run(options: argparse.Namespace) -> bool:
    passed = True
    for name in options.models:
        job = make_job(name, options.model_dir, batch=1, threads=1)
        for threads in options.threads:
            cost = measure(job.path, job.feeds, threads, options.rounds)
            low, median, high = (f"{ratio - 1:+.2%}" for ratio in cost.ratio_quartiles)
            print(
                f"{name}, threads {threads}: {cost.plain_seconds * 1e3:.3f} ms; profiled {median} "
                f"(quartiles {low} to {high}; target {TARGET - 1:+.0%})",
                flush=True,
            )
            passed = passed and cost.ratio <= TARGET
    return passed


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=run)
    add_models(parser, WORKLOADS, ["mobilenetv2"])
    add_counts(parser, "--threads", [1, 2])
    add_count(parser, "--rounds", 100)
