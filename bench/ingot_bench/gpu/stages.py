"""Checks each subject, runs them all under the sanitizer, and then races them.

PyTorch's compiler may use up the time, so the races come last. Rows are printed as they come, and a failure
ends only its own row, so one run tells all that it can.
"""

import argparse
import tempfile
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import torch

import ingot

from .. import BenchError
from ..accuracy import TOLERANCE
from . import contest, sanitizer
from .subjects import FORMULAS, MAKERS, NETWORKS, Subject

RIVALS = ["copy", "eager", "compiled"]
# The least speed over each rival.
MEMORY_GOALS = {"copy": 0.85}
NETWORK_GOALS = {"eager": 1.5, "compiled": 1.0}

say = partial(print, flush=True)


def speed_cell(seconds: dict[str, list[float]], rival: str, goal: float | None) -> str:
    if rival not in seconds:
        return ""
    low, middle, high = np.percentile(np.divide(seconds[rival], seconds["ingot"]), [25, 50, 75])
    show = "{:.0%}".format if rival == "copy" else "{:.2f}x".format
    verdict = f", {'meets' if middle >= goal else 'misses'} {show(goal)}" if goal else ""
    return f"{show(middle)} ({show(low)} to {show(high)}){verdict}"


class Run:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.folder = options, folder
        self.peer = contest.Peer.beside(options.device, options.compile_mode)
        self.subjects: dict[str, Subject] = {}
        self.failures: list[str] = []

    def attempt(self, name: str, work: Callable[[], None]) -> bool:
        try:
            work()
        except (BenchError, ingot.Error) as error:
            self.failures.append(f"{name}: {error}")
        except Exception:
            self.failures.append(f"{name}: {traceback.format_exc(-3)}")
        else:
            return True
        return False

    def make(self, name: str, small: bool) -> Subject:
        return MAKERS[name](Path(tempfile.mkdtemp(dir=self.folder)), small)

    def check(self, name: str, cells: list[str]) -> None:
        """A memory-bound graph is checked on few rows here, and on all of them before its race."""
        self.subjects[name] = self.make(name, self.options.small or name in FORMULAS)
        case = self.subjects[name].case
        limit = 0 if case.preprocess else TOLERANCE
        cells.append(
            f"{contest.require_close('Ingot', case.run(self.options.device), case.run('cpu'), limit):.1e}"
        )

    def measure(self, name: str, cells: list[str]) -> None:
        """Adds to the row's cells as far as it gets."""
        options = self.options
        subject = self.make(name, options.small) if name in FORMULAS else self.subjects[name]
        case = subject.case
        expected = case.run("cpu")
        model = case.load(options.device)
        with torch.no_grad():
            engines = {"ingot": contest.ingot_engine(model, options.device, case.feeds, expected)}
            engines |= self.peer.engines(subject, expected)
            if name not in NETWORKS:
                engines["copy"] = self.peer.copy(
                    sum(each.nbytes for each in [*case.feeds.values(), *expected.values()])
                )
            seconds = contest.race(engines, options.rounds, options.turn_ms / 1e3)
        goals = NETWORK_GOALS if name in NETWORKS else MEMORY_GOALS
        cells.append(f"{median(seconds['ingot']) * 1e3:.3f}")
        cells += [speed_cell(seconds, rival, goals.get(rival)) for rival in RIVALS]

    def table(self, names: list[str], fill: Callable[[str, list[str]], None], headings: list[str]) -> None:
        say("| " + " | ".join(["model", *headings]) + " |")
        say("|---" * (1 + len(headings)) + "|")
        for name in names:
            cells = [name]
            if not self.attempt(name, partial(fill, name, cells)):
                cells.append("failed")
            say("| " + " | ".join(cells + [""] * (1 + len(headings) - len(cells))) + " |")
            torch.cuda.empty_cache()  # Ingot allocates from the same device

    def sanitize(self) -> None:
        if not self.options.device.startswith("cuda") and not self.options.sanitizer:
            say("compute-sanitizer was not run: it serves only CUDA.")
            return
        program = sanitizer.find(self.options.sanitizer)
        cases = [subject.case for subject in self.subjects.values()]
        for tool in sanitizer.TOOLS:
            work = partial(sanitizer.run, program, tool, self.options.device, cases, self.folder)
            say(f"{tool}, on {len(cases)} models: {'clean' if self.attempt(tool, work) else 'failed'}")


def run(options: argparse.Namespace) -> bool:
    if unknown := [name for name in options.only or [] if name not in MAKERS]:
        raise BenchError(f"there is no row {unknown[0]!r}; there are {', '.join(map(repr, MAKERS))}")
    with tempfile.TemporaryDirectory() as folder:
        this = Run(options, Path(folder))
        say(
            f"Ingot {ingot.__version__} on {options.device}; PyTorch {torch.__version__} on "
            f"{this.peer.device}, compiled in the mode {options.compile_mode}; float32, TF32 off"
            f"{'; small stand-ins, whose speeds say nothing' if options.small else ''}"
        )
        found = [each for each in ingot.devices()["devices"] if each["name"] == options.device]
        say(*(f"{each['name']} is {each['product']}" for each in found), end="\n\n")
        try:
            this.table(options.only or list(MAKERS), this.check, ["error against the CPU"])
            say()
            this.attempt("sanitizer", this.sanitize)
            say()
            raced = [name for name, subject in this.subjects.items() if subject.function]
            this.table(raced, this.measure, ["ms", "share of copy bandwidth", "over eager", "over compiled"])
        finally:
            for failure in this.failures:
                say(f"\nFailed: {failure}")
    return not this.failures
