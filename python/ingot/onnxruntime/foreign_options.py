"""ONNX Runtime's own option objects can hold weights, and do not show them. Ingot refuses those that do.

They are found by asking ONNX Runtime, which is there since it made the object.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ingot._model import Model
from ingot.onnxruntime.errors import NotImplemented as Refused

# A model with no input, whose output y is an initializer.
_SMALLEST_MODEL = bytes.fromhex("08083a1b1201672a0b10014201794a040000000062090a017912040a0208014202100d")

# Field numbers of onnx.proto.
_GRAPH, _NODE, _INITIALIZER, _NAME, _OUTPUT, _OPERATOR, _ATTRIBUTE, _INNER_GRAPH = 7, 1, 5, 8, 2, 4, 5, 6


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    number = shift = 0
    while data[at] & 0x80:
        number, shift, at = number | (data[at] & 0x7F) << shift, shift + 7, at + 1
    return number | data[at] << shift, at + 1


def _fields(message: memoryview, wanted: int) -> Iterator[memoryview]:
    """The strings or messages of that number."""
    at = 0
    while at < len(message):
        tag, at = _varint(message, at)
        value, at = _varint(message, at) if tag & 7 in (0, 2) else (0, at + (8 if tag & 7 == 1 else 4))
        if tag & 7 == 2:
            if tag >> 3 == wanted:
                yield message[at : at + value]
            at += value


def _weight_names(graph: memoryview) -> Iterator[bytes]:
    for tensor in _fields(graph, _INITIALIZER):
        yield from map(bytes, _fields(tensor, _NAME))
    for node in _fields(graph, _NODE):
        if b"Constant" in map(bytes, _fields(node, _OPERATOR)):
            yield from map(bytes, _fields(node, _OUTPUT))
        for attribute in _fields(node, _ATTRIBUTE):
            for inner in _fields(attribute, _INNER_GRAPH):
                yield from _weight_names(inner)


def _maker_of(options: object) -> Any:
    """ONNX Runtime's extension module, or None if the object is not from there."""
    for kind in type(options).__mro__:
        if kind.__module__.startswith("onnxruntime."):
            module = sys.modules.get(kind.__module__)
            if getattr(module, kind.__name__, None) is not kind:
                raise Refused(f"this {kind.__name__} is from before Ingot stood in; make a new one")
            return module
    return None


def check_session_options(options: object, source: str | bytes, model: Model) -> None:
    """ONNX Runtime refuses a second weight of one name, so each name is added to a copy of the options."""
    if (native := _maker_of(options)) is None:
        return
    copy = native.InferenceSession(options, _SMALLEST_MODEL, False, False).session_options
    byte = np.zeros(1, np.uint8)
    value = sys.modules["onnxruntime"].OrtValue.ortvalue_from_numpy(byte)
    contents = memoryview(source if isinstance(source, bytes) else Path(source).read_bytes())
    weights = {name.decode(errors="replace") for g in _fields(contents, _GRAPH) for name in _weight_names(g)}
    files = {os.fsdecode(name) for name, _ in model._source[1:] if name}
    for name in sorted(weights | files):
        try:
            copy.add_initializer(name, value)
            copy.add_external_initializers([name], [value])
            copy.add_external_initializers_from_files_in_memory([name], [byte], [1])
        except RuntimeError:
            raise Refused(
                f"these SessionOptions replace {name!r}, which Ingot cannot read from them; "
                "use ingot.SessionOptions"
            ) from None


def check_run_options(options: object) -> None:
    """An adapter feeds inputs by name, so with one, a run of a model that has no inputs fails."""
    if (native := _maker_of(options)) is None:
        return
    plain = native.SessionOptions()
    plain.intra_op_num_threads = 1
    session = native.InferenceSession(plain, _SMALLEST_MODEL, False, False)
    session.initialize_session(["CPUExecutionProvider"], [{}], set())
    try:
        session.run(["y"], {}, options)
    except native.InvalidArgument:
        raise Refused("these RunOptions hold an adapter, which Ingot cannot read; feed its weights") from None
    except native.Fail:
        pass  # they are set to terminate, which the run itself reports
