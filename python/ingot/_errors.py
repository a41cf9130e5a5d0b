"""An exception for each status of the C API."""

from typing import Self

# As ingot_code numbers them.
_CODES = {
    0x101: "malformed_file",
    0x103: "unknown_port",
    0x203: "missing_input",
    0x303: "wrong_type",
    0x403: "wrong_shape",
    0x503: "dims_differ",
    0x104: "unknown_name",
    0x107: "max_run_bytes",
}


class Error(Exception):
    """The base of every error that a model or an input causes."""

    code: str | None = None  # a cause that is finer than the class, such as "wrong_shape"
    image: int | None = None  # the place of the image at fault, in the list that a run was fed

    @classmethod
    def _with_code(cls, message: str, number: int, image: int) -> Self:
        error = cls(message)
        error.code = _CODES.get(number)
        error.image = image if image >= 0 else None
        return error


class ModelError(Error):
    """The model is damaged or breaks the ONNX specification."""


class UnsupportedError(Error):
    """The model is valid, but uses what Ingot lacks."""


class InputError(Error, ValueError):
    """An input is missing, or has the wrong name, type, shape or contents."""


class ArgumentError(Error, ValueError):
    """An option is wrong, or an `out` array cannot be written in place."""


class FileError(Error, OSError):
    """A file cannot be read or written."""


class OutOfMemoryError(Error, MemoryError):
    """The memory that a load or a run needs cannot be had."""


class LimitError(Error):
    """A stated limit is exceeded."""


class CancelledError(Error):
    """The caller ended the run."""


class TimedOutError(CancelledError, TimeoutError):
    """The run outlasted its `timeout`."""


# Read by the extension. Any other status is a plain Error.
BY_STATUS: dict[int, type[Error]] = {
    1: ModelError,
    2: UnsupportedError,
    3: InputError,
    4: ArgumentError,
    5: FileError,
    6: OutOfMemoryError,
    7: LimitError,
    9: CancelledError,
}


def number_of(error: Error) -> int | None:
    """As ingot_error_code() gives it, or None for a plain Error."""
    codes = (number for number, code in _CODES.items() if code == error.code)
    statuses = (status for status, kind in BY_STATUS.items() if isinstance(error, kind))
    return next(codes, None) or next(statuses, None)
