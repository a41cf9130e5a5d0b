"""One race: the engines' outputs are checked, then they take turns for a number of rounds."""

import math
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from statistics import median

from . import BenchError
from .accuracy import MEASURES, Tensors
from .engines import LOWERED, PEERS, READ, REFERENCE, Job
from .rounds import take_turns
from .worker import Loaded, Worker

# A run this long refills the caches within its first hundredth or so, and needs no warm-up.
LONG_RUN_SECONDS = 0.25


@dataclass
class Entry:
    """What one engine did in a race. One that failed has no latencies."""

    version: str | None = None
    error: float | None = None  # against the reference engine
    failure: str | None = None
    seconds: list[float] = field(default_factory=list)  # the median latency of each round
    peak_share: float | None = None  # of the processor's FMA peak, at the median of those
    measure: str = MEASURES["float32"].name  # of the error


def _reference(job: Job) -> str:
    return job.reference or ("onnxruntime-exact" if job.precision == "int8" else REFERENCE)


def reference_outputs(job: Job) -> Tensors:
    with Worker(_reference(job)) as worker:
        return worker.load(job).outputs


def race(
    job: Job, expected: Tensors | None, engines: list[str], rounds: int, turn_seconds: float
) -> dict[str, Entry]:
    """With nothing `expected`, the reference engine says what is."""
    with ExitStack() as stack:
        workers = {engine: stack.enter_context(Worker(engine, forked=True)) for engine in engines}
        entries = race_workers(workers, job, expected, rounds, turn_seconds)
        for engine, entry in entries.items():
            if not entry.failure and (least := workers[engine].least_seconds()):
                entry.peak_share = least / median(entry.seconds)
    return entries


def race_workers(
    workers: dict[str, Worker], job: Job, expected: Tensors | None, rounds: int, turn_seconds: float
) -> dict[str, Entry]:
    """The same, in processes that may serve many races."""
    entries = {engine: Entry() for engine in workers}
    loaders = ThreadPoolExecutor(1 if job.load_in_turn else len(workers))
    loads = {engine: loaders.submit(worker.load, job) for engine, worker in workers.items()}
    loaders.shutdown(wait=False)  # after a failure, killing the workers ends the loads
    if expected is None:
        raced = loads.get(_reference(job))
        expected = raced.result().outputs if raced else reference_outputs(job)
    for engine, entry in entries.items():
        _qualify(job, engine, loads[engine], entry, expected)
    answers = [load.result().answer_seconds for load in loads.values() if not load.exception()]
    warm_up = min(answers, default=0) < LONG_RUN_SECONDS
    turns = {
        engine: partial(_take_turn, worker, entries[engine], turn_seconds, warm_up)
        for engine, worker in workers.items()
    }
    for engine, seconds in take_turns(turns, rounds).items():
        if not entries[engine].failure:
            entries[engine].seconds = seconds
    return entries


def _qualify(job: Job, engine: str, load: Future[Loaded], entry: Entry, expected: Tensors) -> None:
    try:
        loaded = load.result()
    except BenchError as failure:
        entry.failure = str(failure)
        return
    entry.version = loaded.version
    if engine == READ:
        return
    measure = MEASURES["int8" if engine in LOWERED else job.precision]
    error = measure.between(loaded.outputs, expected)
    # People run quantised models on the peers although their sums saturate, so that is the speed to beat.
    excused = job.precision == "int8" and engine in PEERS and math.isfinite(error)
    if error <= measure.limit or excused:
        entry.error, entry.measure = error, measure.name
    else:
        entry.failure = f"{measure.name} {error:.1e} against {REFERENCE} is over {measure.limit:.0e}"


def _take_turn(worker: Worker, entry: Entry, seconds: float, warm_up: bool) -> float:
    try:
        return math.nan if entry.failure else worker.time(seconds, warm_up)
    except BenchError as failure:
        entry.failure = str(failure)
        return math.nan
