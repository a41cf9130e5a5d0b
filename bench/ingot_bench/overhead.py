"""What the profiler costs: the same model with it off and on, in interleaved rounds."""

import contextlib
import statistics
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from . import BenchError
from .inputs import Tensors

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
    plain, ratios = [], []
    for number in range(max(rounds, 2)):
        order = (False, True) if number % 2 else (True, False)
        seconds = {profiled: _turn(model, feeds, profiled) for profiled in order}
        plain.append(seconds[False])
        ratios.append(seconds[True] / seconds[False])
    return Overhead(statistics.median(plain), statistics.quantiles(ratios, n=4, method="inclusive"))
