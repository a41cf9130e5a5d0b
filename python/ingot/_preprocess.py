"""load(preprocess=...): its options, and the images that such a model is fed."""

import operator
import os
import re
from collections.abc import Iterable, Mapping
from inspect import signature
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ingot._errors import ArgumentError, Error, FileError, InputError
from ingot._image_inputs import FORMATS, USUAL_RESIZE, Frame, Image, pack_options, source


class Packed(NamedTuple):
    """The fields of ingot_preprocess."""

    image: bytes
    has_type: bool
    input: str | None
    usual_resize: int
    short_side: int
    long_side: int
    bgr_frames: bool
    skip_errors: bool
    placements: bool
    seed: int


_OWN_OPTIONS = {
    "input": None,
    "short_side": 0,
    "long_side": 0,
    "frames": "rgb",
    "on_error": "raise",
    "placements": False,
    "seed": 0,
}


def pack(preprocess: Mapping[str, Any]) -> Packed:
    if not isinstance(preprocess, Mapping):
        raise TypeError(f"preprocess must be a dict of image options, but got {type(preprocess).__name__}")
    known = [*signature(pack_options).parameters, *_OWN_OPTIONS]
    if unknown := [name for name in preprocess if name not in known]:
        raise ArgumentError(f"preprocess has no option {unknown[0]!r}; it has {', '.join(sorted(known))}")
    image = {"crop": None if "short_side" in preprocess else "center", **preprocess}
    own: dict[str, Any] = {name: image.pop(name, default) for name, default in _OWN_OPTIONS.items()}
    for name, choices in ("frames", ("rgb", "bgr")), ("on_error", ("raise", "skip")):
        if own[name] not in choices:
            raise ArgumentError(f"preprocess option '{name}': expected one of {choices}, got {own[name]!r}")
    return Packed(
        pack_options(**image),
        "dtype" in image,
        own["input"],
        USUAL_RESIZE,
        operator.index(own["short_side"]),
        operator.index(own["long_side"]),
        own["frames"] == "bgr",
        own["on_error"] == "skip",
        bool(own["placements"]),
        operator.index(own["seed"]),
    )


def _item(image: Image, bgr_frames: bool) -> NDArray[np.uint8]:
    """As <ingot/preprocess.h> wants it. A bare array is a frame in the model's own order."""
    if isinstance(image, np.ndarray) and image.dtype == np.uint8 and image.ndim != 2:  # grey is not NV12
        return image
    found = source(image)
    if isinstance(found, bytes):
        try:
            with open(found, "rb") as file:
                return np.frombuffer(file.read(), np.uint8)
        except OSError as error:
            raise FileError(f"cannot read {os.fsdecode(found)!r}: {error.strerror}") from None
    kind, *views = found
    first, *rest = map(np.asarray, views)
    if kind == FORMATS["nv12"]:
        if first.shape[0] % 2 or first.shape[1] % 2:
            raise InputError(f"a model takes NV12 frames with even sides, but got {list(first.shape)}")
        return np.concatenate([first, rest[0].reshape(-1, first.shape[1])])
    return first[..., ::-1] if kind == FORMATS["rgb" if bgr_frames else "bgr"] else first


class Images:
    """What was fed to the image input, read into arrays."""

    def __init__(self, name: str, fed: object, options: Packed) -> None:
        is_one = isinstance(fed, str | os.PathLike | bytes | bytearray | memoryview | Frame)
        if is_one or not isinstance(fed, Iterable) or (isinstance(fed, np.ndarray) and fed.ndim != 4):
            raise InputError(f"input {name!r}: expected a list of images, but got {type(fed).__name__}")
        self.given: list[Image] = list(fed)
        self.items: list[NDArray[np.uint8]] = []
        self.unread: dict[int, str] = {}
        for index, image in enumerate(self.given):
            try:
                self.items.append(_item(image, options.bgr_frames))
            except FileError as error:
                if not options.skip_errors:
                    raise
                self.items.append(np.empty(0, np.uint8))
                self.unread[index] = str(error)

    def _named(self, index: int, message: str) -> str:
        image = self.given[index]
        return f"{os.fsdecode(image)!r}: {message}" if isinstance(image, str | os.PathLike) else message

    def name_in(self, error: Error) -> Error:
        """The library knows an image only by its place in the list."""
        if found := re.search(r"\(PrepareImages\): image (\d+): (.*)", str(error), re.DOTALL):
            return type(error)(f"image {found[1]}: {self._named(int(found[1]), found[2])}")
        return error

    def name_all(self, messages: NDArray[np.object_]) -> None:
        for index, message in enumerate(messages):
            messages[index] = self.unread.get(index) or (message and self._named(index, message))
