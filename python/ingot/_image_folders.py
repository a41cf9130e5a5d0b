"""Finding the images in a folder, and their classes in the names of the folders below it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ingot._errors import FileError

_EXTENSIONS = re.compile(r"\.(jpe?g|jpe|jfif|png|webp|bmp|dib|tiff?|p[bgnp]m)\Z", re.IGNORECASE)
# torchvision has fewer, and one more file would move every index after it.
_TORCHVISION_EXTENSIONS = re.compile(r"\.(jpe?g|png|webp|bmp|tiff?|p[gp]m)\Z", re.IGNORECASE)


def _walk(folder: str | os.PathLike[str]) -> Iterator[tuple[str, list[str], list[str]]]:
    """As os.walk(). It follows links, but for one that leads back to a folder that it is in."""

    def refuse(error: OSError) -> None:
        raise FileError(f"cannot list {error.filename!r}: {error.strerror}")

    lineages = {os.fspath(folder): [os.path.realpath(folder)]}
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        lineage = lineages.pop(parent)
        targets = {name: os.path.realpath(os.path.join(parent, name)) for name in folders}
        folders[:] = [name for name in folders if targets[name] not in lineage]
        lineages |= {os.path.join(parent, name): [*lineage, targets[name]] for name in folders}
        yield parent, folders, names


def find(folder: str | os.PathLike[str]) -> list[Path]:
    """The images in and below a folder, by extension in any case, sorted. Hidden ones are left out."""
    found: list[Path] = []
    for parent, folders, names in _walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += (Path(parent, n) for n in names if _EXTENSIONS.search(n) and not n.startswith("."))
    return sorted(found)


def classes_of(folder: str | os.PathLike[str], files: list[Path]) -> tuple[list[str], list[int]] | None:
    """The classes, and that of each file that find() gave. None if some file is in no class's folder."""
    depth = len(Path(folder).parts)
    if not files or any(len(file.parts) == depth + 1 for file in files):
        return None
    classes = sorted(name for name in next(_walk(folder))[1] if not name.startswith("."))
    numbers = {name: number for number, name in enumerate(classes)}
    return classes, [numbers[file.parts[depth]] for file in files]


class Folder:
    """A folder with a folder of images for each class, listed as torchvision's ImageFolder lists it.

    It has the same `classes`, `class_to_idx`, `samples` and `targets`, and a length for a sampler.
    A class with no image is an error, unless `allow_empty` is set or its folder is hidden.
    """

    def __init__(self, root: str | os.PathLike[str], *, allow_empty: bool = False) -> None:
        self.root = os.path.expanduser(root)
        self.classes: list[str] = []
        self.samples: list[tuple[str, int]] = []
        for name in sorted(next(_walk(self.root))[1]):
            folder = os.path.join(self.root, name)
            paths = [
                os.path.join(parent, file)
                for parent, _, files in sorted(_walk(folder))
                for file in sorted(files)
                if _TORCHVISION_EXTENSIONS.search(file)
            ]
            if paths or allow_empty:
                self.samples += ((path, len(self.classes)) for path in paths)
                self.classes.append(name)
            elif not name.startswith("."):
                raise FileError(f"the class {folder!r} has no images; remove it, or pass allow_empty=True")
        if not self.classes:
            raise FileError(f"expected a folder of images for each class in {self.root!r}, but there is none")
        self.class_to_idx = {name: number for number, name in enumerate(self.classes)}
        self.targets = [target for _, target in self.samples]

    def __len__(self) -> int:
        return len(self.samples)

    def __repr__(self) -> str:
        return f"<ingot.image.Folder {self.root!r}: {len(self)} images in {len(self.classes)} classes>"
