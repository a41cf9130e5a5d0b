"""Interleaved rounds of turns, less those in which something else slowed the machine."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from statistics import median
from typing import TypeVar

import numpy as np

Key = TypeVar("Key")
Figure = TypeVar("Figure")

PROBE_SIDE = 128  # a product of this size stays in L2, and takes some tens of microseconds
PROBE_REPEATS = 5
PROBED_CORES = 4
DISTURBED = (
    1.25  # a probe's time over the quiet one. Quiet cores stay within 1.2, and a busy sibling gives 1.9
)


class Probe:
    """Times a short run of FMAs. A busy sibling thread or a lowered clock slows it."""

    def __init__(self) -> None:
        self._matrices = np.ones((3, PROBE_SIDE, PROBE_SIDE), np.float32)
        self._history: list[float] = []
        self.kept = self.dropped = self.kept_though_disturbed = 0  # rounds

    def seconds(self) -> float:
        """On the slowest core."""
        allowed = os.sched_getaffinity(0)
        try:
            self._history.append(max(map(self._seconds_on, sorted(allowed)[:PROBED_CORES])))
        finally:
            os.sched_setaffinity(0, allowed)
        return self._history[-1]

    def limit(self) -> float:
        """A probe that takes longer is disturbed. The quiet time is the lowest decile of all so far."""
        return DISTURBED * float(np.quantile(self._history, 0.1))

    def note(self) -> str:
        kept = f" {self.kept_though_disturbed} more were disturbed but kept, for lack of quiet ones."
        dropped = f"- {self.dropped} of {self.kept + self.dropped} rounds were dropped as disturbed."
        return dropped + kept * bool(self.kept_though_disturbed)

    def _seconds_on(self, core: int) -> float:
        os.sched_setaffinity(0, [core])
        times = []
        for _ in range(PROBE_REPEATS):
            start = time.perf_counter()
            np.matmul(*self._matrices)
            times.append(time.perf_counter() - start)
        return median(times)


PROBE = Probe()


def turn_order(engines: Sequence[Key], round_number: int) -> list[Key]:
    """Rotates each round and reverses each cycle, so no engine keeps a place or a neighbour."""
    cycle, shift = divmod(round_number, len(engines))
    order = list(engines[::-1] if cycle % 2 else engines)
    return order[shift:] + order[:shift]


def take_turns(
    turns: Mapping[Key, Callable[[], Figure]], rounds: int, probe: Probe = PROBE
) -> dict[Key, list[Figure]]:
    """Each turn's figure in each of `rounds` rounds.

    The probe runs before and after every turn. A round that it finds disturbed is taken again, up to as many
    times in all as there are rounds, and the quietest are kept. The figures have no say in that.
    """
    taken: list[tuple[float, dict[Key, Figure]]] = []
    while len(taken) < 2 * rounds:
        probes, figures = [probe.seconds()], {}
        for key in turn_order(list(turns), len(taken)):
            figures[key] = turns[key]()
            probes.append(probe.seconds())
        taken.append((max(probes), figures))
        limit = probe.limit()
        if sum(slowest <= limit for slowest, _ in taken) >= rounds:
            break
    kept = sorted(taken, key=lambda each: each[0])[:rounds]
    probe.kept += rounds
    probe.dropped += len(taken) - rounds
    probe.kept_though_disturbed += sum(slowest > limit for slowest, _ in kept)
    return {key: [figures[key] for _, figures in kept] for key in turns}
