"""A model as a library: writing one, and opening one."""

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn, SupportsIndex

from numpy.typing import ArrayLike

from ingot import _files, _native, _preprocess
from ingot._errors import ArgumentError, UnsupportedError
from ingot._model import ImageModel, Model, pack_options


def compile(
    model: str | os.PathLike[str],
    library: str | os.PathLike[str],
    *,
    name: str | None = None,
    target: str = "native",
    dims: Mapping[str, int] | None = None,
    constants: Mapping[str, ArrayLike] | None = None,
    optimize: bool = True,
    cache_hints: bool = True,
    outputs: Iterable[str] | None = None,
    preprocess: _preprocess.Preprocess | None = None,
    precision: str = "exact",
) -> dict[str, Any]:
    """Writes an ONNX file as a self-contained library, NAME.so or NAME.a, with NAME.h beside it.

    name: the prefix of the library's symbols. By default it is made from the library's file name.
    target: "native", "portable", "avx2", "avx512" or "aarch64"; or one with more, such as "avx512-vnni".

    The other options are those of load(). Returns what `ingot compile --json` prints.
    """
    if isinstance(model, bytes):
        raise TypeError("expected the path of an ONNX model, but got bytes")
    options = pack_options(
        dims=dims,
        constants=constants,
        optimize=optimize,
        cache_hints=cache_hints,
        outputs=outputs,
        preprocess=preprocess,
        precision=precision,
    )
    report: dict[str, Any] = json.loads(
        _native.compile(os.fsencode(model), os.fsencode(library), name, target, options)
    )
    return report


class CompiledModel(Model):
    """A model from load_compiled()."""

    _arguments: tuple[str, int, int]

    def draw(self, file: str | os.PathLike[str] | None = None, **how: Any) -> NoReturn:
        raise UnsupportedError("a compiled library holds no graph; draw the ONNX file that it was made from")

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        """The library's path, so that the processes of a machine can share its weights."""
        for _, file in self._source:
            file.check_unchanged()
        return _open, self._arguments


class CompiledImageModel(CompiledModel, ImageModel):
    """One that was compiled with `preprocess`."""


def _open(path: str, threads: int, max_run_bytes: int = 0) -> Model:
    source = _files.on_disk([os.fsencode(path)], _files.stamp_of(os.fsencode(path)))
    options = pack_options(threads=threads, max_run_bytes=max_run_bytes)
    model = CompiledModel(os.fsencode(path), _native.FROM_LIBRARY, *options)
    if "images" in model.description:
        model.__class__ = CompiledImageModel
    model._source, model._arguments = source, (path, threads, max_run_bytes)
    return model


def load_compiled(library: str | os.PathLike[str], *, threads: int = 0, max_run_bytes: int = 0) -> Model:
    """Opens a shared library that compile() or `ingot compile` wrote. It needs no C compiler.

    This runs the library's code, so trust the file as you would a program.
    The options are those of load().
    """
    if isinstance(library, bytes):
        raise TypeError("expected the path of a library, but got bytes")
    path = os.fspath(library)
    if "\0" in path:
        raise ArgumentError("the path: embedded null byte")
    return _open(_files.absolute(path), threads, max_run_bytes)
