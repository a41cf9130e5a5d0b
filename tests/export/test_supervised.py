"""Limiting and ending the runs of a compiled library, and of one that is too old for that."""

import pickle
import threading

import numpy as np
import pytest

import graphs
import ingot
from libraries import PROGRAMS, compile_model
from programs import output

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


def test_an_old_library_refuses_what_it_cannot_do(tmp_path):
    output("cc", "-shared", "-fPIC", PROGRAMS / "version_1.c", "-o", tmp_path / "old.so")
    with pytest.raises(ingot.UnsupportedError, match=r"max_run_bytes.*compile it again"):
        ingot.load_compiled(tmp_path / "old.so", threads=1, max_run_bytes=1 << 20)
    model, feeds = ingot.load_compiled(tmp_path / "old.so", threads=1), {"x": np.float32([1])}
    with pytest.raises(ingot.UnsupportedError, match="compile it again"):
        model.run(feeds, timeout=1)
    assert model.run(feeds)["y"] == 2
