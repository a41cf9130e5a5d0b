"""Declares a model's inputs anew, with all their sizes fixed or all symbolic."""

import numpy as np
import onnx
from onnx import numpy_helper

import graphs


def with_initializers_fed(model, feeds):
    """The model without its initializers, and the feeds with them."""
    bare = onnx.ModelProto.FromString(model.SerializeToString())
    weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    declared = {port.name for port in model.graph.input}
    bare.graph.input.extend(graphs.declare(name, x) for name, x in weights.items() if name not in declared)
    bare.graph.ClearField("initializer")
    return bare, weights | feeds


def with_constants(model, feeds, names):
    """The model with these inputs made initializers, and the feeds without them."""
    model = onnx.ModelProto.FromString(model.SerializeToString())
    model.graph.initializer.extend(graphs.initializers({name: feeds[name] for name in names}))
    ports = [port for port in model.graph.input if port.name not in names]
    model.graph.ClearField("input")
    model.graph.input.extend(ports)
    return model, {name: value for name, value in feeds.items() if name not in names}


def declared(model, feeds, symbolic):
    """Each size of a tensor that is fed becomes a symbol of its own, or else the number that it is."""
    model = onnx.ModelProto.FromString(model.SerializeToString())
    for port in model.graph.input:
        value = feeds.get(port.name)
        if port.type.HasField("tensor_type") and isinstance(value, np.ndarray):
            sizes = [f"{port.name}:{axis}" for axis in range(value.ndim)] if symbolic else value.shape
            port.type.CopyFrom(onnx.helper.make_tensor_type_proto(port.type.tensor_type.elem_type, sizes))
    return model
