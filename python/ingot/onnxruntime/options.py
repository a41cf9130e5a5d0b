"""Options of sessions and runs. Those that tune ONNX Runtime's own machinery are kept, and have no effect."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from ingot import _native
from ingot.onnxruntime.errors import NotImplemented as Refused
from ingot.onnxruntime.values import OrtValue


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
    """The thread count, ORT_DISABLE_ALL, profiling, and the dims and weights that are added take effect."""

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
    _initializers: dict[str, OrtValue] = field(default_factory=dict, repr=False)
    _required_initializers: int = field(default=0, repr=False)  # the external ones, which come first
    _files: dict[bytes, bytes] = field(default_factory=dict, repr=False)

    add_session_config_entry = _Options._add_entry
    get_session_config_entry = _Options._get_entry

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._dims[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        self._dims[_native.ONNXRUNTIME_DENOTATION + denotation] = size

    def add_initializer(self, name: str, value: OrtValue) -> None:
        """Replaces the weight of that name, in the models that have one."""
        if name in self._initializers:
            raise RuntimeError(f"these SessionOptions already have an initializer {name!r}")
        self._initializers[name] = value

    def add_external_initializers(self, names: Sequence[str], values: Sequence[OrtValue]) -> None:
        for name, value in zip(names, values, strict=True):
            self.add_initializer(name, value)
            self._initializers = {name: value} | self._initializers
            self._required_initializers += 1

    def add_external_initializers_from_files_in_memory(
        self, names: Sequence[str], buffers: Sequence[Any], lengths: Sequence[int]
    ) -> None:
        """The model's files of external data, by the names that it has for them."""
        for name, buffer, length in zip(names, buffers, lengths, strict=True):
            self._files[os.fsencode(os.path.normpath(name))] = memoryview(buffer).cast("B")[:length].tobytes()

    def register_custom_ops_library(self, path: str) -> None:
        raise Refused(f"Ingot cannot run custom operators, such as those of {path!r}")


@dataclass(slots=True, eq=False)
class RunOptions(_Options):
    """`terminate` ends the runs that have these options, and refuses new ones, while it is set."""

    terminate: bool = False
    only_execute_path_to_fetches: bool = False

    add_run_config_entry = _Options._add_entry
    get_run_config_entry = _Options._get_entry
