"""ONNX Runtime's exceptions. Each is also the `ingot.Error` for the same cause."""

from ingot import _errors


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


__all__ = [
    "EPFail",
    "Fail",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidProtobuf",
    "NoSuchFile",
    "NotImplemented",
    "RuntimeException",
]

_COUNTERPARTS: dict[type[_errors.Error], type[_errors.Error]] = {
    _errors.InputError: InvalidArgument,
    _errors.ArgumentError: InvalidArgument,
    _errors.FileError: NoSuchFile,
    _errors.ModelError: InvalidGraph,
    _errors.UnsupportedError: NotImplemented,
    _errors.OutOfMemoryError: RuntimeException,
}


def translated(error: _errors.Error) -> _errors.Error:
    kind = InvalidProtobuf if error.code == "malformed_file" else _COUNTERPARTS.get(type(error), Fail)
    counterpart = kind(*error.args)
    counterpart.code = error.code
    return counterpart
