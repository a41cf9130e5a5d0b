"""The part of ONNX Runtime's Python API that programs use to run a model, on Ingot."""

from ingot.onnxruntime.metadata import ModelMetadata, NodeArg
from ingot.onnxruntime.options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    disable_telemetry_events,
    set_default_logger_severity,
    set_default_logger_verbosity,
)
from ingot.onnxruntime.providers import get_all_providers, get_available_providers, get_device
from ingot.onnxruntime.session import InferenceSession

# The release whose behaviour the tests compare with. Programs check it before they use a feature.
__version__ = "1.32.0"

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "RunOptions",
    "SessionOptions",
    "disable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]
