"""How each engine is set up. A library is imported only by the process that runs it."""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from . import BenchError
from .accuracy import Tensors

if TYPE_CHECKING:
    import onnxruntime

    import ingot

# Without this setting and without VNNI, ONNX Runtime's 8-bit sums saturate.
EXACT_INTEGER_SUMS = "session.x64quantprecision"
READ = "read"  # no engine, but a yardstick that can take turns in a race
READ_BYTES = 1 << 30


@dataclass(frozen=True)
class Job:
    """What every engine of one race is asked to do."""

    path: Path
    feeds: Tensors
    symbols: dict[str, int]  # the sizes that the feeds give to the model's symbolic dims
    threads: int
    precision: str = "float32"  # the model's
    reference: str | None = None  # the engine whose answers count, if not the usual one
    load_in_turn: bool = False  # for loads that compute on threads that spin


@dataclass(frozen=True)
class Session:
    version: str
    run: Callable[[], object]  # what is timed: the engine's own call, with no conversion around it
    outputs: Callable[[], Tensors]
    least_seconds: Callable[[], float | None] = lambda: None  # of a run's arithmetic, at the FMA peak
    prepare: Callable[[], None] = lambda: None  # before each run, and not timed


def load_ingot(path: Path, threads: int, jit: bool, **options: bool | str) -> "ingot.Model":
    """Loads with symbolic dims, and refuses to let the evaluator stand in for compiled code."""
    import ingot

    model = ingot.load(str(path), threads=threads, jit=jit, **options)
    stats = model.stats
    wanted = "jit" if jit else "evaluator"
    if stats["backend"] != wanted:
        raise BenchError(f"the back end is {stats['backend']}, not {wanted}: {stats['backend_reason']}")
    return model


def _open_ingot(job: Job, jit: bool, **options: bool | str) -> Session:
    import ingot

    run = partial(load_ingot(job.path, job.threads, jit, **options).run, job.feeds)
    return Session(ingot.__version__, run, run, partial(_seconds_at_peak, run))


def _open_drop_in(job: Job) -> Session:
    from ingot import __version__, onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = job.threads
    return _session_of(onnxruntime.InferenceSession(job.path, options), job, __version__)


def _seconds_at_peak(run: Callable[[], object]) -> float | None:
    """Counts what is executed, so not the multiplications that Winograd avoids."""
    import ingot

    with ingot.profile() as profile:
        run()
    kernels = [kernel for kernel in profile.tables()["kernels"] if kernel["ceiling_gflops"]]
    if not kernels:
        return None
    executed = sum((kernel["executed_gflops"] or 0) * kernel["total_seconds"] for kernel in kernels)
    return executed / max(kernel["ceiling_gflops"] for kernel in kernels)


def load_onnxruntime(
    path: Path, threads: int, symbols: dict[str, int], exact: bool = False
) -> "onnxruntime.InferenceSession":
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.add_session_config_entry(EXACT_INTEGER_SUMS, str(int(exact)))
    for symbol, size in symbols.items():
        options.add_free_dimension_override_by_name(symbol, size)
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def _open_onnxruntime(job: Job, exact: bool = False) -> Session:
    import onnxruntime

    return _session_of(
        load_onnxruntime(job.path, job.threads, job.symbols, exact), job, onnxruntime.__version__
    )


def _session_of(session: "onnxruntime.InferenceSession", job: Job, version: str) -> Session:
    names = [output.name for output in session.get_outputs()]
    run = partial(session.run, names, job.feeds)
    return Session(version, run, lambda: dict(zip(names, run(), strict=True)))


def _open_openvino(job: Job, precision: str = "f32") -> Session:
    # OpenVINO reports its own import if its telemetry package is there; this hides the package.
    sys.modules["openvino_telemetry"] = None
    import openvino

    core = openvino.Core()
    model = core.read_model(job.path)
    model.reshape({name: list(tensor.shape) for name, tensor in job.feeds.items()})
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": precision,
        "INFERENCE_NUM_THREADS": job.threads,
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    run = partial(request.infer, job.feeds, share_inputs=True, share_outputs=True)
    return Session(
        metadata.version("openvino"),
        run,
        lambda: {port.any_name: tensor.copy() for port, tensor in run().items()},
    )


def open_copy(job: Job) -> Session:
    """No engine, but the yardstick for memory-bound graphs: the C library's copy, on one thread."""
    source = np.ones(job.symbols["bytes"], np.uint8)
    return Session(np.__version__, partial(np.copyto, source.copy(), source), dict)


def open_read(job: Job) -> Session:
    """The yardstick for a decoder's step: on each thread, BLAS multiplies a matrix of its own by a vector."""
    vector = np.ones(4096, np.float32)
    rows = READ_BYTES // job.threads // vector.nbytes
    matrices = np.ones((job.threads, rows, vector.size), np.float32)
    pool = ThreadPoolExecutor(job.threads)
    return Session(np.__version__, lambda: list(pool.map(lambda matrix: matrix @ vector, matrices)), dict)


ENGINES: dict[str, Callable[[Job], Session]] = {
    "ingot": partial(_open_ingot, jit=True),
    "ingot-no-jit": partial(_open_ingot, jit=False),
    "ingot-no-cache-hints": partial(_open_ingot, jit=True, cache_hints=False),
    "ingot-int8": partial(_open_ingot, jit=True, precision="int8"),
    "ingot-bfloat16": partial(_open_ingot, jit=True, precision="bfloat16"),
    "ingot-drop-in": _open_drop_in,
    "onnxruntime": _open_onnxruntime,
    "onnxruntime-exact": partial(_open_onnxruntime, exact=True),
    "openvino": _open_openvino,
    "openvino-bfloat16": partial(_open_openvino, precision="bf16"),
}
DEFAULT_ENGINES = ["ingot", "onnxruntime", "openvino"]
PEERS = ["onnxruntime", "openvino"]
# They compute below the model's precision.
LOWERED = ["ingot-int8", "ingot-bfloat16", "openvino-bfloat16", "llama.cpp", "llama.cpp-flash"]
REFERENCE = "onnxruntime"
