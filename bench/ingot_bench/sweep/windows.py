"""The families that slide a window over a signal, an image or a volume, or sample one."""

import math
from functools import partial

import numpy as np

from .layer import CHANNELS, MOST_MULTIPLY_ADDS, Layer, require

WINDOWS = {
    1: [[1], [3], [3], [5], [7], [11], [31]],
    2: [[1, 1], [1, 1], [3, 3], [3, 3], [3, 3], [5, 5], [7, 7], [1, 7], [7, 1]],
    3: [[1, 1, 1], [3, 3, 3], [3, 3, 3], [1, 3, 3], [3, 1, 1]],
}


def convolution(layer: Layer, axes: int, grouping: str = "none") -> None:
    shape = layer.image_shape(axes)
    channels = shape[1]
    groups = {"none": 1, "depthwise": channels, "some": layer.pick([2, 4, 8, 32])}[grouping]
    filters = channels if groups > 1 else layer.pick([channels, layer.pick(CHANNELS)])
    window = layer.pick(WINDOWS[axes])
    stride = layer.pick([1, 1, 1, 2])
    dilation = layer.pick([1, 1, 1, 1, 2, 3, 12]) if stride == 1 and axes < 3 and max(window) > 1 else 1
    require(channels % groups == 0 and (grouping != "depthwise" or max(window) > 1))
    require(math.prod([*shape, *window, filters]) <= MOST_MULTIPLY_ADDS * groups * stride**axes)
    layer.node(
        "Conv",
        layer.image(shape),
        layer.weights([filters, channels // groups, *window]),
        layer.weights([filters]),
        group=groups,
        strides=[stride] * axes,
        dilations=[dilation] * axes,
        pads=[size // 2 * dilation for size in window] * 2,
    )


def transposed_convolution(layer: Layer) -> None:
    axes = layer.pick([1, 2, 2, 3])
    shape = layer.image_shape(axes)
    size, stride = layer.pick([(4, 2), (8, 4), (16, 8)] if axes == 1 else [(2, 2), (3, 2), (4, 2)])
    filters = layer.pick([max(shape[1] // 2, 1), layer.pick(CHANNELS)])
    require(math.prod(shape) * filters * size**axes <= MOST_MULTIPLY_ADDS)
    x, weights = layer.image(shape), layer.weights([shape[1], filters, *[size] * axes])
    layer.node("ConvTranspose", x, weights, strides=[stride] * axes, pads=[(size - stride) // 2] * 2 * axes)


def pool(layer: Layer, operator: str) -> None:
    axes = layer.pick([1, 2, 2, 2, 3])
    shape = layer.image_shape(axes)
    size, stride = layer.pick([(2, 2), (3, 2), (3, 1), (5, 1), (4, 4), (7, 1), (13, 1), (31, 1)])
    require(size <= min(shape[2:]) and math.prod(shape) * (size / stride) ** axes <= MOST_MULTIPLY_ADDS / 4)
    pads = [size // 2 * (size % 2)] * 2 * axes
    layer.node(operator, layer.image(shape), kernel_shape=[size] * axes, strides=[stride] * axes, pads=pads)


def global_pool(layer: Layer) -> None:
    shape = layer.image_shape(layer.pick([1, 2, 2, 3]))
    layer.node(layer.pick(["GlobalAveragePool", "GlobalMaxPool"]), layer.image(shape))


def local_response(layer: Layer) -> None:
    layer.node("LRN", layer.image(layer.image_shape()), size=5)


def resize(layer: Layer) -> None:
    axes = layer.pick([1, 2, 2, 2, 3])
    mode = layer.pick(["nearest", "linear", "linear", "cubic"][: 4 if axes == 2 else 3])
    x = layer.image(layer.image_shape(axes))
    scales = layer.constant([1, 1, *[layer.pick([0.5, 1.5, 2, 2, 4])] * axes], np.float32)
    mapping = "asymmetric" if mode == "nearest" else layer.pick(["half_pixel", "align_corners"])
    layer.node("Resize", x, "", scales, mode=mode, coordinate_transformation_mode=mapping)


def grid_sample(layer: Layer) -> None:
    shape = layer.image_shape()
    x = layer.image(shape)
    lines = np.meshgrid(np.linspace(-1, 1, shape[3]), np.linspace(-1, 1, shape[2]))
    grid = np.stack(lines, axis=-1)[None] + layer.noise([1, *shape[2:], 2]) * 0.05
    layer.node("GridSample", x, layer.feed(grid.astype(np.float32)), mode=layer.pick(["linear", "nearest"]))


def boxes(layer: Layer, count: int, side: float) -> np.ndarray:
    corners = layer.random.uniform(0, side * 0.7, (count, 2))
    return np.hstack([corners, corners + layer.random.uniform(1, side * 0.3, (count, 2))], dtype=np.float32)


def roi_align(layer: Layer) -> None:
    shape, count, side = layer.image_shape(), layer.pick([10, 100, 300]), layer.pick([7, 14])
    require(shape[2] >= 14)
    x, regions = layer.input(shape), layer.feed(boxes(layer, count, shape[2]))
    images = layer.feed(np.zeros(count, np.int64))
    layer.node("RoiAlign", x, regions, images, output_height=side, output_width=side, sampling_ratio=2)


def non_max_suppression(layer: Layer) -> None:
    count, classes = layer.pick([1200, 3000, 8400]), layer.pick([1, 20, 80])
    corners = layer.feed(boxes(layer, count, 640)[None])
    scores = layer.feed(layer.random.random((1, classes, count), np.float32) ** 8)
    limits = [layer.constant([100]), layer.constant([0.5], np.float32), layer.constant([0.25], np.float32)]
    layer.node("NonMaxSuppression", corners, scores, *limits)


def short_time_fourier(layer: Layer) -> None:
    length, step = layer.pick([(20, 5), (400, 160), (512, 128), (1024, 256)])
    signal = layer.input([1, layer.pick([8000, 16000, 80000]), 1])
    layer.node("STFT", signal, layer.constant(step), layer.constant(np.hanning(length), np.float32))


FAMILIES = {
    "conv-1d": partial(convolution, axes=1),
    "conv-2d": partial(convolution, axes=2),
    "conv-3d": partial(convolution, axes=3),
    "depthwise-1d": partial(convolution, axes=1, grouping="depthwise"),
    "depthwise-2d": partial(convolution, axes=2, grouping="depthwise"),
    "grouped": partial(convolution, axes=2, grouping="some"),
    "conv-transpose": transposed_convolution,
    "max-pool": partial(pool, operator="MaxPool"),
    "average-pool": partial(pool, operator="AveragePool"),
    "global-pool": global_pool,
    "lrn": local_response,
    "resize": resize,
    "grid-sample": grid_sample,
    "roi-align": roi_align,
    "nms": non_max_suppression,
    "stft": short_time_fourier,
}
