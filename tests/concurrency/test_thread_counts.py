"""The same bits at any thread count, on graphs that are large enough to be cut up.

Run as a script, this prints what each case gives. The tests do that with many_processors.c preloaded.
"""

import ctypes
import ctypes.util
import hashlib
import json
import os
import platform
import sys
from pathlib import Path

import numpy as np
import pytest

import graphs
import ingot
from graphs import normal
from programs import output

THREAD_COUNTS = [1, 2, 3, 5, 8, 17]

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
    "one row": ("y = MatMul (x, w)", {"w": (1301, 1109)}, (1, 1301)),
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


def graph_of(nodes, shapes, input_shape):
    weights = {name: normal(*shape) / 16 for name, shape in shapes.items()}
    dims = ", ".join(map(str, input_shape))
    return graphs.parse(f"(float[{dims}] x) => (y) {{ {nodes} }}", **weights, first=[0], one=1)


def bits(outputs):
    return hashlib.sha256(outputs["y"].tobytes()).hexdigest()


def observe(name, jit, trace):
    """For each thread count: the result's digest, the tasks, and the most threads that shared a kernel."""
    source, feeds = graphs.source(graph_of(*CASES[name])), {"x": normal(*CASES[name][2])}
    for threads in THREAD_COUNTS:
        model = ingot.load(source, threads=threads, jit=jit)
        with ingot.profile(level=ingot.TASK_LEVEL) as profile:
            outputs = model.run(feeds)
        assert np.isfinite(outputs["y"]).all()
        profile.export_trace(trace)
        events = json.loads(trace.read_text())["traceEvents"]
        yield {
            "bits": bits(outputs),
            "tasks": sum(event["name"] == "task" for event in events),
            "sharers": max(event.get("args", {}).get("threads", 0) for event in events),
        }


@pytest.fixture(scope="module")
def observed(build, tmp_path_factory):
    preload = f"{os.environ.get('LD_PRELOAD', '')} {build}/tests/libmany_processors.so"
    environment = os.environ | {"LD_PRELOAD": preload.strip()}
    return json.loads(output(sys.executable, __file__, tmp_path_factory.mktemp("traces"), env=environment))


@pytest.mark.parametrize("jit", [True, False])
@pytest.mark.parametrize("name", CASES)
def test_the_same_bits(observed, name, jit):
    alone, *shared = observed[f"{name} {jit}"]
    assert [each["bits"] for each in shared] == [alone["bits"]] * len(shared)
    if name != "everything summed":  # whose one row is never cut
        assert all(each["tasks"] > 1 for each in shared)
        assert shared[-1]["sharers"] > 2


def test_every_count_was_reached(observed):
    assert [each["sharers"] for each in observed["one row True"]] == THREAD_COUNTS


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


if __name__ == "__main__":
    trace = Path(sys.argv[1], "trace.json")
    print(
        json.dumps(
            {f"{name} {jit}": list(observe(name, jit, trace)) for name in CASES for jit in (True, False)}
        )
    )
