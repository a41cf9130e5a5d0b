"""Loading a model, and the parts of Model that are not on the hot path."""

import json
import operator
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, SupportsIndex, Unpack

import numpy as np
from numpy.typing import ArrayLike

from ingot import _drawing, _files, _native, _preprocess
from ingot._errors import Error


@dataclass(frozen=True)
class Port:
    """An input or output. A symbolic dim is a string; the shape is None if its rank depends on the feeds."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str, ...] | None
    kind: str = "tensor"  # or "sequence", "optional" or "optional sequence", of tensors as described
    key_dtype: np.dtype[Any] | None = field(default=None, repr=False)  # for "map" and "sequence of maps"


_PRECISIONS = ("exact", "int8", "bfloat16")  # as ingot_precision numbers them


class Model(_native.Model):
    """A compiled model, made by load(). Any number of threads may run it at once."""

    _source: _files.Files
    _options: tuple[Any, ...]

    @property
    def inputs(self) -> list[Port]:
        """The inputs that a run needs. One with a default value is not listed, but may be fed."""
        return [Port(*fields) for fields in self._inputs()]

    @property
    def outputs(self) -> list[Port]:
        return [Port(*fields) for fields in self._outputs()]

    @property
    def stats(self) -> dict[str, Any]:
        """Kernel counts, the back end, workspace size and compile times, as they are now."""
        stats: dict[str, Any] = json.loads(self._stats())
        return stats

    @property
    def description(self) -> dict[str, Any]:
        """What the ONNX file says of itself: its `metadata`, its `producer`, its declared ports and so on."""
        description: dict[str, Any] = json.loads(self._description())
        return description

    def stateful(self, links: Mapping[str, str] | None = None) -> _native.Stream:
        """A stream of runs, in which these outputs feed those inputs of the next run.

        By default `present.*` feeds `past_key_values.*`, and likewise for the other usual names.
        """
        return _native.Stream(self, tuple((links or {}).items()))

    def draw(
        self, file: str | os.PathLike[str] | None = None, **how: Unpack[_drawing.Options]
    ) -> _drawing.Page | None:
        """Saves a drawing of the model, or with no file returns a page. See ingot.draw()."""
        return _drawing.draw(self._source, self._options_as_loaded(), file, **how)

    def _repr_html_(self) -> str:
        """The page, in a notebook. Where there can be none, the ports and the reason."""
        try:
            page = self.draw()
        except Error as error:
            return _drawing.table_of_ports(self.inputs, self.outputs, f"There is no graph to show: {error}")
        return page._repr_html_() if page else ""

    def _options_as_loaded(self) -> tuple[Any, ...]:
        return tuple(
            option.as_loaded(self) if isinstance(option, _preprocess.Packed) else option
            for option in self._options
        )

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        """The files and the options as they were given, to be compiled for the machine that gets them."""
        files = _files.packed(self._source, operator.index(protocol))
        return _from_files, (files, self._options_as_loaded())

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(repr(port.name) for port in side) for side in (self.inputs, self.outputs)
        )
        return f"<ingot.Model ({inputs}) -> ({outputs})>"


class ImageModel(Model):
    """A model loaded with `preprocess`. Its image input takes a list of paths, bytes or frames."""

    @cached_property
    def _images(self) -> dict[str, Any]:
        return dict(self.description["images"])

    def run(
        self, feeds: Mapping[str, Any], out: Mapping[str, Any] | None = None, **how: Any
    ) -> dict[str, Any]:
        name = self._images["name"]
        if not isinstance(feeds, Mapping) or name not in feeds:
            return super().run(feeds, out, **how)
        images = _preprocess.Images(feeds[name], self._images)
        try:
            result = super().run({**feeds, name: images.items}, out, **how)
        except Error as error:
            raise images.name_in(error) from None
        if f"{name}.errors" in result:
            images.name_all(result[f"{name}.errors"])
        return result


def _preprocess_among(options: tuple[Any, ...]) -> Any:
    return next((option for option in options if isinstance(option, _preprocess.Packed)), None)


def _from_files(files: _files.Files, options: tuple[Any, ...]) -> Model:
    views = tuple((name, memoryview(contents)) for name, contents in files)
    model = (ImageModel if _preprocess_among(options) else Model)(views, False, *options)
    model._source, model._options = views, options
    return model


def _from_path(path: bytes, options: tuple[Any, ...]) -> Model:
    stamp = _files.stamp_of(path)
    model = (ImageModel if _preprocess_among(options) else Model)(path, True, *options)
    model._source, model._options = _files.on_disk(model._paths(), stamp), options
    return model


def load_with(
    source: str | os.PathLike[str] | bytes,
    *,
    data_files: Mapping[bytes, bytes] | None = None,
    data_folder: str | os.PathLike[str] | None = None,
    **keywords: Any,
) -> Model:
    """load(), with all the options of pack_options(), and with external data that is in memory."""
    folder = os.fsencode(_files.absolute(data_folder)) if data_folder else None
    options = pack_options(data_folder=folder, **keywords)
    if data_files:
        contents = source if isinstance(source, bytes) else _files.read(source)
        return _from_files(((b"", contents), *data_files.items()), options)
    is_path = not isinstance(source, bytes)
    model = _from_path(os.fsencode(source), options) if is_path else _from_files(((None, source),), options)
    if folder:  # a pickle names the data as if it lay beside the model
        data = _files.in_folder(folder + b"/", model._paths()[is_path:])
        model._source = ((b"", model._source[0][1]), *data)
    return model


def pack_options(
    *,
    threads: int = 0,
    device: str = "cpu",
    dims: Mapping[str, int] | None = None,
    constants: Mapping[str, ArrayLike] | None = None,
    optimize: bool = True,
    jit: bool = True,
    cache_hints: bool = True,
    outputs: Iterable[str] | None = None,
    preprocess: _preprocess.Preprocess | None = None,
    pin: Mapping[str, str] | None = None,
    max_run_bytes: int = 0,
    precision: str = "exact",
    initializers: Mapping[str, ArrayLike] | None = None,
    data_folder: bytes | None = None,
    ignore_unknown_names: bool = False,
    required_initializers: int = 0,
) -> tuple[Any, ...]:
    """As the extension takes them."""
    if isinstance(outputs, str):
        raise TypeError(f"outputs must be a list of names, such as [{outputs!r}]")
    if precision not in _PRECISIONS:
        raise ValueError(f"expected the precision 'exact', 'int8' or 'bfloat16', but got {precision!r}")
    # The model keeps these for pickling, so they share nothing that the caller can change.
    return (
        threads,
        device,
        optimize,
        jit,
        cache_hints,
        tuple((name, operator.index(size)) for name, size in (dims or {}).items()),
        tuple((name, np.array(value)) for name, value in (constants or {}).items()),
        tuple(outputs or ()),
        None if preprocess is None else _preprocess.pack(preprocess),
        tuple((pin or {}).items()),
        operator.index(max_run_bytes),
        _PRECISIONS.index(precision),
        tuple((name, np.array(value)) for name, value in (initializers or {}).items()),
        data_folder,
        ignore_unknown_names,
        required_initializers,
    )


def load(
    model: str | os.PathLike[str] | bytes | bytearray | memoryview,
    *,
    threads: int = 0,
    device: str = "cpu",
    dims: Mapping[str, int] | None = None,
    constants: Mapping[str, ArrayLike] | None = None,
    optimize: bool = True,
    jit: bool = True,
    cache_hints: bool = True,
    outputs: Iterable[str] | None = None,
    pin: Mapping[str, str] | None = None,
    preprocess: _preprocess.Preprocess | None = None,
    max_run_bytes: int = 0,
    precision: str = "exact",
    initializers: Mapping[str, ArrayLike] | None = None,
    data_folder: str | os.PathLike[str] | None = None,
) -> Model:
    """Compiles an ONNX model, from its path or its bytes.

    threads: 0 means INGOT_THREADS, or else the cores that this process may use.
    device: "cpu", "cuda[:N,...]" or "opencl[:N,...]". Several devices share the batch.
    dims: sizes to fix symbolic dims to.
    constants: values to fix inputs to. Numbers are converted to the input's type.
    optimize: False switches rewriting and fusion off.
    jit: False uses the evaluator in place of a C compiler.
    cache_hints: False never lets large tensors bypass the cache.
    outputs: any tensors of the graph, by name, in place of its outputs.
    pin: a device for single nodes, by their names.
    preprocess: makes the image input take a list of paths, bytes or frames. "auto" follows the config beside
        the model, or else ImageNet's steps. Or give the path of a config, or a dict of image options.
    max_run_bytes: the most memory that one run may use, outputs included. 0 means no limit.
    precision: "int8" or "bfloat16" makes matmuls and convolutions faster and less exact.
    initializers: weights, by name, in place of the model's own. They must have the same types and shapes.
    data_folder: where the external data is, in place of the model's own folder.
    """
    if not isinstance(model, str | os.PathLike | bytes | bytearray | memoryview):
        raise TypeError(f"expected a path or the bytes of an ONNX model, but got {type(model).__name__}")
    return load_with(
        model if isinstance(model, str | os.PathLike) else bytes(model),
        threads=threads,
        device=device,
        dims=dims,
        constants=constants,
        optimize=optimize,
        jit=jit,
        cache_hints=cache_hints,
        outputs=outputs,
        preprocess=preprocess,
        pin=pin,
        max_run_bytes=max_run_bytes,
        precision=precision,
        initializers=initializers,
        data_folder=data_folder,
    )
