"""Ending a run early: from C, with Ctrl-C, by a timeout and from another thread."""

import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import graphs
import ingot
from programs import output

COUNTING = """(int64 n) => (y) { y = Loop (n, , n) <body = body (int64 i, bool c, int64 h) => (c, g) {
    g = Add (h, i) }> }"""
IDLE = "(int64 n) => (y) { y = Loop (n, , n) <body = body (int64 i, bool c, int64 h) => (c, h) { }> }"
NESTED = """(int64 n) => (y) { y = Loop (n, , n) <body = outer (int64 j, bool d, int64 k) => (d, z) {
    z = Loop (n, , k) <body = inner (int64 i, bool c, int64 h) => (c, g) { g = Add (h, i) }> }> }"""
ENDLESS, BRIEF = {"n": np.int64(2**62)}, {"n": np.int64(4)}
PATIENCE = 120


@pytest.fixture(autouse=True)
def end_a_hang():
    """A run that nothing stops would not let a Python handler run either, so this kills the process."""
    signal.alarm(2 * PATIENCE)
    yield
    signal.alarm(0)


@pytest.fixture(scope="module")
def counting():
    return graphs.load(graphs.parse(COUNTING), jit=False)


def soon(call, *arguments):
    threading.Timer(0.03, call, arguments).start()


def test_from_c(c_program, tmp_path):
    output(c_program("cancel"), graphs.save(graphs.parse(IDLE), tmp_path), timeout=PATIENCE)


@pytest.mark.parametrize("text", [COUNTING, IDLE, NESTED], ids=["counting", "idle", "nested"])
def test_a_timeout_leaves_the_model_usable(text):
    model = graphs.load(graphs.parse(text), jit=False)
    expected = model.run(BRIEF)
    with pytest.raises(ingot.TimedOutError, match=r"after 0\.02 seconds") as caught:
        model.run(ENDLESS, timeout=0.02)
    assert isinstance(caught.value, TimeoutError)
    assert model.run(BRIEF) == model.run(BRIEF, timeout=PATIENCE) == expected


def test_an_event_ends_only_the_runs_that_were_given_it(counting):
    first, second = threading.Event(), threading.Event()
    with ThreadPoolExecutor(2) as threads:
        runs = [threads.submit(counting.run, ENDLESS, cancel=event) for event in (first, second)]
        soon(first.set)
        assert type(runs[0].exception()) is ingot.CancelledError and not runs[1].done()
        second.set()
        assert type(runs[1].exception()) is ingot.CancelledError
    with pytest.raises(ingot.CancelledError):
        counting.run(BRIEF, cancel=first)
    assert counting.run(BRIEF)["y"] == 10


@pytest.mark.parametrize(
    ("how", "error"),
    [
        ({"timeout": -1}, ingot.ArgumentError),
        ({"timeout": float("nan")}, ingot.ArgumentError),
        ({"timeout": "1"}, TypeError),
        ({"cancel": True}, TypeError),
    ],
)
def test_bad_arguments(counting, how, error):
    with pytest.raises(error):
        counting.run(BRIEF, **how)


def test_signals_go_to_the_programs_handlers(counting):
    """One that returns lets the run go on, and may even use the model."""
    seen = []

    def handle(*_):
        seen.append(counting.run(BRIEF)["y"])
        if len(seen) == 2:
            raise LookupError
        soon(signal.raise_signal, signal.SIGUSR1)

    previous = signal.signal(signal.SIGUSR1, handle)
    try:
        with pytest.raises(LookupError):
            soon(signal.raise_signal, signal.SIGUSR1)
            counting.run(ENDLESS)
    finally:
        signal.signal(signal.SIGUSR1, previous)
    assert seen == [10, 10]


def test_ctrl_c_in_python(tmp_path):
    script = """if True:
        import os, signal, sys, threading, ingot
        signal.signal(signal.SIGINT, signal.default_int_handler)
        model = ingot.load(sys.argv[1], jit=False)
        try:
            threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
            model.run({"n": 2**62})
        except KeyboardInterrupt:
            print(model.run({"n": 4})["y"])"""
    path = graphs.save(graphs.parse(COUNTING), tmp_path)
    assert output(sys.executable, "-c", script, path, timeout=PATIENCE) == "10\n"


def test_ctrl_c_leaves_no_output_of_the_command(build, tmp_path):
    np.save(tmp_path / "n.npy", ENDLESS["n"])
    command = [build / "ingot", "run", graphs.save(graphs.parse(COUNTING), tmp_path), tmp_path / "n.npy"]
    with subprocess.Popen(
        [*command, "--no-jit", "-o", tmp_path / "out"],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.2)
        process.send_signal(signal.SIGINT)
        assert (process.wait(PATIENCE), process.stdout.read()) == (-signal.SIGINT, b"")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("runtime", ["ingot", "onnxruntime"])
def test_terminate_ends_a_run_under_way(runtime):
    runtime = pytest.importorskip(runtime)
    model = graphs.parse(
        """(int64 n) => (int64 y) { go = Greater (n, zero)
        y = Loop (n, go, n) <body = body (int64 i, bool c, int64 h) => (bool d, int64 g) {
            d = Identity (c)  g = Add (h, i) }> }""",
        zero=np.int64(0),
    )
    session, options = runtime.InferenceSession(graphs.source(model)), runtime.RunOptions()
    options.log_severity_level = 4
    soon(setattr, options, "terminate", True)
    with pytest.raises(Exception, match="terminate flag") as caught:
        session.run(None, {"n": np.array(2**62)}, options)
    assert type(caught.value).__name__ == "Fail"
    options.terminate = False
    assert session.run(None, {"n": np.array(4)}, options) == [10]


# Each is one kernel that outlasts many polls.
LONG_KERNELS = {
    "rows": ("d = Sub (a, b)  e = Sin (d)  y = ReduceSum (e, one)", (1 << 17, 1), (1, 1 << 18), (1 << 17, 1)),
    "matmul": ("y = MatMul (a, b)", (64, 1, 64, 2048), (1, 64, 2048, 64), (64, 64, 64, 64)),
    "conv": ("y = Conv (a, b)", (1, 1, 2047, 2047), (1, 1, 512, 512), (1, 1, 1536, 1536)),
    "pool": ("y = MaxPool <kernel_shape = [512, 512]> (a)", (1, 1, 2047, 2047), (1,), (1, 1, 1536, 1536)),
    "chain": ("c = Conv (a, widen)  y = Conv (c, narrow)", (1, 1, 2064, 2064), (1,), (1, 1, 2048, 2048)),
    "concat": (
        "c = Concat <axis = 1> (a, b)  d = Sin (c)  e = Tan (d)  y = Asinh (e)",
        (4096, 1000),
        (4096, 3000),
        (4096, 4000),
    ),
}
CONSTANTS = {"one": np.array([1]), "widen": graphs.normal(8, 1, 9, 9), "narrow": graphs.normal(1, 8, 9, 9)}


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("kernel", LONG_KERNELS)
def test_one_long_kernel_is_left_unfinished(kernel, threads):
    body, a, b, result = LONG_KERNELS[kernel]
    model = graphs.parse(f"(float{list(a)} a, float{list(b)} b) => (y) {{ {body} }}", **CONSTANTS)
    loaded, y = graphs.load(model, threads=threads, jit=False), np.full(result, np.nan, np.float32)
    with pytest.raises(ingot.TimedOutError):
        loaded.run({"a": np.ones(a, np.float32), "b": np.ones(b, np.float32)}, out={"y": y}, timeout=0)
    assert np.isnan(y).any()


def test_a_product_stops_inside_its_only_task():
    model = graphs.parse("(float[16, k] a, float[k, n] b) => (y) { y = MatMul (a, b) }")
    a, b = np.zeros((16, 256), np.float32), np.zeros((256, 1 << 20), np.float32)
    y = np.full((16, 1 << 20), np.nan, np.float32)
    with pytest.raises(ingot.TimedOutError):
        graphs.load(model, threads=1, jit=False).run({"a": a, "b": b}, out={"y": y}, timeout=0)
    assert np.isnan(y[:, -1]).all()


@pytest.mark.parametrize("jit", [True, False])
@pytest.mark.parametrize(
    "body",
    ["y = ReduceSum (all)", "p = Softmax <axis = 0> (all)  y = ReduceMax (p, first)", "y = ArgMax (all)"],
    ids=["row", "columns", "index"],
)
def test_a_reduction_stops_inside_a_row_that_would_take_hours(body, jit):
    text = f"(float[4] x, int64[2] shape) => (y) {{ all = Expand (x, shape)  {body} }}"
    model, x = graphs.parse(text, first=np.array([0])), graphs.normal(4)
    loaded, brief = graphs.load(model, jit=jit), {"x": x, "shape": np.array([9, 4])}
    with pytest.raises(ingot.TimedOutError):
        loaded.run({"x": x, "shape": np.array([2**43, 4])}, timeout=0.02)
    np.testing.assert_allclose(loaded.run(brief)["y"], graphs.reference(model, brief)["y"], rtol=1e-5)


# Each would take many minutes in little memory, since the elements share one long string.
STRING_KERNELS = {
    "unique": "y = Unique (all)",
    "equal": "others = Expand (other, size)  y = Equal (all, others)",
    "split": 'parts, y = StringSplit <delimiter = ","> (all)',
    "number": "y = Cast <to = 1> (all)",
    "stop words": 'y = StringNormalizer <is_case_sensitive = 1, stopwords = ["LONG1"]> (all)',
    "n-grams": """y = TfIdfVectorizer <mode = "TF", min_gram_length = 1, max_gram_length = 1,
        max_skip_count = 0, ngram_counts = [0], ngram_indexes = [0], pool_strings = ["LONG"]> (all)""",
}


@pytest.mark.parametrize("kernel", STRING_KERNELS)
def test_a_kernel_stops_among_long_strings(kernel):
    long = "0" * (4 << 20)
    body = STRING_KERNELS[kernel].replace("LONG", long)
    text = f"(string[1] x, string[1] other, int64[1] size) => (y) {{ all = Expand (x, size)  {body} }}"
    loaded = graphs.load(graphs.parse(text, opset=20), jit=False)
    feeds = {"x": np.array([long], object), "other": np.array([long], object)}
    with pytest.raises(ingot.TimedOutError):
        loaded.run(feeds | {"size": np.array([1 << 22])}, timeout=0.1)
    assert loaded.run(feeds | {"size": np.array([1])})["y"].shape == (1,)


def test_roi_align_stops_inside_a_bin():
    model = graphs.parse(
        "(float[1, c, 2, 2] x) => (y) { y = RoiAlign <sampling_ratio = 1024> (x, region, image) }",
        region=np.float32([[0, 0, 1, 1]]),
        image=np.array([0]),
    )
    with pytest.raises(ingot.TimedOutError):
        graphs.load(model, jit=False).run({"x": np.ones((1, 1 << 20, 2, 2), np.float32)}, timeout=0.1)
