"""Options of sessions and runs. Those that tune ONNX Runtime's own machinery are kept, and have no effect."""

from dataclasses import dataclass, field
from enum import IntEnum


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


@dataclass(slots=True, eq=False)
class _Options:
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    _entries: dict[str, str] = field(default_factory=dict, repr=False)

    def _add_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def _get_entry(self, key: str) -> str:
        if key not in self._entries:
            raise RuntimeError(f"{type(self).__name__} has no entry {key!r}")
        return self._entries[key]


@dataclass(slots=True, eq=False)
class SessionOptions(_Options):
    """The thread count, ORT_DISABLE_ALL and dims that are overridden by name take effect."""

    intra_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    _dims: dict[str, int] = field(default_factory=dict, repr=False)

    add_session_config_entry = _Options._add_entry
    get_session_config_entry = _Options._get_entry

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._dims[name] = size


@dataclass(slots=True, eq=False)
class RunOptions(_Options):
    """`terminate` ends the runs that have these options, and refuses new ones, while it is set."""

    terminate: bool = False
    only_execute_path_to_fetches: bool = False

    add_run_config_entry = _Options._add_entry
    get_run_config_entry = _Options._get_entry


def set_default_logger_severity(severity: int) -> None:
    """Checks the level, from 0 (verbose) to 4 (fatal). Ingot writes no log at any."""
    if severity not in range(5):
        raise RuntimeError(f"expected a severity from 0 to 4, but got {severity!r}")


def set_default_logger_verbosity(verbosity: int) -> None:
    """Ingot writes no log."""


def disable_telemetry_events() -> None:
    """Ingot has no telemetry."""
