"""One race: the engines' outputs are checked, then they take turns for a number of rounds."""

from contextlib import ExitStack
from dataclasses import dataclass, field

from . import BenchError
from .accuracy import TOLERANCE, Tensors, relative_error
from .engines import REFERENCE, Job
from .worker import Worker


@dataclass
class Entry:
    """What one engine did in a race. One that failed has no latencies."""

    version: str | None = None
    error: float | None = None  # relative L2, against the reference engine
    failure: str | None = None
    seconds: list[float] = field(default_factory=list)  # the median latency of each round


def reference_outputs(job: Job) -> Tensors:
    with Worker(REFERENCE) as worker:
        return worker.load(job).outputs


def turn_order(engines: list[str], round_number: int) -> list[str]:
    """Rotates each round and reverses each cycle, so no engine keeps a place or a neighbour."""
    cycle, shift = divmod(round_number, len(engines))
    order = engines[::-1] if cycle % 2 else engines
    return order[shift:] + order[:shift]


def race(
    job: Job, expected: Tensors, engines: list[str], rounds: int, turn_seconds: float
) -> dict[str, Entry]:
    entries = {engine: Entry() for engine in engines}
    with ExitStack() as stack:
        workers = {engine: stack.enter_context(Worker(engine)) for engine in engines}
        for engine in engines:
            _qualify(workers[engine], entries[engine], job, expected)
        for round_number in range(rounds):
            for engine in turn_order(engines, round_number):
                _take_turn(workers[engine], entries[engine], turn_seconds)
    return entries


def _qualify(worker: Worker, entry: Entry, job: Job, expected: Tensors) -> None:
    try:
        loaded = worker.load(job)
    except BenchError as failure:
        entry.failure = str(failure)
        return
    entry.version = loaded.version
    error = relative_error(loaded.outputs, expected)
    if error <= TOLERANCE:
        entry.error = error
    else:
        entry.failure = f"relative L2 error {error:.1e} against {REFERENCE} is over {TOLERANCE:.0e}"


def _take_turn(worker: Worker, entry: Entry, seconds: float) -> None:
    if entry.failure:
        return
    try:
        entry.seconds.append(worker.time(seconds))
    except BenchError as failure:
        entry.failure = str(failure)
        entry.seconds.clear()
