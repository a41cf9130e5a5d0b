"""One race: the engines' outputs are checked, then they take turns for a number of rounds."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from statistics import median

from . import BenchError
from .accuracy import TOLERANCE, Tensors, relative_error
from .engines import REFERENCE, Job
from .worker import Loaded, Worker

# A run this long refills the caches within its first hundredth or so, and needs no warm-up.
LONG_RUN_SECONDS = 0.25


@dataclass
class Entry:
    """What one engine did in a race. One that failed has no latencies."""

    version: str | None = None
    error: float | None = None  # relative L2, against the reference engine
    failure: str | None = None
    seconds: list[float] = field(default_factory=list)  # the median latency of each round
    peak_share: float | None = None  # of the processor's FMA peak, at the median of those


def reference_outputs(job: Job) -> Tensors:
    with Worker(REFERENCE) as worker:
        return worker.load(job).outputs


def turn_order(engines: list[str], round_number: int) -> list[str]:
    """Rotates each round and reverses each cycle, so no engine keeps a place or a neighbour."""
    cycle, shift = divmod(round_number, len(engines))
    order = engines[::-1] if cycle % 2 else engines
    return order[shift:] + order[:shift]


def race(
    job: Job, expected: Tensors | None, engines: list[str], rounds: int, turn_seconds: float
) -> dict[str, Entry]:
    """With nothing `expected`, the reference engine says what is."""
    entries = {engine: Entry() for engine in engines}
    with ExitStack() as stack:
        # The workers are killed first on the way out, which ends any load that a thread waits for.
        loaders = stack.enter_context(ThreadPoolExecutor(len(engines)))
        workers = {engine: stack.enter_context(Worker(engine, forked=True)) for engine in engines}
        loads = {engine: loaders.submit(worker.load, job) for engine, worker in workers.items()}
        if expected is None:
            expected = loads[REFERENCE].result().outputs if REFERENCE in loads else reference_outputs(job)
        for engine in engines:
            _qualify(loads[engine], entries[engine], expected)
        answers = [load.result().answer_seconds for load in loads.values() if not load.exception()]
        warm_up = min(answers, default=0) < LONG_RUN_SECONDS
        for round_number in range(rounds):
            for engine in turn_order(engines, round_number):
                _take_turn(workers[engine], entries[engine], turn_seconds, warm_up)
        for engine, entry in entries.items():
            if not entry.failure and (least := workers[engine].least_seconds()):
                entry.peak_share = least / median(entry.seconds)
    return entries


def _qualify(load: Future[Loaded], entry: Entry, expected: Tensors) -> None:
    try:
        loaded = load.result()
    except BenchError as failure:
        entry.failure = str(failure)
        return
    entry.version = loaded.version
    error = relative_error(loaded.outputs, expected)
    if error <= TOLERANCE:
        entry.error = error
    else:
        entry.failure = f"relative L2 error {error:.1e} against {REFERENCE} is over {TOLERANCE:.0e}"


def _take_turn(worker: Worker, entry: Entry, seconds: float, warm_up: bool) -> None:
    if entry.failure:
        return
    try:
        entry.seconds.append(worker.time(seconds, warm_up))
    except BenchError as failure:
        entry.failure = str(failure)
        entry.seconds.clear()
