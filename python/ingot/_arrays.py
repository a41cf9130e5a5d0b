"""The slow path for values that the extension cannot hand to the C API as they are."""

from collections.abc import Mapping
from typing import Any

import ml_dtypes  # noqa: F401  (teaches NumPy the names of bfloat16 and the narrow types)
import numpy as np
from numpy.typing import NDArray

from ingot._errors import InputError


def dense(name: str, value: object, expected: str, dtypes: tuple[np.dtype[Any] | None, ...]) -> NDArray[Any]:
    """The same elements in a plain, contiguous and aligned array whose dtype is one of those objects.

    `expected` names the input's type. It is only for messages: no element is ever converted.
    """
    if not isinstance(value, int | float) and not hasattr(value, "__array__"):
        raise InputError(
            f"input {name!r}: expected a NumPy array of {expected}, but got {type(value).__name__}"
        )
    array = np.asarray(value)
    native = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
    for dtype in dtypes:
        if dtype is not None and dtype == native:
            return np.require(array, native, ["C_CONTIGUOUS", "ALIGNED"]).view(dtype)
    raise InputError(f"input {name!r}: expected {expected}, but got {array.dtype}")


def holds_strings(value: object) -> bool:
    if isinstance(value, np.ndarray) and value.dtype.kind == "O":
        return all(isinstance(text, str | bytes) for text in value.flat)
    return isinstance(value, np.ndarray) and value.dtype.kind in "SUT"


def encoded(name: str, value: object) -> tuple[tuple[int, ...], tuple[bytes, ...]]:
    """The shape of an array of strings, and each of them in UTF-8."""
    array = np.asarray(value, object)
    texts = []
    for text in array.flat:
        if not isinstance(text, str | bytes):
            raise InputError(f"input {name!r}: expected strings, but got {type(text).__name__}")
        try:
            texts.append(text.encode(errors="surrogateescape") if isinstance(text, str) else text)
        except UnicodeError as error:
            raise InputError(f"input {name!r}: {error}") from None
        if b"\0" in texts[-1]:
            raise InputError(f"input {name!r}: a string cannot hold a NUL character")
    return array.shape, tuple(texts)


def keys_and_values(
    name: str, value: object, dtypes: tuple[np.dtype[Any], np.dtype[Any]]
) -> tuple[NDArray[Any], NDArray[Any]]:
    """A dict as two arrays. A list of one dict is that dict, as in ONNX Runtime."""
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if not isinstance(value, Mapping):
        raise InputError(f"input {name!r}: expected a dict, but got {type(value).__name__}")
    return _vector(name, list(value), dtypes[0]), _vector(name, list(value.values()), dtypes[1])


def _vector(name: str, items: list[object], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Integers may stand for floats, but no number is cut short and no text is parsed."""
    wanted = (str, bytes) if dtype.kind == "O" else (int, np.integer, np.bool_)
    allowed = (*wanted, float, np.floating) if dtype.kind == "f" else wanted
    for item in items:
        if not isinstance(item, allowed):
            expected = "strings" if dtype.kind == "O" else dtype
            raise InputError(
                f"input {name!r}: expected {expected} in the dict, but got {type(item).__name__}"
            )
    try:
        return np.array(items, dtype)
    except OverflowError as error:
        raise InputError(f"input {name!r}: {error}") from None


def of_keys_and_values(parts: list[NDArray[Any]]) -> dict[Any, Any]:
    return dict(zip(parts[0].tolist(), parts[1].tolist(), strict=True))


def of_strings(shape: tuple[int, ...], texts: list[str]) -> NDArray[np.object_]:
    return np.array(texts, object).reshape(shape)
