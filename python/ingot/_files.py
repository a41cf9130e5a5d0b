"""A model's files, as they travel in a pickle to a machine that does not have them."""

import os
import stat
from dataclasses import dataclass
from pickle import PickleBuffer
from typing import Any, TypeAlias

from ingot._errors import FileError

# The model's own file, then its external data, named from the model's folder. A lone file needs no name.
Files: TypeAlias = tuple[tuple[bytes | None, Any], ...]

_FIRST_PROTOCOL_WITH_BUFFERS = 5


def absolute(path: str | os.PathLike[str]) -> str:
    """Unlike os.path.abspath(), it leaves `link/..` to the system."""
    name = os.fsdecode(path)
    return name if os.path.isabs(name) else os.path.join(os.getcwd(), name)


def stamp_of(path: bytes) -> tuple[int, ...] | None:
    """What changes when a file does. None for one that cannot be read a second time."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


@dataclass(frozen=True)
class FileOnDisk:
    """A file that a model was loaded from. It is read again only to pickle or draw the model."""

    path: bytes
    stamp: tuple[int, ...] | None

    def check_unchanged(self, action: str = "pickle") -> None:
        if self.stamp is None or stamp_of(self.path) != self.stamp:
            raise FileError(
                f"cannot {action} the model: {os.fsdecode(self.path)!r} "
                "has changed or gone since it was loaded"
            )

    def read(self) -> bytes:
        self.check_unchanged()
        with open(self.path, "rb") as file:
            contents = file.read()
        self.check_unchanged()
        return contents


def on_disk(paths: list[bytes], first_stamp: tuple[int, ...] | None) -> Files:
    """Notes the files that a load has just read. Each path starts with the folder of the first.

    The first's stamp is from before the load, so a file that replaced it meanwhile is not taken for it.
    """
    folder_length = paths[0].rfind(b"/") + 1
    start = b"" if os.path.isabs(paths[0]) else os.getcwdb()
    stamps = [first_stamp, *map(stamp_of, paths[1:])]
    return tuple(
        (path[folder_length:], FileOnDisk(os.path.join(start, path), stamp))
        for path, stamp in zip(paths, stamps, strict=True)
    )


def in_folder(folder: bytes, paths: list[bytes]) -> Files:
    """Likewise for external data alone. Each path starts with the folder, which is absolute."""
    return tuple((path.removeprefix(folder), FileOnDisk(path, stamp_of(path))) for path in paths)


def read(path: str | os.PathLike[str]) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise FileError(f"cannot read {os.fspath(path)!r}: {error.strerror}") from None


def packed(files: Files, protocol: int) -> Files:
    """With their contents. From protocol 5 on, Ray and others can pass those on without a copy."""
    wrap = PickleBuffer if protocol >= _FIRST_PROTOCOL_WITH_BUFFERS else bytes
    return tuple((name, wrap(file.read() if isinstance(file, FileOnDisk) else file)) for name, file in files)
