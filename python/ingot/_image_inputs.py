"""Images and image options, put into the forms that the extension reads."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ingot import _native
from ingot._errors import ArgumentError, InputError

# As <ingot/image.h> numbers them.
_ENCODED = 1
FORMATS = {"rgb": 2, "bgr": 3, "nv12": 4}
_GIVEN_CROP = 1
_CROPS = {None: 0, "center": 2, "letterbox": 3, "random": 4}
_INTERPOLATIONS = {"bilinear": 0, "bicubic": 1, "nearest": 2, "linear": 3}
_CHANNELS = {"rgb": 0, "bgr": 1, "grey": 2}
_LAYOUTS = {"NCHW": 0, "NHWC": 1}
_TYPES = {None: 0, "float32": 1, "uint8": 2}


@dataclass(frozen=True, eq=False)
class Frame:
    """Raw uint8 pixels, which are read where they lie if only their rows are strided.

    "rgb" and "bgr" are [height, width, 3]. "nv12" is [height * 3 // 2, width], or the luma alone with
    `chroma`, which has a row of interleaved U and V for every two of it.
    """

    pixels: ArrayLike
    format: str = "rgb"
    chroma: ArrayLike | None = None


Image: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview | NDArray[np.uint8] | Frame
Source: TypeAlias = bytes | tuple[int, memoryview] | tuple[int, memoryview, memoryview]


def _choose(name: str, value: object, choices: dict[Any, int]) -> int:
    if not isinstance(value, str | None) or value not in choices:
        raise ArgumentError(f"image option '{name}': expected one of {list(choices)}, got {value!r}")
    return choices[value]


def _plane(array: NDArray[Any]) -> memoryview:
    if array.dtype != np.uint8:
        raise InputError(f"expected an image of uint8, got {array.dtype}")
    in_place = array.size > 0 and array[0].flags.c_contiguous and abs(array.strides[0]) >= array[0].size
    return (array if in_place else np.ascontiguousarray(array)).data


def _nv12_planes(pixels: NDArray[Any], chroma: ArrayLike | None) -> tuple[memoryview, memoryview]:
    if pixels.ndim != 2 or (chroma is None and len(pixels) % 3):
        raise InputError(f"expected an NV12 frame of [height * 3 // 2, width], got {list(pixels.shape)}")
    luma, colour = (
        np.split(pixels, [len(pixels) // 3 * 2]) if chroma is None else (pixels, np.asarray(chroma))
    )
    rows, pairs = ((side + 1) // 2 for side in luma.shape)
    if colour.shape not in ((rows, 2 * pairs), (rows, pairs, 2)):
        raise InputError(f"expected NV12 chroma of {[rows, 2 * pairs]}, got {list(colour.shape)}")
    return _plane(luma), _plane(colour)


def source(image: Image) -> Source:
    """A path as bytes, or a kind with views that keep the memory in place."""
    if isinstance(image, str | os.PathLike):
        if b"\0" in (path := os.fsencode(image)):
            raise InputError(f"the path {image!r} holds a NUL character")
        return path
    if isinstance(image, bytes | bytearray | memoryview):
        view = memoryview(image)
        return _ENCODED, view.cast("B") if view.c_contiguous and view.nbytes else memoryview(view.tobytes())
    if isinstance(image, np.ndarray) and image.ndim == 1:
        return _ENCODED, _plane(np.ascontiguousarray(image))
    frame = Frame(image) if isinstance(image, np.ndarray) else image
    if not isinstance(frame, Frame):
        raise InputError(f"expected a path, bytes, an array or a Frame, got {type(image).__name__}")
    kind, pixels = _choose("format", frame.format, FORMATS), np.asarray(frame.pixels)
    if frame.format == "nv12":
        return kind, *_nv12_planes(pixels, frame.chroma)
    if pixels.ndim != 3 or pixels.shape[2] != 3:
        raise InputError(f"expected a frame of [height, width, 3], got {list(pixels.shape)}")
    return kind, _plane(pixels)


def _numbers(name: str, value: object, count: int, whole: bool = False, positive: bool = False) -> list[Any]:
    """One number stands for all. To the C API zero means its default, so that is what None becomes."""
    if value is None:
        return [0] * count
    array = np.asarray(value)
    valid = array.shape in ((), (1,), (count,)) and array.dtype.kind in ("iu" if whole else "iuf")
    if not valid or (positive and not np.all(array > 0)):
        sort = ("positive " if positive else "") + ("integer" if whole else "number")
        wanted = f"{count} {sort}s" if count > 1 else f"a {sort}"
        raise ArgumentError(f"image option '{name}': expected {wanted}, got {value!r}")
    return list(np.broadcast_to(array, count).tolist())


def _resize_fields(resize: int | Sequence[int] | None) -> list[int]:
    if resize is None:
        return [0, 0, 0]
    if np.ndim(resize) == 0:
        return [*_numbers("resize", resize, 1, whole=True, positive=True), 0, 0]
    return [0, *_numbers("resize", resize, 2, whole=True, positive=True)]


def pack_image_options(
    *,
    size: int | Sequence[int] | None = None,
    crop: str | Sequence[int] | None = None,
    resize: int | Sequence[int] | None = None,
    center_rounds_down: bool = False,
    area: Sequence[float] | None = None,
    aspect: Sequence[float] | None = None,
    attempts: int | None = None,
    interpolation: str = "bilinear",
    horizontal_first: bool = False,
    exif: bool = True,
    fast: bool = False,
    flip: bool = False,
    fill: int | Sequence[int] = 0,
    dtype: DTypeLike | None = None,
    layout: str = "NCHW",
    channels: str = "rgb",
    rescale: float | None = None,
    mean: float | Sequence[float] = 0,
    std: float | Sequence[float] | None = None,
    max_pixels: int | None = None,
) -> bytes:
    """The bytes of an ingot_image_options. The C API has the defaults, and checks the rest."""
    is_named = isinstance(crop, str | None)
    if not is_named and np.asarray(crop).shape != (4,):
        raise ArgumentError(f"image option 'crop': expected (left, top, width, height), got {crop!r}")
    try:
        return _native.image_options(
            _numbers("size", size, 2, whole=True, positive=True),
            _choose("interpolation", interpolation, _INTERPOLATIONS),
            _choose("crop", crop, _CROPS) if is_named else _GIVEN_CROP,
            [0] * 4 if is_named else _numbers("crop", crop, 4, whole=True),
            _resize_fields(resize),
            center_rounds_down,
            _numbers("area", area, 2, positive=True),
            _numbers("aspect", aspect, 2, positive=True),
            *_numbers("attempts", attempts, 1, whole=True, positive=True),
            flip,
            not exif,
            fast,
            _numbers("fill", fill, 3, whole=True),
            _choose("dtype", dtype if isinstance(dtype, str | None) else np.dtype(dtype).name, _TYPES),
            _choose("layout", layout, _LAYOUTS),
            _choose("channels", channels, _CHANNELS),
            *_numbers("rescale", rescale, 1, positive=True),
            _numbers("mean", mean, 3),
            _numbers("std", std, 3, positive=True),
            *_numbers("max_pixels", max_pixels, 1, whole=True, positive=True),
            horizontal_first,
        )
    except OverflowError as error:
        raise ArgumentError(f"an image option is out of range: {error}") from None
