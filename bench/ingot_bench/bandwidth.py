"""Memory-bound graphs, written out in elementary operators, against the peers and a plain copy."""

import argparse
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np
import onnx

from . import BenchError
from .accuracy import TOLERANCE, relative_error
from .engines import PEERS, Job
from .options import add_count
from .race import reference_outputs
from .rounds import take_turns
from .worker import Worker

ROWS, WIDTH = 32768, 1024  # 128 MiB a tensor
TURN_SECONDS = 0.15
# glibc streams its stores only past a threshold, 192 MiB on an EPYC, and copies half as fast below it.
COPY_BYTES = 256 << 20

# Each reads x, and perhaps z and the vector v.
GRAPHS = {
    "add": "y = Add (x, z)",
    "residual + RMSNorm": """r = Add (x, z)  q = Mul (r, r)  m = ReduceMean (q, last)  e = Add (m, half)
        s = Sqrt (e)  d = Div (r, s)  y = Mul (d, v)""",
    "layer norm": """m = ReduceMean (x, last)  d = Sub (x, m)  q = Mul (d, d)  w = ReduceMean (q, last)
        e = Add (w, half)  s = Sqrt (e)  n = Div (d, s)  y = Mul (n, v)""",
    "scaled, masked softmax": """s = Mul (x, half)  a = Add (s, v)  m = ReduceMax (a, last)  d = Sub (a, m)
        e = Exp (d)  t = ReduceSum (e, last)  y = Div (e, t)""",
    "rotary embedding": """a, b = Split <axis=1, num_outputs=2> (x)  n = Neg (b)  r = Concat <axis=1> (n, a)
        c = Mul (x, v)  s = Mul (r, half)  y = Add (c, s)""",
    "gated SiLU": "s = Sigmoid (x)  g = Mul (s, x)  y = Mul (g, z)",
    "sum of squares over the outer axis": "d = Sub (x, z)  q = Mul (d, d)  y = ReduceSum (q, first)",
}
CONSTANTS = {"half": "float half = {0.5}", "last": "int64[1] last = {-1}", "first": "int64[1] first = {0}"}
ENGINES = ["ingot", "ingot-no-cache-hints", *PEERS]


def write_job(nodes: str, folder: Path, rows: int = ROWS) -> Job:
    shapes = {"x": (rows, WIDTH), "z": (rows, WIDTH), "v": (WIDTH,)}
    shapes = {name: shape for name, shape in shapes.items() if f"({name}," in nodes or f"{name})" in nodes}
    inputs = ", ".join(f"float[{'rows, ' * (name != 'v')}{WIDTH}] {name}" for name in shapes)
    constants = ", ".join(text for name, text in CONSTANTS.items() if name in nodes)
    constants = f"<{constants}>" if constants else ""
    header = '<ir_version: 10, opset_import: ["": 18]>'
    path = folder / "model.onnx"
    onnx.save(
        onnx.parser.parse_model(f"{header} g ({inputs}) => (float[?, ?] y) {constants} {{ {nodes} }}"), path
    )
    random = np.random.default_rng(0)
    feeds = {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    return Job(path, feeds, {"rows": rows}, threads=1)


def measure(job: Job, rounds: int) -> dict[str, list[float]]:
    """Each round's latency for each engine, and the time that as many bytes take at a copy's rate."""
    expected = reference_outputs(job)
    moved = sum(tensor.nbytes for tensor in [*job.feeds.values(), *expected.values()])
    with ExitStack() as stack:
        workers = {engine: stack.enter_context(Worker(engine)) for engine in [*ENGINES, "copy"]}
        for engine in ENGINES:
            error = relative_error(workers[engine].load(job).outputs, expected)
            if not error <= TOLERANCE:
                raise BenchError(f"{engine} has a relative L2 error of {error:.1e}")
        workers["copy"].load(Job(job.path, {}, {"bytes": COPY_BYTES}, threads=1))
        seconds = take_turns(
            {name: partial(each.time, TURN_SECONDS) for name, each in workers.items()}, rounds
        )
    seconds["copy"] = [turn * moved / (2 * COPY_BYTES) for turn in seconds["copy"]]
    return seconds


def table(rounds: int) -> Iterator[str]:
    yield "| graph | ms | share of copy bandwidth | over the faster peer | gain from cache hints |"
    yield "|---|---:|---:|---:|---:|"
    speedups = []
    for name, nodes in GRAPHS.items():
        with tempfile.TemporaryDirectory() as folder:
            seconds = measure(write_job(nodes, Path(folder)), rounds)
        peer = min(PEERS, key=lambda engine, seconds=seconds: median(seconds[engine]))
        copy, speedup, gain = (
            median(np.divide(seconds[rival], seconds["ingot"]))
            for rival in ("copy", peer, "ingot-no-cache-hints")
        )
        speedups.append(speedup)
        yield f"| {name} | {median(seconds['ingot']) * 1e3:.1f} | {copy:.0%} | {speedup:.2f}x | {gain:.2f}x |"
    yield f"| geometric mean | | | {geometric_mean(speedups):.2f}x | |"


def run(options: argparse.Namespace) -> bool:
    for line in table(options.rounds):
        print(line, flush=True)
    return True


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=run)
    add_count(parser, "--rounds", 10)
