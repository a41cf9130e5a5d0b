"""What ONNX Runtime tells of itself, and its settings for the whole process."""

from ingot import _native

global_threads = 0  # for sessions whose options have use_per_session_threads off


def get_version_string() -> str:
    return _native.ONNXRUNTIME_VERSION


def get_build_info() -> str:
    return f"ORT Build Info: Ingot {_native.__version__}, in place of ONNX Runtime {get_version_string()}"


def has_collective_ops() -> bool:
    return False


def preload_dlls(
    cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: str | None = None
) -> None:
    """Ingot opens CUDA's libraries when a session asks for them."""


def set_seed(seed: int) -> None:
    """Random operators with no seed of their own then give the same numbers whenever the program is run."""
    _native.onnxruntime_set_seed(seed)


def set_global_thread_pool_sizes(intra_op_num_threads: int = 0, inter_op_num_threads: int = 0) -> None:
    global global_threads
    global_threads = intra_op_num_threads


def set_default_logger_severity(severity: int) -> None:
    """Checks the level, from 0 (verbose) to 4 (fatal). Ingot writes no log at any."""
    if severity not in range(5):
        raise RuntimeError(f"expected a severity from 0 to 4, but got {severity!r}")


def set_default_logger_verbosity(verbosity: int) -> None:
    """Ingot writes no log."""


def disable_telemetry_events() -> None:
    """Ingot has no telemetry."""


def enable_telemetry_events() -> None:
    """Ingot has no telemetry."""
