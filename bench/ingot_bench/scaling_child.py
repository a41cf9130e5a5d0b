"""Loads and runs one model on a thread with a small stack, and prints a scaling.Cost as JSON."""

import json
import re
import resource
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import ingot

STACK_BYTES = 256 * 1024


def _seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def _peak_bytes() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _load_and_run(path: str, jit: bool) -> dict[str, object]:
    held, start = _peak_bytes(), _seconds()
    model = ingot.load(path, threads=1, jit=jit)
    load_seconds = _seconds() - start
    feeds = dict.fromkeys((port.name for port in model.inputs), np.ones((2, 4), np.float32))
    start = _seconds()
    model.run(feeds)
    return {
        "load_seconds": load_seconds,
        "run_seconds": _seconds() - start,
        "peak_bytes": _peak_bytes() - held,
        "backend": model.stats["backend"],
    }


if __name__ == "__main__":
    threading.stack_size(STACK_BYTES)
    with ThreadPoolExecutor(1) as thread:
        print(json.dumps(thread.submit(_load_and_run, sys.argv[1], sys.argv[2] == "1").result()))
