"""The families that multiply matrices."""

import numpy as np

from .layer import MOST_MULTIPLY_ADDS, Layer, require

SIZES = [1, 8, 16, 30, 64, 128, 256, 384, 512, 768, 1000, 1536, 3072]


def three_sizes(layer: Layer) -> tuple[int, int, int]:
    rows, depth, columns = (
        layer.pick([1, 4, 16, 77, 128, 197, 1500, 10_000]),
        layer.pick(SIZES[1:]),
        layer.pick(SIZES),
    )
    require(rows * depth * columns <= MOST_MULTIPLY_ADDS)
    return rows, depth, columns


def linear(layer: Layer) -> None:
    rows, depth, columns = three_sizes(layer)
    x = layer.input([rows, depth])
    layer.node("Gemm", x, layer.weights([columns, depth]), layer.weights([columns]), transB=1)


def typed_product(layer: Layer) -> None:
    rows, depth, columns = three_sizes(layer)
    dtype = layer.pick([np.float64, np.float64, np.float16, np.int32, np.int64])
    require(np.issubdtype(dtype, np.floating) or rows * depth * columns <= MOST_MULTIPLY_ADDS / 32)
    x, right = layer.input([rows, depth], dtype), layer.noise([depth, columns], dtype)
    layer.node("MatMul", x, layer.pick([layer.feed, layer.constant])(right))


def batched_product(layer: Layer) -> None:
    batch = layer.pick([1, 6, 12, 64, 256, 2048])
    rows, depth, columns = (layer.pick([1, 3, 8, 16, 32, 49, 64, 128, 197, 512]) for _ in range(3))
    require(batch * rows * depth * columns <= MOST_MULTIPLY_ADDS)
    layer.node("MatMul", layer.input([batch, rows, depth]), layer.input([batch, depth, columns]))


def einsum(layer: Layer) -> None:
    equation = layer.pick(
        ["bhid,bhjd->bhij", "bihd,bjhd->bhij", "bid,bdhj->bihj", "bhid,ijd->bhij", "bid,bid->bi"]
    )
    tokens = layer.pick([14, 50, 128, 400])
    sizes = {
        "b": layer.pick([1, 8]),
        "h": layer.pick([4, 12]),
        "i": tokens,
        "j": tokens,
        "d": layer.pick([32, 64]),
    }
    operands = equation.partition("->")[0].split(",")
    layer.node(
        "Einsum", *(layer.input([sizes[axis] for axis in each]) for each in operands), equation=equation
    )


def attention(layer: Layer) -> None:
    heads, keys, width = (
        layer.pick([3, 8, 12, 96]),
        layer.pick([49, 128, 197, 512, 1500]),
        layer.pick([32, 64, 80]),
    )
    queries = layer.pick([1, keys, keys])
    require(heads * queries * keys * width * 2 <= MOST_MULTIPLY_ADDS)
    q, k, v = (layer.input([1, heads, length, width]) for length in (queries, keys, keys))
    scores = layer.node("MatMul", q, layer.node("Transpose", k, perm=[0, 1, 3, 2]))
    scaled = layer.node("Mul", scores, layer.constant(0.125, np.float32))
    layer.node("MatMul", layer.node("Softmax", layer.node("Add", scaled, layer.input([1, 1, 1, keys]))), v)


def recurrent(layer: Layer) -> None:
    operator, gates = layer.pick([("LSTM", 4), ("LSTM", 4), ("GRU", 3), ("RNN", 1)])
    steps, batch = layer.pick([16, 50, 300]), layer.pick([1, 1, 16])
    width, hidden = layer.pick([40, 128, 512]), layer.pick([32, 64, 128, 256, 512])
    direction, ways = layer.pick([("forward", 1), ("bidirectional", 2)])
    require(steps * batch * ways * gates * hidden * (width + hidden) <= MOST_MULTIPLY_ADDS)
    x = layer.input([steps, batch, width])
    weights = [layer.weights([ways, gates * hidden, depth]) for depth in (width, hidden)]
    layer.node(operator, x, *weights, hidden_size=hidden, direction=direction)


FAMILIES = {
    "linear": linear,
    "typed-matmul": typed_product,
    "batched-matmul": batched_product,
    "einsum": einsum,
    "attention": attention,
    "recurrent": recurrent,
}
