"""The families that only move elements."""

import math

import numpy as np

from .layer import Layer, require

TYPES = [np.float32] * 4 + [np.float16, np.float64, np.uint8, np.int32, np.int64]


def any_input(layer: Layer, shape: list[int]) -> str:
    return layer.input(shape, layer.pick(TYPES))


def transpose(layer: Layer) -> None:
    shape = layer.any_shape()
    order = layer.random.permutation(len(shape)).tolist()
    moved = [axis for axis in order if shape[axis] > 1]
    require(moved != sorted(moved))
    layer.node("Transpose", any_input(layer, shape), perm=order)


def pixel_shuffle(layer: Layer) -> None:
    shape, block = layer.image_shape(), layer.pick([2, 2, 3, 4])
    if layer.pick([True, True, False]):
        shape[1] *= block**2
        layer.node("DepthToSpace", layer.image(shape), blocksize=block, mode=layer.pick(["DCR", "CRD"]))
    else:
        require(shape[2] % block == shape[3] % block == 0)
        layer.node("SpaceToDepth", layer.image(shape), blocksize=block)


def channel_shuffle(layer: Layer) -> None:
    shape, groups = layer.image_shape(), layer.pick([2, 4])
    require(shape[1] % (2 * groups) == 0)
    x = layer.node("Reshape", layer.image(shape), layer.constant([1, groups, -1, *shape[2:]]))
    layer.node("Reshape", layer.node("Transpose", x, perm=[0, 2, 1, 3, 4]), layer.constant(shape))


def concat(layer: Layer) -> None:
    shape, dtype = layer.any_shape(), layer.pick(TYPES)
    parts = [layer.input(shape, dtype) for _ in range(layer.pick([2, 3, 6]))]
    layer.node("Concat", *parts, axis=layer.pick(range(len(shape))))


def split(layer: Layer) -> None:
    shape, parts = layer.any_shape(), layer.pick([2, 3])
    axis = layer.pick(range(len(shape)))
    require(shape[axis] % parts == 0)
    x = any_input(layer, shape)
    layer.node("Split", x, layer.constant([shape[axis] // parts] * parts), axis=axis, outputs=parts)


def strided_slice(layer: Layer) -> None:
    shape, step = layer.any_shape(), layer.pick([1, 2, -1])
    axis = layer.pick(range(len(shape)))
    require(shape[axis] > 2)
    bounds = (1, shape[axis]) if step > 0 else (-1, -shape[axis] - 1)
    layer.node("Slice", any_input(layer, shape), *(layer.constant([each]) for each in (*bounds, axis, step)))


def pad(layer: Layer) -> None:
    axes, width = layer.pick([1, 2, 2, 3]), layer.pick([1, 3])
    x = layer.image(layer.image_shape(axes))
    layer.node(
        "Pad",
        x,
        layer.constant([0, 0, *[width] * axes] * 2),
        mode=layer.pick(["constant", "reflect", "edge"]),
    )


def repeat(layer: Layer) -> None:
    shape = layer.any_shape()
    if layer.pick([True, False]):
        small = [layer.pick([size, 1]) for size in shape]
        require(small != shape)
        layer.node("Expand", any_input(layer, small), layer.constant(shape))
    else:
        counts = [layer.pick([1, 1, 2, 4]) for _ in shape]
        require(max(counts) > 1)
        layer.node("Tile", any_input(layer, shape), layer.constant(counts))


def gather(layer: Layer) -> None:
    shape = layer.any_shape()
    axis = layer.pick(range(len(shape)))
    count = layer.pick([16, 128, 2000, shape[axis]])
    require(shape[axis] > 1 and math.prod(shape) // shape[axis] * count >= 4096)
    layer.node("Gather", any_input(layer, shape), layer.feed(layer.indices([count], shape[axis])), axis=axis)


def gather_elements(layer: Layer) -> None:
    shape = layer.any_shape()
    axis = layer.pick(range(len(shape)))
    require(shape[axis] > 1)
    layer.node(
        "GatherElements", any_input(layer, shape), layer.feed(layer.indices(shape, shape[axis])), axis=axis
    )


def gather_nd(layer: Layer) -> None:
    shape, count = layer.any_shape(), layer.pick([100, 5000])
    depth = layer.pick(range(1, len(shape) + 1))
    where = np.stack([layer.indices([count], size) for size in shape[:depth]], axis=1)
    layer.node("GatherND", any_input(layer, shape), layer.feed(where))


def scatter_elements(layer: Layer) -> None:
    """As a graph network sums its messages, or with an index for each element."""
    shape, axis = layer.table_shape(), layer.pick([0, 1])
    require(shape[axis] > 1)
    where = layer.indices([shape[0], layer.pick([1, shape[1]])], shape[axis])
    x, where = layer.input(shape), layer.feed(np.broadcast_to(where, shape).copy())
    layer.node(
        "ScatterElements", x, where, layer.input(shape), axis=axis, reduction=layer.pick(["add", "max"])
    )


def scatter_nd(layer: Layer) -> None:
    shape, dtype = layer.table_shape(), layer.pick(TYPES)
    rows = layer.random.permutation(shape[0])[: max(shape[0] // layer.pick([1, 8]), 1), None]
    layer.node(
        "ScatterND", layer.input(shape, dtype), layer.feed(rows), layer.input([len(rows), shape[1]], dtype)
    )


def one_hot(layer: Layer) -> None:
    rows, classes = layer.table_shape()
    labels = layer.feed(layer.indices([rows], classes))
    layer.node("OneHot", labels, layer.constant(classes), layer.constant([0, 1], np.float32))


def triangle(layer: Layer) -> None:
    side = layer.pick([64, 128, 512, 2048])
    layer.node(
        "Trilu",
        layer.input([side, side], layer.pick([np.float32, np.int64, np.bool_])),
        upper=layer.pick([0, 1]),
    )


def selection(layer: Layer) -> None:
    shape, share = layer.table_shape(), layer.pick([0.01, 0.5])
    if layer.pick([True, False]):
        layer.node("NonZero", layer.feed(layer.indices(shape, 100) < 100 * share))
    else:
        require(shape[0] >= 128)
        layer.node(
            "Compress",
            any_input(layer, shape),
            layer.feed(layer.indices(shape[:1], 100) < 100 * share),
            axis=0,
        )


FAMILIES = {
    "transpose": transpose,
    "pixel-shuffle": pixel_shuffle,
    "channel-shuffle": channel_shuffle,
    "concat": concat,
    "split": split,
    "slice": strided_slice,
    "pad": pad,
    "repeat": repeat,
    "gather": gather,
    "gather-elements": gather_elements,
    "gather-nd": gather_nd,
    "scatter-elements": scatter_elements,
    "scatter-nd": scatter_nd,
    "one-hot": one_hot,
    "trilu": triangle,
    "selection": selection,
}
