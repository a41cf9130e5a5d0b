"""Drawings of a model, and how a notebook shows one."""

import html
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, TypedDict

from ingot import _files, _native
from ingot._errors import ArgumentError
from ingot._profile import Profile

_FOLD_AS_FITS, _FOLD_NONE = 0, -1
_NAME_OF_BYTES = b"model"


class Options(TypedDict, total=False):
    after: str | None
    around: str | None
    radius: int
    fold: int | None
    profile: Profile | None


@dataclass(frozen=True)
class Page:
    """A web page in which to explore a model. A notebook shows it, and `html` is its whole text."""

    html: str = field(repr=False)
    height: int = 560  # of its frame in a notebook, in pixels

    def _repr_html_(self) -> str:
        # The sandbox keeps the page's styles and keys apart from the notebook's.
        return (
            f'<iframe sandbox="allow-scripts" title="A model\'s graph" srcdoc="{html.escape(self.html)}" '
            f'style="width: 100%; height: {int(self.height)}px; border: 1px solid #8884; '
            'box-sizing: border-box" allow="fullscreen"></iframe>'
        )


def _path_and_files(source: bytes | _files.Files) -> tuple[bytes, _files.Files]:
    """A model that is on a disk is read from there. Otherwise the path only names it."""
    if isinstance(source, bytes):
        return source, ()
    on_disk = [file for _, file in source if isinstance(file, _files.FileOnDisk)]
    for file in on_disk:
        file.check_unchanged("draw")
    name, own = source[0]
    if isinstance(own, _files.FileOnDisk):
        return own.path, ()
    files = ((None, own),) if on_disk else source  # the option data_folder finds the others
    return name or _NAME_OF_BYTES, tuple((path, memoryview(file)) for path, file in files)


def draw(
    source: bytes | _files.Files,
    options: tuple[Any, ...],
    file: str | os.PathLike[str] | None,
    *,
    after: str | None = None,
    around: str | None = None,
    radius: int = 2,
    fold: int | None = None,
    profile: Profile | None = None,
) -> Page | None:
    if fold is not None and fold < 0:
        raise ArgumentError(f"expected a fold of 0 or more, but got {fold}")
    if not isinstance(profile, Profile | None):
        raise TypeError(f"expected a profile from ingot.profile(), but got {profile!r}")
    depth = _FOLD_AS_FITS if fold is None else fold or _FOLD_NONE
    path, files = _path_and_files(source)
    events = profile._recorded() if profile else None
    if file is None:
        return Page(_native.draw(path, files, options, after, around, radius, depth, events))
    _native.draw(path, files, options, after, around, radius, depth, events, os.fsencode(file))
    return None


def table_of_ports(inputs: Iterable[Any], outputs: Iterable[Any], note: str) -> str:
    rows = (
        (side, port.name, port.dtype, "?" if port.shape is None else list(port.shape))
        for side, ports in (("input", inputs), ("output", outputs))
        for port in ports
    )
    cells = ("".join(f"<td>{html.escape(str(cell))}</td>" for cell in row) for row in rows)
    body = "".join(f"<tr>{row}</tr>" for row in cells)
    # The classes keep MathJax from reading a name as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore"><table>{body}</table><p>{html.escape(note)}</p></div>'
