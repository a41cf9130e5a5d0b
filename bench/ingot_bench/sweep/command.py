"""`sweep`: draws the layers, races each, and lists the worst first."""

import argparse
import tempfile
import zlib
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np
import onnx

from .. import report
from ..engines import DEFAULT_ENGINES, Job
from ..options import add_count, add_names
from ..race import Entry, race_workers
from ..worker import Worker
from . import arithmetic, movement, products, windows
from .layer import Layer, UnrealisticError

GROUPS = {"windows": windows, "products": products, "arithmetic": arithmetic, "movement": movement}
FAMILIES = {name: family for group in GROUPS.values() for name, family in group.FAMILIES.items()}
LEVEL = 0.95  # a layer under this speed loses


@dataclass(frozen=True)
class Result:
    name: str
    description: str
    entries: dict[str, Entry]

    @property
    def speed(self) -> float:
        """0 if Ingot failed."""
        found = report.speedup(self.entries, "ingot", report.FASTER_PEER)
        return found.median if found else 0


def draw(family: str, seed: int, number: int, path: Path, threads: int = 1) -> tuple[str, Job]:
    """Writes a layer, which depends only on its family, seed and number, and describes it."""
    random = np.random.default_rng([seed, zlib.crc32(family.encode()), number])
    while True:
        with suppress(UnrealisticError):
            layer = Layer(random)
            FAMILIES[family](layer)
            description, model = layer.finish()
            break
    onnx.save(model, path)
    types = {str(array.dtype) for array in layer.feeds.values()}
    precision = next((name for name in ("float16", "float64") if name in types), "float32")
    return description, Job(path, layer.feeds, {}, threads, precision)


def to_markdown(results: list[Result], most: int) -> str:
    lines = [
        "| layer | speed | Ingot, ms | ONNX Runtime | OpenVINO | what it is |",
        "|---|---:|---:|---:|---:|---|",
    ]
    for result in sorted(results, key=lambda result: result.speed)[:most]:
        entries = result.entries.values()
        times = " | ".join(
            "-" if each.failure else report.milliseconds(median(each.seconds)) for each in entries
        )
        lines.append(f"| {result.name} | {result.speed:.2f}x | {times} | {result.description} |")
    lines.append("")
    if speeds := [result.speed for result in results if result.speed]:
        mean, losers = geometric_mean(speeds), sum(speed < LEVEL for speed in speeds)
        lines.append(
            f"- Over the faster peer, the geometric mean of {len(speeds)} layers is {mean:.2f}x, "
            f"their median is {median(speeds):.2f}x, and {losers} are under {LEVEL}x."
        )
    failed = (result for result in results if not result.speed)
    return "\n".join(lines + [f"- FAILED: {each.name}: {each.entries['ingot'].failure}" for each in failed])


def run(options: argparse.Namespace) -> bool:
    results = []
    with ExitStack() as stack:
        folder = options.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.mkdir(parents=True, exist_ok=True)
        workers = {engine: stack.enter_context(Worker(engine, forked=True)) for engine in DEFAULT_ENGINES}
        for family in options.families:
            for number in options.numbers or range(options.layers):
                name = f"{family}-{number}"
                description, job = draw(
                    family, options.seed, number, folder / f"{name}.onnx", options.threads
                )
                if options.keep:
                    np.savez(folder / f"{name}.npz", **job.feeds)
                entries = race_workers(workers, job, None, options.rounds, options.turn_ms / 1e3)
                results.append(Result(name, description, entries))
    print(to_markdown(results, options.worst))
    return all(result.speed for result in results)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=run)
    groups = {name: list(group.FAMILIES) for name, group in GROUPS.items()}
    add_names(parser, "--families", FAMILIES, list(FAMILIES), groups)
    add_count(parser, "--seed", 1)
    add_count(parser, "--layers", 5, "of each family")
    parser.add_argument("--numbers", nargs="+", type=int, help="race only these layers of each family")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave each layer's model and inputs here")
    add_count(parser, "--worst", 40, "layers to list")
    add_count(parser, "--threads", 1)
    add_count(parser, "--rounds", 3)
    add_count(parser, "--turn-ms", 3, "timed part of a turn")
