"""How a load's time and memory grow with the number of nodes. Each load is in a new process."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import BenchError
from .large_graphs import GRAPHS
from .options import add_counts, add_names

SIZES = [1_000, 10_000, 100_000]
MOST_UNLIKE_NODES = 10_000  # beyond it the C compiler alone takes a minute
HEADER = (
    "| graph | dims | back end | nodes | load, s | first run, ms | peak MiB | load, µs a node | KB a node |\n"
    "|---|---|---|---:|---:|---:|---:|---:|---:|"
)


@dataclass(frozen=True)
class Cost:
    """Times are of the processor, with the C compiler's. The peak is over what the process held before."""

    load_seconds: float
    run_seconds: float
    peak_bytes: int
    backend: str


def measure(path: Path, jit: bool) -> Cost:
    with tempfile.TemporaryDirectory() as cache:
        done = subprocess.run(
            [sys.executable, "-P", Path(__file__).with_name("scaling_child.py"), path, str(int(jit))],
            env=os.environ | {"INGOT_CACHE_DIR": cache},
            capture_output=True,
            text=True,
            check=False,
        )
    if done.returncode:
        raise BenchError(f"{path.stem} ended with status {done.returncode}: {done.stderr.strip()}")
    return Cost(**json.loads(done.stdout))


def row(name: str, nodes: int, symbolic: bool, jit: bool) -> str:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"{name}.onnx")
        path.write_bytes(GRAPHS[name](nodes).to_onnx("batch" if symbolic else "2"))
        cost = measure(path, jit)
    return (
        f"| {name} | {'symbolic' if symbolic else 'fixed'} | {cost.backend} | {nodes:,} "
        f"| {cost.load_seconds:.3f} | {cost.run_seconds * 1e3:.1f} | {cost.peak_bytes / 2**20:.0f} "
        f"| {cost.load_seconds / nodes * 1e6:.1f} | {cost.peak_bytes / nodes / 1e3:.1f} |"
    )


def table(names: Sequence[str], sizes: Sequence[int], symbolic: bool) -> Iterator[str]:
    """Every graph with the evaluator, and then with the compiler."""
    yield HEADER
    for jit in (False, True):
        for name in names:
            for nodes in sizes:
                if not (jit and name == "unlike-kernels" and nodes > MOST_UNLIKE_NODES):
                    yield row(name, nodes, symbolic, jit)


def run(options: argparse.Namespace) -> bool:
    for line in table(options.graphs, options.nodes, not options.fixed):
        print(line, flush=True)
    return True


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=run)
    add_names(parser, "--graphs", GRAPHS, list(GRAPHS))
    add_counts(parser, "--nodes", SIZES)
    parser.add_argument("--fixed", action="store_true", help="give the batch a size instead of a name")
