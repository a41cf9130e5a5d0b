"""What a service does again and again, for the measurement of memory.

A case is prepared for a number of different shapes, and gives a function that repeats it. The first repeats,
as many as that number, meet each of the shapes.
"""

import itertools
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

if TYPE_CHECKING:
    import ingot

Repeat: TypeAlias = Callable[[int], None]

NETWORK = """(float[n, t, 8] x, int64[k] rows) => (y, found) {
    flipped = Transpose <perm = [0, 2, 1]> (x)  scores = MatMul (x, flipped)  shares = Softmax (scores)
    mixed = MatMul (shares, x)  y = Gather (mixed, rows)  found = NonZero (y) }"""
CONTAINERS = """(seq(float[?]) items, string[n] words) => (seq(float[?]) longer, joined) {
    first = ConcatFromSequence <axis = 0> (items)  longer = SequenceInsert (items, first)
    joined = StringConcat (words, words) }"""
REDUCTION = "(float[2, 2, 2, 2, 2, 2] x, int64[2] axes) => (y) { y = ReduceSum <keepdims = 0> (x, axes) }"
LOOP = """(float[8] x, int64 trips) => (y) {
    y = Loop (trips, , x) <body = body (int64 i, bool c, float[8] h) => (c, g) {
        odd = Cast <to = 9> (i)
        g = If (odd) <then_branch = a () => (p) { p = Neg (h) },
                      else_branch = b () => (q) { q = Abs (h) }> }> }"""
MOST_TOKENS = 16


def source(graph: str) -> bytes:
    import onnx.parser

    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 20]> g {graph}').SerializeToString()


def load(model: bytes, **options: Any) -> "ingot.Model":
    import ingot

    return ingot.load(model, threads=2, **options)


def feeds(number: int) -> dict[str, Any]:
    """Each number has a shape of its own."""
    rest, tokens = divmod(number, MOST_TOKENS)
    picked, batch = divmod(rest, MOST_TOKENS)
    return {"x": np.ones((1 + batch, 1 + tokens, 8), np.float32), "rows": np.zeros(1 + picked, np.int64)}


def refuse(call: Callable[[], object]) -> None:
    import ingot

    with suppress(ingot.Error):
        call()
        raise AssertionError("it was not refused")


def cycling(step: Callable[[int], object], period: int) -> Repeat:
    def repeat(times: int) -> None:
        for number in range(times):
            step(number % period)

    return repeat


def runs(shapes: int, **options: Any) -> Repeat:
    model = load(source(NETWORK), **options)
    return cycling(lambda number: model.run(feeds(number)), shapes)


def container_runs(shapes: int) -> Repeat:
    model = load(source(CONTAINERS))

    def step(number: int) -> None:
        items = [np.ones(number // 4, np.float32)] * (1 + number % 4)
        model.run({"items": items, "words": np.array(["word"] * (1 + number % 8), object)})

    return cycling(step, shapes)


def refused_runs(_: int) -> Repeat:
    model = load(source(NETWORK), max_run_bytes=8 << 20)
    good, cancel = feeds(0), threading.Event()
    cancel.set()
    calls = [
        partial(model.run, {"x": good["x"]}),
        partial(model.run, good | {"rows": np.array([7])}),
        partial(model.run, good | {"x": np.ones((1 << 12, 64, 8), np.float32)}),
        partial(model.run, good, cancel=cancel),
    ]
    return cycling(lambda number: refuse(calls[number]), len(calls))


def variants(_: int) -> Repeat:
    """There are more of them than a model keeps, so each run makes one and frees one."""
    model, x = load(source(REDUCTION)), np.ones((2,) * 6, np.float32)
    choices = [np.array(axes) for axes in itertools.permutations(range(6), 2) if axes[0] > 2 or axes[1] > 4]
    for axes in choices:
        model.run({"x": x, "axes": axes})
    return cycling(lambda number: model.run({"x": x, "axes": choices[number]}), len(choices))


def loop(_: int) -> Repeat:
    model = load(source(LOOP))
    return lambda times: model.run({"x": np.ones(8, np.float32), "trips": np.int64(times)})


def loads(shapes: int, **options: Any) -> Repeat:
    model = source(NETWORK)
    return cycling(lambda number: load(model, **options).run(feeds(number)), shapes)


def refused_loads(_: int) -> Repeat:
    model = source(NETWORK)
    calls = [
        partial(load, model[: len(model) // 2]),
        partial(load, source(NETWORK.replace("NonZero", "Unheard"))),
        partial(load, model, outputs=["absent"]),
    ]
    return cycling(lambda number: refuse(calls[number]), len(calls))


def profiles(_: int) -> Repeat:
    import ingot

    model, numbers = source(NETWORK), itertools.count()

    def step(_: int) -> None:
        with ingot.profile(), ingot.record_event(f"request {next(numbers)}"):
            load(model).run(feeds(0))

    return cycling(step, 1)


def brief_threads(_: int) -> Repeat:
    model = load(source(NETWORK))

    def serve() -> None:
        model.run(feeds(0))
        refuse(partial(model.run, {}))

    def step(_: int) -> None:
        thread = threading.Thread(target=serve)
        thread.start()
        thread.join()
        # join() returns before the system's thread ends. Were the next to start by then, the C library would
        # map another stack and another heap for it, and keep them.
        while os.path.exists(f"/proc/self/task/{thread.native_id}"):
            os.sched_yield()

    return cycling(step, 1)


class Case(NamedTuple):
    description: str
    times: int
    prepare: Callable[[int], Repeat]


CASES = {
    "runs": Case("runs, each shape ten times", 100_000, runs),
    "evaluator-runs": Case("the same with the evaluator", 100_000, partial(runs, jit=False)),
    "containers": Case("the same with sequences and strings", 100_000, container_runs),
    "refused-runs": Case("runs that are refused", 100_000, refused_runs),
    "variants": Case("runs that each specialise the model", 1_000, variants),
    "loop": Case("iterations of a Loop", 1_000_000, loop),
    "loads": Case("a load, a run and a free", 1_000, loads),
    "evaluator-loads": Case("the same with the evaluator", 1_000, partial(loads, jit=False)),
    "profiles": Case("the same, profiled under a new name", 1_000, profiles),
    "refused-loads": Case("loads that are refused", 1_000, refused_loads),
    "threads": Case("threads that run the model and end", 1_000, brief_threads),
}
