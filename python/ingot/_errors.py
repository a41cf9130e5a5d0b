"""An exception for each status of the C API."""


class Error(Exception):
    """The base of every error that a model or an input causes."""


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
