"""The families that compute element by element, or along an axis."""

import numpy as np

from .layer import Layer, require

FLOATS = [np.float32] * 4 + [np.float64, np.float16]
NUMBERS = [*FLOATS, np.int32, np.int64]
ACTIVATIONS = ["Relu", "LeakyRelu", "Elu", "Selu", "Celu", "Sigmoid", "HardSigmoid", "HardSwish", "Tanh"]
ACTIVATIONS += ["Softplus", "Softsign", "Mish", "Gelu"]


def activation(layer: Layer) -> None:
    layer.node(layer.pick(ACTIVATIONS), layer.image(layer.image_shape(layer.pick([1, 2]))))


def function(layer: Layer) -> None:
    name = layer.pick(
        ["Exp", "Log", "Sqrt", "Reciprocal", "Sin", "Cos", "Tanh", "Floor", "Round", "Abs", "Sign"]
    )
    layer.node(name, layer.feed(abs(layer.noise(layer.any_shape(), layer.pick(FLOATS))) + 1))


def rare_function(layer: Layer) -> None:
    name = layer.pick(["Erf", "Tan", "Atan", "Asin", "Acos", "Sinh", "Cosh", "Asinh", "Atanh", "Pow"])
    x = layer.feed(abs(np.tanh(layer.noise(layer.any_shape()) / 2)))
    exponent = [layer.constant(layer.pick([0.3, 1.5, 2, 3]), np.float32)] if name == "Pow" else []
    layer.node(name, x, *exponent)


def snake(layer: Layer) -> None:
    shape = layer.image_shape(1)
    x = layer.image(shape)
    wave = layer.node("Sin", layer.node("Mul", x, layer.weights([shape[1], 1])))
    layer.node("Add", x, layer.node("Pow", wave, layer.constant(2, np.float32)))


def broadcast_of(layer: Layer, shape: list[int]) -> list[int]:
    return [layer.pick([size, size, 1]) for size in shape]


def binary(layer: Layer) -> None:
    shape, dtype = layer.any_shape(), layer.pick(NUMBERS)
    x, other = layer.input(shape, dtype), layer.feed(abs(layer.noise(broadcast_of(layer, shape), dtype)) + 1)
    layer.node(layer.pick(["Add", "Sub", "Mul", "Div", "Max", "Min", "Greater", "Equal"]), x, other)


def where(layer: Layer) -> None:
    shape, dtype = layer.any_shape(), layer.pick(NUMBERS)
    mask = layer.input(broadcast_of(layer, shape), np.bool_)
    layer.node("Where", mask, layer.input(shape, dtype), layer.input(layer.pick([shape, [1]]), dtype))


def bitwise(layer: Layer) -> None:
    name, dtype = layer.pick(
        [("And", np.bool_), ("Or", np.bool_), ("BitwiseXor", np.uint8), ("Mod", np.int64)]
    )
    shape = layer.any_shape()
    x, other = layer.input(shape, dtype), layer.noise(broadcast_of(layer, shape), dtype)
    layer.node(name, x, layer.feed(other + 1 if name == "Mod" else other))


def cast(layer: Layer) -> None:
    types = {
        np.float32: 1,
        np.uint8: 2,
        np.int32: 6,
        np.int64: 7,
        np.bool_: 9,
        np.float16: 10,
        np.float64: 11,
    }
    source, target = (layer.pick([np.float32, layer.pick(list(types))]) for _ in range(2))
    require(source != target)
    layer.node("Cast", layer.feed(abs(layer.noise(layer.any_shape(), source))), to=types[target])


def quantize(layer: Layer) -> None:
    name, dtype = layer.pick([("QuantizeLinear", np.float32), ("DequantizeLinear", np.uint8)])
    x = layer.input(layer.any_shape(), dtype)
    layer.node(name, x, layer.constant(1 / 32, np.float32), layer.constant(128, np.uint8))


def reduction(layer: Layer) -> None:
    shape = layer.any_shape()
    axes = [axis for axis in range(len(shape)) if layer.pick([True, False])]
    require(any(shape[axis] > 1 for axis in axes))
    name = layer.pick(["Sum", "Mean", "Max", "Min", "L2", "SumSquare", "LogSumExp"])
    dtype = layer.pick(NUMBERS if name in ("Max", "Min") else [np.float32, np.float32, np.float64])
    layer.node(f"Reduce{name}", layer.feed(abs(layer.noise(shape, dtype))), layer.constant(axes))


def shape_and_axis(layer: Layer) -> tuple[list[int], int]:
    shape = layer.any_shape()
    axis = layer.pick([len(shape) - 1, layer.pick(range(len(shape)))])
    require(shape[axis] > 1)
    return shape, axis


def along_an_axis(layer: Layer, name: str, dtypes: list[type]) -> None:
    shape, axis = shape_and_axis(layer)
    layer.node(name, layer.input(shape, layer.pick(dtypes)), axis=axis)


def softmax(layer: Layer) -> None:
    along_an_axis(layer, layer.pick(["Softmax", "LogSoftmax"]), FLOATS)


def arg_max(layer: Layer) -> None:
    along_an_axis(layer, layer.pick(["ArgMax", "ArgMin"]), [np.float32, np.float32, np.int32])


def relative_softmax(layer: Layer) -> None:
    """As in DeBERTa: the scores gain two terms that are gathered by distance, one of them transposed."""
    heads, tokens, span = layer.pick([4, 12]), layer.pick([50, 128, 384]), 256
    distances = np.clip(np.subtract.outer(range(tokens), range(tokens)) + span // 2, 0, span - 1)
    where = layer.node("Expand", layer.feed(distances[None]), layer.constant([heads, tokens, tokens]))
    first, second = (
        layer.node("GatherElements", layer.input([heads, tokens, span]), where, axis=2) for _ in "12"
    )
    terms = layer.node("Add", first, layer.node("Transpose", second, perm=[0, 2, 1]))
    layer.node("Softmax", layer.node("Add", layer.input([heads, tokens, tokens]), terms))


def layer_norm(layer: Layer) -> None:
    shape, dtype = layer.table_shape(), layer.pick(FLOATS)
    require(shape[1] > 4)
    x = layer.input(shape, dtype)
    layer.node("LayerNormalization", x, layer.weights(shape[1:], dtype), layer.weights(shape[1:], dtype))


def channel_norm(layer: Layer) -> None:
    shape = layer.image_shape(layer.pick([1, 2, 2, 3]))
    name, count = layer.pick(
        [("InstanceNormalization", 2), ("BatchNormalization", 4), ("LpNormalization", 0)]
    )
    x, attributes = layer.image(shape), {} if count else {"axis": 1}
    layer.node(
        name, x, *(layer.constant(abs(layer.noise(shape[1:2])) + 1) for _ in range(count)), **attributes
    )


def group_norm(layer: Layer) -> None:
    """As PyTorch exports it."""
    shape, groups = layer.image_shape(), layer.pick([8, 32])
    require(shape[1] % groups == 0)
    x = layer.node("Reshape", layer.image(shape), layer.constant([1, groups, -1]))
    ones, zeros = (layer.constant([value] * groups, np.float32) for value in (1, 0))
    normal = layer.node("Reshape", layer.node("InstanceNormalization", x, ones, zeros), layer.constant(shape))
    layer.node(
        "Add", layer.node("Mul", normal, layer.weights([shape[1], 1, 1])), layer.weights([shape[1], 1, 1])
    )


def cumulative_sum(layer: Layer) -> None:
    shape, axis = shape_and_axis(layer)
    x = layer.feed(abs(layer.noise(shape, layer.pick([np.float32, np.float32, np.float64, np.int64]))))
    layer.node("CumSum", x, layer.constant(axis))


def top_k(layer: Layer) -> None:
    (shape, axis), count = shape_and_axis(layer), layer.pick([1, 5, 50, 300])
    require(count <= shape[axis])
    layer.node("TopK", layer.input(shape), layer.constant([count]), axis=axis, outputs=2)


FAMILIES = {
    "activation": activation,
    "function": function,
    "rare-function": rare_function,
    "snake": snake,
    "binary": binary,
    "where": where,
    "bitwise": bitwise,
    "cast": cast,
    "quantize": quantize,
    "reduce": reduction,
    "softmax": softmax,
    "arg-max": arg_max,
    "relative-softmax": relative_softmax,
    "layer-norm": layer_norm,
    "channel-norm": channel_norm,
    "group-norm": group_norm,
    "cumsum": cumulative_sum,
    "top-k": top_k,
}
