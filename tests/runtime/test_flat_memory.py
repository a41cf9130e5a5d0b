"""Runs and loads leave nothing behind. `bench/run memory` does the same at full size."""

import json
import os
import sys

import numpy as np
import pytest

import graphs
from ingot_bench import memory
from programs import output

pytestmark = pytest.mark.unsanitized

# Prints, for each of the benchmark's cases, what the process has gained over a round of repeats.
COUNT_GROWTH = """if True:
    import ctypes, json, sys
    from ingot_bench.memory import CASES, holdings

    blocks, size = (ctypes.c_long.in_dll(ctypes.CDLL(None), f"meter_{name}") for name in ("blocks", "bytes"))

    def measure():
        sys._clear_type_cache()  # which keeps the names of attributes that C code has asked for
        return [*holdings()[1:], blocks.value, size.value]

    growth = {}
    for name, case in CASES.items():
        repeat, times = case.prepare(40), 40 if case.times <= 1000 else case.times // 100
        rounds = [(repeat(times), measure())[1] for _ in range(3)]
        growth[name] = [last - earlier for last, earlier in zip(rounds[2], rounds[1])]
        del repeat
    json.dump(growth, sys.stdout)"""


@pytest.mark.parametrize("backend", ["jit", "evaluator"])
def test_from_c(c_program, tmp_path, backend):
    model = graphs.parse(
        """(int64 n) => (y) { size = Unsqueeze (n, first)  ones = Expand (one, size)
            sums = CumSum (ones, zero)  y = Softmax (sums) }""",
        first=np.array([0]),
        one=np.float32(1),
        zero=np.int64(0),
    )
    printed = output(c_program("churn", "meter"), graphs.save(model, tmp_path), backend, "10", "1000", "300")
    *_, second, third = (line.split()[:2] for line in printed.splitlines())
    assert second == third


def test_from_python(c_program):
    """Python's own objects go through malloc too. Those that record the rounds are a dozen blocks at most."""
    environment = os.environ | {
        "LD_PRELOAD": str(c_program("meter", flags=["-shared", "-fPIC"])),
        "PYTHONMALLOC": "malloc",
    }
    growth = json.loads(output(sys.executable, "-c", COUNT_GROWTH, env=environment))
    assert list(growth) == list(memory.CASES)
    for name, (mappings, descriptors, threads, blocks, size) in growth.items():
        assert max(mappings, descriptors, threads) <= 0 and blocks <= 12 and size <= 8192, (
            name,
            growth[name],
        )


def test_a_row_of_the_benchmark_has_every_figure():
    _, times, *cells = memory.row("evaluator-runs", 1000).strip("| ").split(" | ")
    assert times == "100" and 1 + len(cells) == memory.HEADER.count("---:")
