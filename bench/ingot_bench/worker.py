"""One engine in a process of its own, which is stopped except while it answers a request.

Engines keep their threads spinning after a run. Only a stopped process is sure to leave the cores
to the one that is being timed.
"""

import ctypes
import importlib
import multiprocessing
import os
import re
import signal
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection
from operator import methodcaller
from pathlib import Path
from typing import Any, Self

from . import BenchError
from .accuracy import Tensors
from .decoder_engines import DECODER_ENGINES
from .engines import ENGINES, READ, Job, Session, open_copy, open_read

PR_SET_PDEATHSIG = 1
WARM_UP_SHARE = 0.25  # of a turn's timed length; it refills the caches that the last engine used
TIMED_FROM_START = ["ingot", "onnxruntime"]  # importing them is no part of a load


@dataclass(frozen=True)
class Loaded:
    version: str
    outputs: Tensors
    seconds: float  # to load the model and give the first answer
    answer_seconds: float  # the first answer's part of that
    peak_bytes: int  # resident, of the whole process
    held_bytes: int  # the same, after the first answer
    bytes_before: int  # and before the load


class Worker:
    """A context manager, which kills the process on the way out. Call `load`, then `time`, and so on."""

    def __init__(self, engine: str, forked: bool = False) -> None:
        """A forked process need not import NumPy again, but its memory is not the engine's alone."""
        context = multiprocessing.get_context("fork" if forked else "spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(engine, far_end))
        self._process.start()
        far_end.close()
        self.pid = self._process.pid

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def load(self, job: Job) -> Loaded:
        return self._ask(job)

    def time(self, seconds: float, warm_up: bool = True) -> float:
        """The median latency, in seconds, of runs that go on for this long."""
        return self._ask(partial(_take_turn, seconds=seconds, warm_up=warm_up))

    def least_seconds(self) -> float | None:
        """What a run's arithmetic would take at the FMA peak, if the engine can tell."""
        return self._ask(methodcaller("least_seconds"))

    def _ask(self, request: Job | Callable[[Session], object]) -> Any:
        try:
            os.kill(self.pid, signal.SIGCONT)
            self._pipe.send(request)
            answer = self._pipe.recv()
        except (EOFError, ConnectionError, ProcessLookupError):
            self._process.join()
            raise BenchError(f"its process ended with status {self._process.exitcode}") from None
        os.kill(self.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        if isinstance(answer, BenchError):
            raise answer
        return answer


def _serve(engine: str, pipe: Connection) -> None:
    # A stopped process cannot notice that its parent has gone, so the kernel is asked to end it.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    while True:
        request = pipe.recv()
        try:
            if isinstance(request, Job):
                session = None  # the last model is freed before the next is loaded
                session, answer = _load(engine, request)
            else:
                answer = request(session)
        except Exception as error:  # each engine raises classes of its own
            answer = BenchError(f"{type(error).__name__}: {error}")
        pipe.send(answer)


def _load(engine: str, job: Job) -> tuple[Session, Loaded]:
    if (library := engine.partition("-")[0]) in TIMED_FROM_START:
        importlib.import_module(library)
    before = _resident_bytes("VmRSS")
    start = time.perf_counter()
    session = {**ENGINES, **DECODER_ENGINES, "copy": open_copy, READ: open_read}[engine](job)
    loaded = time.perf_counter()
    outputs = session.outputs()
    end = time.perf_counter()
    memory = _resident_bytes("VmHWM"), _resident_bytes("VmRSS"), before
    return session, Loaded(session.version, outputs, end - start, end - loaded, *memory)


def _resident_bytes(field: str) -> int:
    # getrusage() would count what the parent held when it started this process.
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _take_turn(session: Session, seconds: float, warm_up: bool) -> float:
    if warm_up:
        _latencies(session, seconds * WARM_UP_SHARE)
    return statistics.median(_latencies(session, seconds))


def _latencies(session: Session, seconds: float) -> list[float]:
    latencies: list[float] = []
    end = time.perf_counter() + seconds
    run = session.run
    while time.perf_counter() < end or not latencies:
        session.prepare()
        start = time.perf_counter()
        run()
        latencies.append(time.perf_counter() - start)
    return latencies
