"""Whether a process grows while it runs, loads and frees models over and over."""

import argparse
import gc
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from .memory_cases import CASES
from .options import add_count, add_names

WARM_UP_SHARE = 10  # a tenth as many again come first
HEADER = (
    "| case | times | resident MiB before | KiB more | mappings more | descriptors more | threads more |\n"
    "|---|---:|---:|---:|---:|---:|---:|"
)


class Holdings(NamedTuple):
    resident_bytes: int
    mappings: int
    descriptors: int
    threads: int


def holdings() -> Holdings:
    gc.collect()
    process = Path("/proc/self")
    return Holdings(
        int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE"),
        (process / "maps").read_text().count("\n"),
        len(os.listdir(process / "fd")),
        len(os.listdir(process / "task")),
    )


def row(name: str, divisor: int) -> str:
    case = CASES[name]
    times = max(case.times // divisor, WARM_UP_SHARE)
    repeat = case.prepare(times // WARM_UP_SHARE)
    repeat(times // WARM_UP_SHARE)
    holdings()
    before = holdings()
    repeat(times)
    resident, *counts = (now - then for now, then in zip(holdings(), before, strict=True))
    cells = [f"{times:,}", f"{before.resident_bytes / 2**20:.1f}", resident // 1024, *counts]
    return f"| {case.description} | {' | '.join(map(str, cells))} |"


def run(options: argparse.Namespace) -> bool:
    print(HEADER)
    # Each case has a new process, in which no other has left free memory that would hide a leak.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as processes:
        for name in options.cases:
            print(processes.submit(row, name, options.divisor).result(), flush=True)
    return True


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=run)
    add_names(parser, "--cases", CASES, list(CASES))
    add_count(parser, "--divisor", 1, "repeat each case this many times less often")
