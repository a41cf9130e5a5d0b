"""Limiting and ending the runs of a compiled library."""

import pickle
import threading

import numpy as np
import pytest

import graphs
import ingot
from libraries import compile_model

MODEL = """(int64 n, int64 m) => (y, all) { all = Range (zero, m, one)
    y = Loop (n, , n) <body = body (int64 i, bool c, int64 h) => (c, g) { g = Add (h, i) }> }"""


def test_a_limit_a_timeout_and_an_event(tmp_path):
    library = compile_model(graphs.parse(MODEL, zero=np.int64(0), one=np.int64(1)), tmp_path / "model.so")
    model = pickle.loads(pickle.dumps(ingot.load_compiled(library, max_run_bytes=1 << 20)))
    with pytest.raises(ingot.LimitError, match="1600000 of them for an output"):
        model.run({"n": 1, "m": 200_000})
    with pytest.raises(ingot.TimedOutError):
        model.run({"n": 2**62, "m": 1}, timeout=0.02)
    cancel = threading.Event()
    threading.Timer(0.02, cancel.set).start()
    with pytest.raises(ingot.CancelledError):
        model.run({"n": 2**62, "m": 1}, cancel=cancel)
    assert model.run({"n": 4, "m": 100_000})["y"] == 10
