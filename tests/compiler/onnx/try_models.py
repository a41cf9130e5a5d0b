"""Loads and runs pickled models under caps on memory and time, and prints each one's outcome on a line.

    try_models.py FILE FIRST

A crash or a timeout ends the process, so the number of lines says which model is at fault.
"""

import os
import pickle
import resource
import signal
import sys
from pathlib import Path

import ingot

SECONDS = 20  # of processor time, for one model
BYTES = 1 << 30


class Interrupt(Exception):
    """Ends a run as Ctrl-C would."""


def interrupt(*_):
    raise Interrupt


def outcome(model, feeds, options, may_be_endless):
    try:
        loaded = ingot.load(model, threads=1, jit=False, **{"max_run_bytes": 32 << 20} | options)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.1 if may_be_endless else 0)
        loaded.run(feeds)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    except Exception as error:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        return f"{type(error).__name__} {str(error)!a}"
    return "result"


def main(path, first):
    attempts = pickle.loads(Path(path).read_bytes())[int(first) :]
    if "asan" not in os.environ.get("LD_PRELOAD", ""):  # it reserves terabytes as it goes
        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + BYTES, used + BYTES))
    signal.signal(signal.SIGVTALRM, interrupt)
    for attempt in attempts:
        signal.setitimer(signal.ITIMER_PROF, SECONDS)
        print(outcome(*attempt), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
