"""A model's inputs, outputs and properties, spelled as ONNX Runtime spells them."""

from dataclasses import dataclass
from typing import Any, TypeAlias

from ingot._model import Model, Port

Shape: TypeAlias = list[int | str | None]

_NO_VERSION = 2**63 - 1
_FIRST_IR_WITH_DEFAULTS = 4
_ONNX_TYPE_NAMES = {
    "float32": "float",
    "float64": "double",
    "object": "string",
    "float4_e2m1fn": "float4e2m1",
    "float8_e8m0fnu": "float8e8m0",
}


@dataclass(frozen=True)
class NodeArg:
    """An input or output. A dim is a size, a name, or None. A shape of unknown rank is empty."""

    name: str
    type: str
    shape: Shape


@dataclass(frozen=True)
class ModelMetadata:
    custom_metadata_map: dict[str, str]
    description: str
    domain: str
    graph_description: str
    graph_name: str
    producer_name: str
    version: int


def type_text(element: str) -> str:
    """Of a tensor, from NumPy's name for its elements."""
    return f"tensor({_ONNX_TYPE_NAMES.get(element, element.replace('_', ''))})"


def _node_arg(name: str, element: str, kind: str, shape: Shape | None, keys: object = None) -> NodeArg:
    text = type_text(element)
    if keys is not None:
        text, shape = f"map({'int64' if keys == 'int64' else 'string'},{text})", None
    if "sequence" in kind:
        text, shape = f"seq({text})", None
    return NodeArg(name, f"optional({text})" if "optional" in kind else text, shape or [])


def _output_shape(port: Port, declared: Shape | None, input_dims: set[int | str | None]) -> Shape | None:
    """Sizes that were worked out come first, then what the file declares, then the inputs' names for dims."""
    if port.shape is None:
        return declared
    if declared is None or len(declared) != len(port.shape):
        declared = [None] * len(port.shape)
    return [
        found if isinstance(found, int) or (said is None and found in input_dims) else said
        for found, said in zip(port.shape, declared, strict=True)
    ]


class Signature:
    """All that a session tells of its model."""

    def __init__(self, model: Model, dims: dict[str, int]) -> None:
        description: dict[str, Any] = model.description
        declared = {port["name"]: port for port in description["inputs"]}
        shapes = {
            name: [dims.get(dim, dim) for dim in port["shape"] or []] for name, port in declared.items()
        }
        self.inputs = [
            _node_arg(port.name, port.dtype.name, port.kind, shapes[port.name], port.key_dtype)
            for port in model.inputs
        ]
        needed = {port.name for port in self.inputs}
        self.defaults = [
            _node_arg(name, port["type"], "tensor", shapes[name])
            for name, port in declared.items()
            if name not in needed and description["ir_version"] >= _FIRST_IR_WITH_DEFAULTS
        ]
        input_dims = {dim for shape in shapes.values() for dim in shape}
        self.outputs = [
            _node_arg(
                port.name,
                port.dtype.name,
                port.kind,
                _output_shape(port, said["shape"], input_dims),
                port.key_dtype,
            )
            for port, said in zip(model.outputs, description["outputs"], strict=True)
        ]
        self.scalars = {name for name, port in declared.items() if port["shape"] == []}
        self.metadata = ModelMetadata(
            custom_metadata_map=description["metadata"],
            description=description["doc"],
            domain=description["domain"],
            graph_description=description["graph_doc"],
            graph_name=description["graph_name"],
            producer_name=description["producer"],
            version=description["version"] or _NO_VERSION,
        )
