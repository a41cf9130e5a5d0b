"""What the library's threads do to the process around them. Each test has a process of its own."""

import os
import sys
import textwrap

import pytest

from programs import output

pytestmark = pytest.mark.unsanitized

PRELUDE = """
import contextlib, ctypes, os, resource, signal, sys, threading, time
from pathlib import Path
import numpy as np
import ingot
from ingot import image

signal.alarm(120)
folder = Path(sys.argv[1])
feeds = {"image": np.repeat(np.load(folder / "seven.npy"), 64, axis=0)}

def load(threads):
    return ingot.load(folder / "digits.onnx", threads=threads, jit=False)

def bits(model):
    return [value.tobytes() for value in model.run(feeds).values()]

def other_threads():
    statuses = []
    for task in set(os.listdir("/proc/self/task")) - {str(os.getpid())}:
        try:
            lines = Path(f"/proc/self/task/{task}/status").read_text().splitlines()
        except OSError:  # a thread is listed for a moment after it is joined
            continue
        statuses.append(dict(line.split(":\\t") for line in lines if ":\\t" in line))
    return statuses

def wait_until(condition):
    while not condition():
        time.sleep(0.005)
"""

needs_two_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one core gets no workers")


@pytest.fixture
def run(digits):
    def run_script(script, *arguments):
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        return output(
            sys.executable, "-c", PRELUDE + textwrap.dedent(script), digits, *arguments, env=environment
        )

    return run_script


@needs_two_cores
def test_workers_block_signals_sleep_when_idle_and_end_with_their_model(run):
    run("""
        model = load(2)
        bits(model)
        (worker,) = other_threads()
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGCHLD, signal.SIGALRM:
            assert int(worker["SigBlk"], 16) >> (number - 1) & 1

        def slept_through_a_pause():
            before = other_threads()
            time.sleep(0.2)
            after = other_threads()
            keys = [key for key in after[0] if "ctxt_switches" in key or key == "State"]
            return after[0]["State"].startswith("S") and all(before[0][key] == after[0][key] for key in keys)

        wait_until(slept_through_a_pause)
        del model
        wait_until(lambda: not other_threads())
    """)


def test_no_more_threads_work_than_there_are_processors_at_the_time(run):
    run("""
        allowed = sorted(os.sched_getaffinity(0))
        expected, model = bits(load(1)), load(8)

        def sharers():
            with ingot.profile() as profile:
                assert bits(model) == expected
            return max(kernel["threads"] for kernel in profile.tables(ceilings=False)["kernels"])

        for cores in allowed[:1], allowed[:2], allowed[:1]:
            for thread in os.listdir("/proc/self/task"):
                with contextlib.suppress(ProcessLookupError):
                    os.sched_setaffinity(int(thread), cores)
            wait_until(lambda: sharers() == len(cores))
            assert (model.stats["threads"], model.stats["threads_at_once"]) == (8, len(cores))
    """)


@needs_two_cores
def test_where_no_thread_may_start(run):
    said = run("""
        source, model = (folder / "digits.onnx").read_bytes(), load(2)
        expected = bits(model)
        loader = image.Loader([np.zeros((4, 4, 3), np.uint8)] * 4, 2, 4, threads=2)
        if os.fork():
            sys.exit(os.wait()[1] != 0)
        if os.geteuid() == 0:  # whom the limit does not bind
            os.setuid(65534)
        resource.setrlimit(resource.RLIMIT_NPROC, (0, 0))
        assert bits(model) == expected and not other_threads()
        assert bits(ingot.load(source, threads=1, jit=False)) == expected
        for attempt in lambda: ingot.load(source, threads=2), lambda: list(loader):
            try:
                attempt()
            except ingot.Error as error:
                print(error)
    """)
    assert "could start only 1 of 2 threads" in said and "could not start the loader's threads" in said


def test_a_run_does_not_read_the_environment(run):
    run("""
        model = load(2)
        environ = ctypes.c_void_p.in_dll(ctypes.CDLL(None), "environ")
        kept, environ.value = environ.value, 8
        result = bits(model)
        environ.value = kept
        assert result == bits(model)
    """)


def test_ctrl_c_ends_the_wait_for_a_batch(run):
    """The batch is minutes of work, and only the handler's exception keeps it from being finished."""
    run("""
        frame = np.zeros((4000, 4000, 3), np.uint8)
        batches = iter(image.Loader([frame] * 200_000, 200_000, 2, None, threads=1))
        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            sys.exit(f"got {next(batches)}")
        except KeyboardInterrupt:
            del batches
        wait_until(lambda: not other_threads())
    """)


def test_children_of_python_threads_that_run_the_model(run):
    run("""
        model, stopping = load(2), False
        expected = bits(model)

        def keep_running():
            while not stopping:
                assert bits(model) == expected and model.stats

        threads = [threading.Thread(target=keep_running, daemon=True) for _ in range(2)]
        for thread in threads:
            thread.start()
        for _ in range(20):
            if not os.fork():
                signal.alarm(60)
                same = bits(model) == bits(load(2)) == expected and model.stats
                del model
                os._exit(not same)
            assert os.wait()[1] == 0
        assert all(thread.is_alive() for thread in threads)
        stopping = True
        for thread in threads:
            thread.join()
    """)


def test_an_unloaded_library_leaves_no_thread_key_or_fork_handler(run, build, tmp_path):
    run(
        """
        import _ctypes

        libc, compiled = ctypes.CDLL(None), f"{sys.argv[3]}/digits.so"
        ingot.compile(folder / "digits.onnx", compiled)

        def first_free_key():
            key = ctypes.c_uint()
            assert libc.pthread_key_create(ctypes.byref(key), None) == libc.pthread_key_delete(key) == 0
            return key.value

        def use_libingot():
            library, model, profiler = ctypes.CDLL(sys.argv[2]), ctypes.c_void_p(), ctypes.c_void_p()
            assert library.ingot_profiler_start(None, ctypes.byref(profiler)) == 0
            assert library.ingot_load(b"missing", None, ctypes.byref(model)) != 0
            assert library.ingot_load(bytes(folder / "digits.onnx"), None, ctypes.byref(model)) == 0
            library.ingot_model_free(model)
            assert library.ingot_profiler_stop(profiler, None) == 0
            _ctypes.dlclose(library._handle)

        def use_compiled():
            model = ingot.load_compiled(compiled, threads=2)
            expected = bits(model)
            if not os.fork():
                os._exit(bits(model) != expected)
            assert os.wait()[1] == 0

        key = first_free_key()
        for use in use_libingot, use_compiled:
            thread = threading.Thread(target=use)  # which ends after the library has gone
            threading.excepthook = lambda failure: (print(failure, flush=True), os._exit(1))
            thread.start()
            thread.join()
            wait_until(lambda: not other_threads())
            maps = Path("/proc/self/maps").read_text()
            assert "libingot" not in maps and "digits.so" not in maps
            assert first_free_key() == key
            if not os.fork():
                os._exit(0)
            assert os.wait()[1] == 0
        """,
        build / "libingot.so",
        tmp_path,
    )
