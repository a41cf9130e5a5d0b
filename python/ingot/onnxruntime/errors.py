"""ONNX Runtime's exceptions. Each is also the `ingot.Error` for the same cause."""

from ingot import _errors, _native


class Fail(_errors.Error):
    """A failure that has no class of its own."""


class InvalidArgument(_errors.InputError):
    """An input, an output's name or an option is wrong."""


class NoSuchFile(_errors.FileError):
    """The model or its external data cannot be read."""


class InvalidProtobuf(_errors.ModelError):
    """The file is damaged, or is not an ONNX model."""


class InvalidGraph(_errors.ModelError):
    """The model breaks the ONNX specification."""


class NotImplemented(_errors.UnsupportedError):
    """The model uses what Ingot lacks."""


class RuntimeException(_errors.OutOfMemoryError):
    """Memory ran out."""


class EPFail(_errors.Error):
    """Ingot never raises it: a session falls back to the CPU."""


class EngineError(_errors.Error):
    """Ingot never raises it, nor the next two, but programs catch them."""


class ModelLoaded(_errors.Error):
    pass


class NoModel(_errors.Error):
    pass


__all__ = [
    "EPFail",
    "EngineError",
    "Fail",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidProtobuf",
    "ModelLoaded",
    "NoModel",
    "NoSuchFile",
    "NotImplemented",
    "RuntimeException",
]

# As OrtErrorCode numbers them, from 1.
_KINDS = (
    Fail,
    InvalidArgument,
    NoSuchFile,
    NoModel,
    EngineError,
    RuntimeException,
    InvalidProtobuf,
    ModelLoaded,
    NotImplemented,
    InvalidGraph,
)


def translated(error: _errors.Error) -> _errors.Error:
    number = _errors.number_of(error)
    kind = _KINDS[_native.onnxruntime_code(number) - 1] if number else Fail
    counterpart = kind(*error.args)
    counterpart.code = error.code
    return counterpart
