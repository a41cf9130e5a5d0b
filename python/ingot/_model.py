"""Loading a model, and the parts of Model that are not on the hot path."""

import json
import operator
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ingot import _native


@dataclass(frozen=True)
class Port:
    """An input or output. A symbolic dim is a string; the shape is None if its rank depends on the feeds."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str, ...] | None
    kind: str = "tensor"  # or "sequence", "optional" or "optional sequence", of tensors as described


class Model(_native.Model):
    """A compiled model, made by load(). Any number of threads may run it at once."""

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

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(repr(port.name) for port in side) for side in (self.inputs, self.outputs)
        )
        return f"<ingot.Model ({inputs}) -> ({outputs})>"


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
) -> Model:
    """Compiles an ONNX model, from its path or its bytes.

    threads: 0 means INGOT_THREADS, or else the cores that this process may use.
    dims: sizes to fix symbolic dims to.
    constants: values to fix inputs to. Numbers are converted to the input's type.
    optimize: False switches rewriting and fusion off.
    jit: False uses the evaluator in place of a C compiler.
    cache_hints: False never lets large tensors bypass the cache.
    outputs: any tensors of the graph, by name, in place of its outputs.
    """
    if isinstance(outputs, str):
        raise TypeError(f"outputs must be a list of names, such as [{outputs!r}]")
    is_path = isinstance(model, str | os.PathLike)
    if not is_path and not isinstance(model, bytes | bytearray | memoryview):
        raise TypeError(f"expected a path or the bytes of an ONNX model, but got {type(model).__name__}")
    return Model(
        os.fsencode(model) if isinstance(model, str | os.PathLike) else model,
        is_path,
        threads,
        device,
        optimize,
        jit,
        cache_hints,
        tuple((name, operator.index(size)) for name, size in (dims or {}).items()),
        tuple((name, np.asarray(value)) for name, value in (constants or {}).items()),
        tuple(outputs or ()),
    )
