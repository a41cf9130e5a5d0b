"""The same bits at any thread count, on graphs that are large enough to be cut up."""

import ctypes
import ctypes.util
import json
import platform

import numpy as np
import pytest

import graphs
import ingot
from graphs import normal

THREAD_COUNTS = [2, 3, 5, 8, 17]

# Each is a graph, its weights, and the shape of x. Most sizes are prime, so that tasks are uneven.
CASES = {
    "winograd": ("y = Conv <pads = [1, 1, 1, 1]> (x, w)", {"w": (72, 64, 3, 3)}, (1, 64, 29, 31)),
    "strided": ("y = Conv <strides = [2, 2]> (x, w)", {"w": (40, 3, 7, 7)}, (2, 3, 67, 71)),
    "grouped": ("y = Conv <group = 4> (x, w)", {"w": (88, 16, 3, 3)}, (1, 64, 23, 29)),
    "transposed": ("y = ConvTranspose <strides = [2, 2]> (x, w)", {"w": (48, 24, 4, 4)}, (1, 48, 23, 29)),
    "bands": (
        """a = Conv (x, expand)  b = Relu (a)  c = Conv <pads = [1, 1, 1, 1], group = 96> (b, depthwise)
           d = Relu (c)  y = Conv (d, project)""",
        {"expand": (96, 16, 1, 1), "depthwise": (96, 1, 3, 3), "project": (24, 96, 1, 1)},
        (1, 16, 109, 113),
    ),
    "pools": (
        "a = AveragePool <kernel_shape = [3, 3]> (x)  y = GlobalAveragePool (a)",
        {},
        (1, 88, 53, 59),
    ),
    "deep product": ("a = MatMul (x, w)  y = Erf (a)", {"w": (1301, 203)}, (131, 1301)),
    "one row": ("y = MatMul (x, w)", {"w": (1301, 1009)}, (1, 1301)),
    "attention": (
        "k = Transpose <perm = [0, 2, 1]> (x)  s = MatMul (x, k)  p = Softmax (s)  y = MatMul (p, x)",
        {},
        (7, 211, 44),
    ),
    "rows": ("a = Tanh (x)  y = LayerNormalization (a, gain)", {"gain": (1009,)}, (307, 1009)),
    "columns": ("a = Exp (x)  y = ReduceLogSumExp <keepdims = 0> (a, first)", {}, (307, 1009)),
    "everything summed": ("a = Sin (x)  y = ReduceSum (a)", {}, (307, 1009)),
    "running sums": ("y = CumSum (x, one)", {}, (307, 1009)),
    "recurrence": (
        'y = LSTM <hidden_size = 104, direction = "bidirectional"> (x, w, r)',
        {"w": (2, 416, 67), "r": (2, 416, 104)},
        (11, 13, 67),
    ),
}


def build(nodes, shapes, input_shape):
    weights = {name: normal(*shape) / 16 for name, shape in shapes.items()}
    dims = ", ".join(map(str, input_shape))
    return graphs.parse(f"(float[{dims}] x) => (y) {{ {nodes} }}", **weights, first=[0], one=1)


def bits(outputs):
    return {name: value.tobytes() for name, value in outputs.items()}


def run_and_count_tasks(model, feeds, trace):
    with ingot.profile(level=ingot.TASK_LEVEL) as profile:
        outputs = model.run(feeds)
    profile.export_trace(trace)
    return bits(outputs), sum(
        event["name"] == "task" for event in json.loads(trace.read_text())["traceEvents"]
    )


@pytest.mark.parametrize("jit", [True, False])
@pytest.mark.parametrize("name", CASES)
def test_the_same_bits(name, jit, tmp_path):
    source, feeds = graphs.source(build(*CASES[name])), {"x": normal(*CASES[name][2])}
    alone = ingot.load(source, threads=1, jit=jit).run(feeds)
    assert all(np.isfinite(value).all() for value in alone.values())
    for threads in THREAD_COUNTS:
        model = ingot.load(source, threads=threads, jit=jit)
        shared, tasks = run_and_count_tasks(model, feeds, tmp_path / "trace.json")
        assert shared == bits(alone), f"on {threads} threads"
        assert tasks > 1 or name == "everything summed"  # whose one row is never cut


def test_workers_round_as_the_caller_does():
    upward = {"x86_64": 0x800, "aarch64": 0x400000}[platform.machine()]
    set_rounding = ctypes.CDLL(ctypes.util.find_library("m")).fesetround
    model, feeds = graphs.parse("(float[n] x) => (y) { e = Erf (x)  y = Div (e, x) }"), {"x": normal(1 << 20)}
    alone, shared = (graphs.load(model, threads=threads) for threads in (1, 2))
    nearest = bits(alone.run(feeds))
    assert set_rounding(upward) == 0
    try:
        expected = bits(alone.run(feeds))
        agree = all(bits(shared.run(feeds)) == expected for _ in range(20))
    finally:
        set_rounding(0)
    assert agree and expected != nearest
    assert bits(shared.run(feeds)) == nearest
