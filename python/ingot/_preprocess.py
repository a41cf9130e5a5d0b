"""load(preprocess=...): its options, and the images that such a model is fed."""

import operator
import os
from collections.abc import Iterable, Mapping
from inspect import signature
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ingot import _native
from ingot._errors import ArgumentError, Error, FileError, InputError
from ingot._image_inputs import FORMATS, Frame, Image, pack_image_options, source

Preprocess: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]


class Packed(NamedTuple):
    """The fields of ingot_preprocess. Pickles hold it, so new ones go at the end."""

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
    config: bytes | None = None
    overrides: int = 0

    def as_loaded(self, model: _native.Model) -> "Packed":
        """With what the config said in place of its name, for a machine that does not have the file."""
        image, short_side, long_side = _native.model_preprocess(model)
        return self._replace(image=image, short_side=short_side, long_side=long_side, config=None)


_OWN_OPTIONS = {
    "config": None,
    "input": None,
    "short_side": 0,
    "long_side": 0,
    "frames": "rgb",
    "on_error": "raise",
    "placements": False,
    "seed": 0,
}
# In the order of the INGOT_OVERRIDE_ flags.
_OVERRIDES = ("crop", "interpolation", "mean", "channels", "center_rounds_down", "horizontal_first")


def _config_name(config: str | os.PathLike[str] | None) -> bytes | None:
    if isinstance(config, os.PathLike) and os.fspath(config) in ("auto", "imagenet"):
        config = os.path.join(os.curdir, config)
    name = None if config is None else os.fsencode(config)
    if name and b"\0" in name:
        raise ArgumentError(f"the config's path {config!r} holds a NUL character")
    return name


def pack(preprocess: Preprocess) -> Packed:
    if isinstance(preprocess, str | os.PathLike):
        preprocess = {"config": preprocess}
    if not isinstance(preprocess, Mapping):
        raise TypeError(
            f"preprocess must be 'auto', a path or a dict of options, but got {type(preprocess).__name__}"
        )
    known = [*signature(pack_image_options).parameters, *_OWN_OPTIONS]
    if unknown := [name for name in preprocess if name not in known]:
        raise ArgumentError(f"preprocess has no option {unknown[0]!r}; it has {', '.join(sorted(known))}")
    image = dict(preprocess)
    own: dict[str, Any] = {name: image.pop(name, default) for name, default in _OWN_OPTIONS.items()}
    if own["config"] is None and "short_side" not in preprocess:
        image.setdefault("crop", "center")
    for name, choices in ("frames", ("rgb", "bgr")), ("on_error", ("raise", "skip")):
        if own[name] not in choices:
            raise ArgumentError(f"preprocess option '{name}': expected one of {choices}, got {own[name]!r}")
    return Packed(
        pack_image_options(**image),
        "dtype" in image,
        own["input"],
        0,
        operator.index(own["short_side"]),
        operator.index(own["long_side"]),
        own["frames"] == "bgr",
        own["on_error"] == "skip",
        bool(own["placements"]),
        operator.index(own["seed"]),
        _config_name(own["config"]),
        sum(1 << place for place, name in enumerate(_OVERRIDES) if name in image),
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

    def __init__(self, fed: object, description: Mapping[str, Any]) -> None:
        name = description["name"]
        is_one = isinstance(fed, str | os.PathLike | bytes | bytearray | memoryview | Frame)
        if is_one or not isinstance(fed, Iterable) or (isinstance(fed, np.ndarray) and fed.ndim != 4):
            raise InputError(f"input {name!r}: expected a list of images, but got {type(fed).__name__}")
        self.given: list[Image] = list(fed)
        self.items: list[NDArray[np.uint8]] = []
        self.unread: dict[int, str] = {}
        for index, image in enumerate(self.given):
            try:
                self.items.append(_item(image, description["frames"] == "bgr"))
            except FileError as error:
                if description["on_error"] != "skip":
                    error.image = index
                    raise
                self.items.append(np.empty(0, np.uint8))
                self.unread[index] = str(error)

    def _named(self, index: int, message: str) -> str:
        image = self.given[index]
        return f"{os.fsdecode(image)!r}: {message}" if isinstance(image, str | os.PathLike) else message

    def name_in(self, error: Error) -> Error:
        """The C API knows an image only by its place in the list."""
        if error.image is not None:
            error.args = (self._named(error.image, str(error)),)
        return error

    def name_all(self, messages: NDArray[np.object_]) -> None:
        for index, message in enumerate(messages):
            messages[index] = self.unread.get(index) or (message and self._named(index, message))
