"""Ingot compiles an ONNX model into fused native kernels and runs it.

model = ingot.load("model.onnx")
outputs = model.run({"x": x})
"""

from ingot._errors import (
    ArgumentError,
    Error,
    FileError,
    InputError,
    LimitError,
    ModelError,
    OutOfMemoryError,
    UnsupportedError,
)
from ingot._model import Model, Port, load
from ingot._native import __version__
from ingot._profile import DEFAULT_LEVEL, TASK_LEVEL, Profile, Profiler, profile, record_event

__all__ = [
    "DEFAULT_LEVEL",
    "TASK_LEVEL",
    "ArgumentError",
    "Error",
    "FileError",
    "InputError",
    "LimitError",
    "Model",
    "ModelError",
    "OutOfMemoryError",
    "Port",
    "Profile",
    "Profiler",
    "UnsupportedError",
    "__version__",
    "load",
    "profile",
    "record_event",
]

for _name in __all__:
    if isinstance(_class := globals()[_name], type):
        _class.__module__ = __name__  # so that tracebacks and pickles use the public name


def __getattr__(name: str) -> object:
    if name == "backend":  # on first use, because it imports onnx
        import ingot.backend

        return ingot.backend
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
