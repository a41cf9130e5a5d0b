"""While one thread waits for the C compiler, other threads and forked children go on."""

import multiprocessing
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import graphs

pytestmark = [pytest.mark.unsanitized, pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")]

PATIENCE = 30
X = graphs.normal(4, 5, 6)

# The first call that finds `hold` renames it, and waits until that is gone.
COMPILER = """#!/bin/sh
if mv "{folder}/hold" "{folder}/held" 2>/dev/null; then
    while [ -e "{folder}/held" ]; do sleep 0.01; done
fi
exec "{compiler}" "$@"
"""


def check_sum(model, axis):
    graphs.assert_close(model.run({"x": X, "axes": np.array([axis])})["y"], X.sum(axis, keepdims=True))


@pytest.fixture
def stalled(tmp_path, monkeypatch):
    """A model with a variant for axis 0, and threads of which one is stuck in making that for axis 1."""
    compiler = tmp_path / "cc"
    compiler.write_text(COMPILER.format(folder=tmp_path, compiler=shutil.which("cc")))
    compiler.chmod(0o700)
    monkeypatch.setenv("INGOT_CC", str(compiler))
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path))
    model = graphs.load(graphs.parse("(float[4, 5, 6] x, int64[1] axes) => (y) { y = ReduceSum (x, axes) }"))
    check_sum(model, 0)
    (tmp_path / "hold").touch()
    with ThreadPoolExecutor(4) as threads:
        stuck = threads.submit(check_sum, model, 1)
        while not (tmp_path / "held").exists() and not stuck.done():
            time.sleep(0.005)
        try:
            yield model, threads, lambda: (tmp_path / "held").unlink()
        finally:
            (tmp_path / "held").unlink(missing_ok=True)
        stuck.result()


def test_other_variants_and_the_stats_do_not_wait_and_nothing_is_compiled_twice(stalled):
    model, threads, release = stalled
    same = threads.submit(check_sum, model, 1)
    threads.submit(check_sum, model, 0).result(PATIENCE)
    assert threads.submit(lambda: model.stats).result(PATIENCE)["specialisations"] == 1
    release()
    same.result(PATIENCE)
    assert (model.stats["specialisations"], model.stats["backend"]) == (2, "jit")


def check_in_child(model, generations):
    if generations > 1:
        run_child(model, generations - 1)
    for axis in range(3):
        check_sum(model, axis)
    assert (model.stats["specialisations"], model.stats["backend"]) == (3, "jit")


def run_child(model, generations):
    child = multiprocessing.get_context("fork").Process(target=check_in_child, args=(model, generations))
    child.start()
    child.join(PATIENCE * generations)
    child.kill()
    assert child.exitcode == 0


def test_a_child_and_a_grandchild_specialise_for_themselves(stalled):
    run_child(stalled[0], generations=2)
