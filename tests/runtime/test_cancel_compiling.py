"""Ending a load, a specialisation or `ingot.compile` early, with no compiler or file left behind."""

import os
import select
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import graphs
import ingot

PATIENCE = 50  # seconds; less than any compiler's time limit
PLAIN = "(float[n] x) => (y) { y = Sin (x) }"
SPECIALISED = "(float[n, m] x, int64[1] axes) => (y) { y = ReduceSum (x, axes) }"
FEEDS = {"x": np.ones((2, 3), np.float32), "axes": np.array([1])}


class HangingCompiler:
    """It and its child hold a pipe open for as long as either lives."""

    def __init__(self, folder):
        os.mkfifo(folder / "alive")
        self.pipe = os.open(folder / "alive", os.O_RDONLY | os.O_NONBLOCK)
        self.path, self.temporary = folder / "cc", folder / "tmp"
        self.path.write_text(f"#!/bin/sh\nexec 9>'{folder}/alive'\nsleep 1000 &\necho >&9\nwait\n")
        self.path.chmod(0o755)
        self.temporary.mkdir()

    def read(self):
        assert select.select([self.pipe], [], [], PATIENCE)[0]
        return os.read(self.pipe, 1)

    def await_start(self):
        assert self.read() == b"\n"

    def await_end(self):
        assert self.read() == b""


@pytest.fixture
def compiler(tmp_path, monkeypatch):
    hanging = HangingCompiler(tmp_path)
    monkeypatch.setenv("INGOT_CC", str(hanging.path))
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("TMPDIR", str(hanging.temporary))
    yield hanging
    os.close(hanging.pipe)


def start(statement, text, folder):
    script = f"""if True:
        import signal, sys, ingot, numpy as np
        signal.signal(signal.SIGINT, signal.default_int_handler)
        path = sys.argv[1]
        try:
            {statement}
        except KeyboardInterrupt:
            print("interrupted")"""
    path = graphs.save(graphs.parse(text), folder)
    return subprocess.Popen([sys.executable, "-c", script, path], stdout=subprocess.PIPE, text=True)


@pytest.mark.parametrize(
    ("statement", "text"),
    [
        ("ingot.load(path)", PLAIN),
        ("ingot.load(open(path, 'rb').read())", PLAIN),
        ("ingot.load(path).run({'x': np.ones((2, 3), 'f'), 'axes': np.array([1])})", SPECIALISED),
        ("ingot.compile(path, path + '.so')", PLAIN),
    ],
    ids=["path", "bytes", "specialise", "compile"],
)
def test_ctrl_c(compiler, statement, text, tmp_path):
    with start(statement, text, tmp_path) as host:
        compiler.await_start()
        host.send_signal(signal.SIGINT)
        assert host.communicate(timeout=PATIENCE)[0] == "interrupted\n"
    compiler.await_end()
    assert not list(compiler.temporary.iterdir()) and not list(tmp_path.glob("*.so*"))


def test_a_compiler_dies_with_its_host(compiler, tmp_path):
    with start("ingot.load(path)", PLAIN, tmp_path) as host:
        compiler.await_start()
        host.kill()
    compiler.await_end()


def test_a_specialisation_and_a_run_that_waits_for_it(compiler, monkeypatch):
    model, cancel = graphs.load(graphs.parse(SPECIALISED)), threading.Event()
    with ThreadPoolExecutor(1) as thread:
        first = thread.submit(model.run, FEEDS, cancel=cancel)
        compiler.await_start()
        with pytest.raises(ingot.TimedOutError):
            model.run(FEEDS, timeout=0.05)
        assert not first.done()
        cancel.set()
        assert type(first.exception(PATIENCE)) is ingot.CancelledError
    compiler.await_end()
    monkeypatch.delenv("INGOT_CC")
    assert model.run(FEEDS)["y"].tolist() == [[3], [3]]
    assert (model.stats["specialisations"], model.stats["backend"]) == (1, "jit")


def test_folding_is_left_unfinished():
    text = """(int64[1] axes) => (y) {
        grid = Mul (rows, columns)  waves = Sin (grid)  y = ReduceSum (waves, axes) }"""
    rows = graphs.normal(1 << 18, 1, dtype=np.float64)
    model = graphs.load(graphs.parse(text, rows=rows, columns=graphs.normal(16, dtype=np.float64)), jit=False)
    with pytest.raises(ingot.TimedOutError):
        model.run({"axes": np.array([1])}, timeout=0)
    assert model.stats["specialisations"] == 0
