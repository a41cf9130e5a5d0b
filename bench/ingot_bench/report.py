"""Turns the races' latencies into ratios, and writes them as Markdown and JSON."""

import json
import os
import platform
import re
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np

from . import BenchError
from .engines import PEERS
from .race import Entry

FASTER_PEER = "faster peer"
GOAL_PAIR = ("ingot", FASTER_PEER)


@dataclass(frozen=True)
class Row:
    workload: str
    threads: int
    entries: dict[str, Entry]
    goal: float = 1.0  # the least speed over the faster peer


@dataclass(frozen=True)
class Settings:
    engines: list[str]
    batch: int
    rounds: int
    turn_seconds: float


@dataclass(frozen=True)
class Speedup:
    """The median and quartiles of the rounds' ratios; above 1, the subject is the faster."""

    median: float
    lower_quartile: float
    upper_quartile: float


def comparisons(engines: list[str]) -> list[tuple[str, str]]:
    """(subject, rival) pairs. The subjects are Ingot's engines or, without them, the first one."""
    subjects = [engine for engine in engines if engine.startswith("ingot")] or engines[:1]
    rivals = [engine for engine in engines if engine not in subjects]
    if set(PEERS) <= set(rivals):
        rivals.append(FASTER_PEER)
    return [(subject, rival) for subject in subjects for rival in rivals]


def speedup(entries: dict[str, Entry], subject: str, rival: str) -> Speedup | None:
    """None if an engine that it needs has failed. A peer that fails leaves the other as the faster."""
    rivals = [
        engine for engine in (PEERS if rival == FASTER_PEER else [rival]) if not entries[engine].failure
    ]
    if entries[subject].failure or not rivals:
        return None
    # One peer stands for the whole race: the better of each round would count noise as speed.
    rival_seconds = min((entries[engine].seconds for engine in rivals), key=median)
    ratios = np.divide(rival_seconds, entries[subject].seconds)
    return Speedup(*np.percentile(ratios, [50, 25, 75]).tolist())


def machine() -> dict[str, str | int]:
    name = re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return {
        "cpu": name[1] if name else platform.machine(),
        "usable_cpus": len(os.sched_getaffinity(0)),
        "system": platform.platform(),
        "python": platform.python_version(),
    }


def to_markdown(rows: list[Row], settings: Settings) -> str:
    pairs = comparisons(settings.engines)
    header = ["model", "threads"]
    header += [f"{engine}, ms" for engine in settings.engines]
    header += [f"{subject} over {rival}" for subject, rival in pairs]
    has_goals = GOAL_PAIR in pairs
    header += ["goal", "share of FMA peak"] * has_goals
    table = [header, ["---"] + ["---:"] * (len(header) - 1)]
    table += [_cells(row, settings.engines, pairs) + (_goal_cells(row) if has_goals else []) for row in rows]
    if pairs and len(rows) > 1:
        blanks = [""] * (1 + len(settings.engines))
        means = [_mean_cell(rows, *pair) for pair in pairs]
        table.append(["geometric mean", *blanks, *means, *["", ""] * has_goals])
    lines = ["| " + " | ".join(cells) + " |" for cells in table]
    return "\n".join([*lines, "", *_notes(rows, settings)])


def to_json(rows: list[Row], settings: Settings) -> str:
    def describe(row: Row) -> dict[str, object]:
        speedups = [
            {"engine": subject, "over": rival, **asdict(found)}
            for subject, rival in comparisons(settings.engines)
            if (found := speedup(row.entries, subject, rival))
        ]
        return {**asdict(row), "speedups": speedups}

    races = [describe(row) for row in rows]
    return json.dumps({"machine": machine(), **asdict(settings), "races": races}, indent=2) + "\n"


def _cells(row: Row, engines: list[str], pairs: list[tuple[str, str]]) -> list[str]:
    cells = [row.workload, str(row.threads)]
    for engine in engines:
        entry = row.entries[engine]
        cells.append("failed" if entry.failure else milliseconds(median(entry.seconds)))
    return cells + [speedup_cell(speedup(row.entries, *pair)) for pair in pairs]


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.2f}" if seconds >= 1e-3 else f"{seconds * 1e3:#.3g}"


def _goal_cells(row: Row) -> list[str]:
    found = speedup(row.entries, *GOAL_PAIR)
    missed = "" if found and found.median >= row.goal else ", missed"
    share = row.entries["ingot"].peak_share
    return [f"{row.goal:.2f}x{missed}", f"{share:.0%}" if share else "-"]


def speedup_cell(found: Speedup | None) -> str:
    if not found:
        return "-"
    return f"{found.median:.2f}x ({found.lower_quartile:.2f}-{found.upper_quartile:.2f})"


def _mean_cell(rows: list[Row], subject: str, rival: str) -> str:
    found = [speedup(row.entries, subject, rival) for row in rows]
    return f"{geometric_mean(each.median for each in found):.2f}x" if all(found) else "-"


def _notes(rows: list[Row], settings: Settings) -> list[str]:
    host = machine()
    notes = [
        f"- Batch {settings.batch}. Speed is the median of {settings.rounds} rounds' "
        "ratios, with their quartiles.",
        f"- {host['cpu']}, {host['usable_cpus']} usable CPUs; {host['system']}; Python {host['python']}.",
    ]
    for engine in settings.engines:
        passed = [row.entries[engine] for row in rows if not row.entries[engine].failure]
        for measure in sorted({entry.measure for entry in passed}):
            worst = max(entry.error for entry in passed if entry.measure == measure)
            notes.append(f"- {engine} {passed[0].version}: {measure} at most {worst:.1e}.")
    return notes + [
        f"- FAILED: {engine} on {row.workload}, threads {row.threads}: {' '.join(entry.failure.split())}"
        for row in rows
        for engine, entry in row.entries.items()
        if entry.failure
    ]


def print_parts(threads: int, parts: dict[str, Callable[[], Iterable[str]]]) -> bool:
    """Prints each part's lines as they come, or its failure. Returns whether all passed."""
    print(f"{machine()['cpu']}, threads {threads}")
    passed = True
    for name, part in parts.items():
        try:
            for line in part():
                print(f"- {name}: {line}", flush=True)
        except BenchError as failure:
            print(f"- {name}: FAILED: {failure}", flush=True)
            passed = False
    return passed
