"""From image files to tensors in one step: decode, crop, resize, flip and normalise.

A size is (height, width), and a crop is (left, top, width, height) in the upright image.
"""

import operator
import os
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ingot import _native
from ingot._device import DeviceTensor
from ingot._errors import ArgumentError
from ingot._image_folders import Folder, classes_of, find
from ingot._image_inputs import Frame, Image, pack_image_options, source

__all__ = ["Batch", "Failure", "Folder", "Frame", "Loader", "Placement", "decode", "find", "place"]

_PLACEMENT = struct.Struct("13i4d")  # ingot_placement


@dataclass(frozen=True)
class Placement:
    """Where an image went: its (x, y) is at (x, y) * scale + offset in the result, before any flip."""

    image_size: tuple[int, int]
    size: tuple[int, int]
    crop: tuple[int, int, int, int]
    padding: tuple[int, int, int, int]  # left, top, right, bottom
    flipped: bool
    scale: tuple[float, float]
    offset: tuple[float, float]

    @classmethod
    def _unpack(cls, fields: tuple[Any, ...]) -> Self:
        image_width, image_height, width, height = fields[:4]
        crop, padding, flipped, scale, offset = (
            fields[4:8],
            fields[8:12],
            fields[12],
            fields[13:15],
            fields[15:],
        )
        return cls((image_height, image_width), (height, width), crop, padding, bool(flipped), scale, offset)

    def to_image(self, boxes: ArrayLike) -> NDArray[np.float64]:
        """Maps boxes [..., 4] of (left, top, right, bottom) from the result back to the image."""
        corners = np.array(boxes, np.float64)
        if self.flipped:
            corners[..., [0, 2]] = self.size[1] - corners[..., [2, 0]]
        corners -= np.tile(self.offset, 2)
        corners /= np.tile(self.scale, 2)
        return corners


def place(data: Image, *, seed: int = 0, epoch: int = 0, index: int = 0, **options: Any) -> Placement:
    """What decode() would do with the same arguments. It reads only the header."""
    packed = _native.image_decode(source(data), pack_image_options(**options), _whole(seed, epoch, index))
    return Placement._unpack(_PLACEMENT.unpack(packed))


def decode(
    data: Image,
    size: int | Sequence[int] | None = None,
    crop: str | Sequence[int] | None = None,
    interpolation: str = "bilinear",
    exif: bool = True,
    fast: bool = False,
    *,
    dtype: DTypeLike = "uint8",
    layout: str = "NHWC",
    channels: str = "rgb",
    seed: int = 0,
    epoch: int = 0,
    index: int = 0,
    **options: Any,
) -> NDArray[Any]:
    """One image, from a path, bytes or a frame: uint8 [height, width, 3] unless the options say otherwise.

    With no size it has the crop's. `seed`, `epoch` and `index` decide a random crop or flip, as in a Loader.
    """
    options |= {"size": size, "crop": crop, "interpolation": interpolation, "exif": exif, "fast": fast}
    packed = pack_image_options(dtype=dtype, layout=layout, channels=channels, **options)
    arguments = source(data), packed, _whole(seed, epoch, index)
    sides = Placement._unpack(_PLACEMENT.unpack(_native.image_decode(*arguments))).size
    depth = 1 if channels == "grey" else 3
    result = np.empty((*sides, depth) if layout == "NHWC" else (depth, *sides), dtype)
    _native.image_decode(*arguments, result)
    return result


def _whole(*numbers: int) -> tuple[int, ...]:
    return tuple(map(operator.index, numbers))


@dataclass(frozen=True, eq=False)
class Batch:
    """Its arrays are the caller's: `torch.from_numpy(batch.images)` copies nothing.

    With a GPU as the loader's device, `images` is a DeviceTensor, for `torch.from_dlpack` or Model.run().
    With labels, it unpacks as `images, labels`.
    """

    images: NDArray[Any] | DeviceTensor
    indices: NDArray[np.int64]  # positions in the loader's files
    placements: list[Placement]
    labels: NDArray[Any] | None = None

    @property
    def crops(self) -> NDArray[np.int64]:
        return np.array([each.crop for each in self.placements], np.int64).reshape(-1, 4)

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[Any]:
        if self.labels is None:
            raise TypeError("the batch has no labels: give the loader a Folder, or `labels`")
        return iter((self.images, self.labels))


@dataclass(frozen=True)
class Failure:
    """An image that a loader skipped. `path` is None unless it is a file."""

    index: int
    path: str | None
    message: str

    def __str__(self) -> str:
        return self.message


def _listed(
    files: Iterable[Image] | str | os.PathLike[str] | Folder,
) -> tuple[Sequence[Image], list[str], list[int] | None]:
    """The images, and the classes and the class of each if their folders tell them."""
    if isinstance(files, Folder):
        return [path for path, _ in files.samples], files.classes, [target for _, target in files.samples]
    if not isinstance(files, str | os.PathLike):
        return list(files), [], None
    found = find(files)
    classes, targets = classes_of(files, found) or ([], None)
    return found, classes, targets


class Loader:
    """Batches of images, made ahead on threads of its own. `files` is a list of images, a folder or a Folder.

    labels: one for each file. By default they are a Folder's, or those of a folder of class folders.
    sampler: gives each pass's positions in `files`, as PyTorch's do, in place of `shuffle` and `shard`.
    convert: is applied to each batch's images and labels, as `torch.from_dlpack` might be.

    It takes decode()'s other options too. It can be pickled, and on the CPU used in a forked child.
    """

    def __init__(
        self,
        files: Iterable[Image] | str | os.PathLike[str] | Folder,
        batch_size: int = 64,
        size: int | Sequence[int] = (224, 224),
        crop: str | Sequence[int] | None = "random",
        *,
        labels: ArrayLike | None = None,
        sampler: Iterable[int] | None = None,
        convert: Callable[[Any], Any] | None = None,
        device: str = "cpu",
        shuffle: bool = False,
        seed: int = 0,
        shard: tuple[int, int] = (0, 1),
        even_shards: bool = False,
        drop_last: bool = False,
        threads: int = 0,
        prefetch: int = 0,
        on_error: str = "raise",
        **options: Any,
    ) -> None:
        if on_error not in ("raise", "skip"):
            raise ArgumentError(f"expected on_error to be 'raise' or 'skip', got {on_error!r}")
        if batch_size < 1:
            raise ArgumentError(f"expected a batch size of 1 or more, got {batch_size}")
        if len(shard) != 2 or shard[1] < 1:
            raise ArgumentError(f"expected a shard of (index, count), got {shard}")
        if sampler is not None and (shuffle or shard[1] != 1):
            raise ArgumentError("a sampler chooses the order, so it cannot go with `shuffle` or `shard`")
        self.files, self.classes, targets = _listed(files)
        self.dataset = files if isinstance(files, Folder) else self.files
        self.labels = (
            None if labels is None and targets is None else np.asarray(targets if labels is None else labels)
        )
        if self.labels is not None and self.labels.shape[:1] != (len(self.files),):
            raise ArgumentError(
                f"expected a label for each of {len(self.files)} images, got the shape {self.labels.shape}"
            )
        self.batch_size, self.sampler, self.drop_last, self._convert = batch_size, sampler, drop_last, convert
        self.epoch = 0  # of the next pass
        self._settings = {"size": size, "crop": crop, **options}
        self._order = (batch_size, shuffle, *_whole(seed), shard, even_shards, drop_last)
        self._work = (threads, prefetch, device)
        self._skips, self._keeps_in_step = on_error == "skip", even_shards
        self._failures: dict[int, Failure] = {}
        self._open()

    def _open(self) -> None:
        sources = tuple(map(source, self.files))
        try:
            self._loader = _native.loader_create(
                sources, pack_image_options(**self._settings), *self._order, *self._work
            )
        except OverflowError as error:
            raise ArgumentError(f"a loader option is out of range: {error}") from None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_loader"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._open()

    @property
    def errors(self) -> list[Failure]:
        """The images skipped so far, each once."""
        return list(self._failures.values())

    def set_epoch(self, epoch: int) -> None:
        """Sets the number of the next pass. Each pass adds one to it."""
        self.epoch = operator.index(epoch)

    def __len__(self) -> int:
        if self.sampler is None:
            return _native.loader_length(self._loader)
        batches, rest = divmod(len(cast(Sized, self.sampler)), self.batch_size)
        return batches + (rest > 0 and not self.drop_last)

    def __iter__(self) -> Iterator[Batch]:
        order = (
            ()
            if self.sampler is None
            else (np.fromiter(map(operator.index, self.sampler), np.int64).tobytes(),)
        )
        batches = self._batches(_native.epoch_start(self._loader, self.epoch, *order))
        self.epoch += 1
        return batches

    def _batches(self, epoch: object) -> Iterator[Batch]:
        while fields := _native.epoch_next(epoch):
            images, indices, placements, failures = fields
            for index, error_class, message in failures:
                if not self._skips:
                    del epoch  # or the traceback would keep its threads and batches
                    raise error_class(message)
                file = self.files[index]
                path = os.fspath(file) if isinstance(file, str | os.PathLike) else None
                self._failures[index] = Failure(index, path, message)
            if images.shape[0] or self._keeps_in_step:
                places = list(map(Placement._unpack, _PLACEMENT.iter_unpack(placements)))
                yield self._batch(images, np.frombuffer(indices, np.int64).copy(), places)

    def _batch(self, images: Any, indices: NDArray[np.int64], placements: list[Placement]) -> Batch:
        labels = None if self.labels is None else self.labels[indices]
        if self._convert is not None:
            images, labels = self._convert(images), None if labels is None else self._convert(labels)
        return Batch(images, indices, placements, labels)
