"""Ingot compiles an ONNX model into fused native kernels and runs it.

model = ingot.load("model.onnx")
outputs = model.run({"x": x})
"""

from ingot import image
from ingot._compiled import compile, load_compiled
from ingot._device import DeviceTensor, to_device
from ingot._devices import devices
from ingot._drawing import Page
from ingot._errors import (
    ArgumentError,
    CancelledError,
    Error,
    FileError,
    InputError,
    LimitError,
    ModelError,
    OutOfMemoryError,
    TimedOutError,
    UnsupportedError,
)
from ingot._labels import find_labels, read_labels
from ingot._model import Model, Port, load
from ingot._native import Stream, __version__
from ingot._profile import DEFAULT_LEVEL, TASK_LEVEL, Profile, Profiler, profile, record_event
from ingot._reports import check, draw, explain
from ingot.onnxruntime import (
    ExecutionMode,
    GraphOptimizationLevel,
    InferenceSession,
    IOBinding,
    OrtValue,
    RunOptions,
    SessionOptions,
    get_available_providers,
    get_device,
    set_default_logger_severity,
)
from ingot.onnxruntime.install import install_as_onnxruntime

__all__ = [
    "DEFAULT_LEVEL",
    "TASK_LEVEL",
    "ArgumentError",
    "CancelledError",
    "DeviceTensor",
    "Error",
    "ExecutionMode",
    "FileError",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "InputError",
    "LimitError",
    "Model",
    "ModelError",
    "OrtValue",
    "OutOfMemoryError",
    "Page",
    "Port",
    "Profile",
    "Profiler",
    "RunOptions",
    "SessionOptions",
    "Stream",
    "TimedOutError",
    "UnsupportedError",
    "__version__",
    "check",
    "compile",
    "devices",
    "draw",
    "explain",
    "find_labels",
    "get_available_providers",
    "get_device",
    "image",
    "install_as_onnxruntime",
    "load",
    "load_compiled",
    "profile",
    "read_labels",
    "record_event",
    "set_default_logger_severity",
    "to_device",
]

for _name in __all__:
    if isinstance(_class := globals()[_name], type):
        _class.__module__ = __name__  # so that tracebacks and pickles use the public name


def __getattr__(name: str) -> object:
    if name == "backend":  # on first use, because it imports onnx
        import ingot.backend

        return ingot.backend
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
