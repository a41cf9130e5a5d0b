"""A layer that is being drawn: its sizes, its tensors and its nodes, and the model that they make."""

import math
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
import onnx

from ..accuracy import Tensors

Item = TypeVar("Item")
OPSET = 20
LEAST_ELEMENTS = 1 << 12  # below this, a race is between the engines' Python calls
MOST_ELEMENTS = 1 << 22
MOST_MULTIPLY_ADDS = 1 << 30
OUTER_CHANNELS = 16  # of the convolutions round a layer, so few that they do not hide it

CHANNELS = [1, 3, 4, 8, 16, 24, 32, 48, 64, 80, 96, 128, 192, 256, 384, 512, 1024]
# By the number of spatial axes: samples or frames; the side of an image; that of a volume.
SIDES = {
    1: [50, 100, 250, 750, 1500, 3000, 12000, 48000],
    2: [7, 10, 14, 17, 20, 28, 35, 40, 56, 64, 80, 112, 128, 160, 224, 256, 512],
    3: [4, 8, 14, 16, 28, 32, 64],
}
ROWS = [1, 4, 16, 50, 77, 128, 197, 512, 1500, 8400, 100_000]  # tokens, boxes or records
WIDTHS = [2, 4, 9, 21, 30, 64, 84, 128, 384, 768, 1000, 3072, 32_000, 150_000]  # features or classes


class UnrealisticError(Exception):
    """The sizes that were drawn are outside the range of real layers, so they are drawn again."""


def require(condition: bool) -> None:
    if not condition:
        raise UnrealisticError


class Layer:
    """Tensors are known by name. The last node's outputs are the layer's."""

    def __init__(self, random: np.random.Generator) -> None:
        self.random = random
        self.feeds: Tensors = {}
        self._constants: Tensors = {}
        self._nodes: list[onnx.NodeProto] = []
        self._words: list[str] = []
        self._is_between_convolutions = False

    def pick(self, items: Sequence[Item]) -> Item:
        return items[self.random.integers(len(items))]

    def image_shape(self, axes: int = 2) -> list[int]:
        side = self.pick(SIDES[axes])
        return [1, self.pick(CHANNELS), *[side] * (axes - 1), self.pick([side, side, side * 4 // 3])]

    def table_shape(self) -> list[int]:
        return [self.pick(ROWS), self.pick(WIDTHS)]

    def any_shape(self) -> list[int]:
        heads = [1, self.pick([4, 6, 12]), self.pick(ROWS), self.pick([32, 64, 128])]
        return self.pick([self.image_shape(1), self.image_shape(), self.table_shape(), heads])

    def noise(self, shape: Sequence[int], dtype: Any = np.float32) -> np.ndarray:
        require(math.prod(shape) <= MOST_ELEMENTS)
        if np.issubdtype(dtype, np.floating):
            return self.random.standard_normal(shape, np.float32).astype(dtype)
        return self.random.integers(0, 2 if dtype is np.bool_ else 100, shape).astype(dtype)

    def indices(self, shape: Sequence[int], limit: int) -> np.ndarray:
        require(math.prod(shape) <= MOST_ELEMENTS)
        return self.random.integers(limit, size=shape)

    def feed(self, array: np.ndarray) -> str:
        name = f"x{len(self.feeds)}"
        self.feeds[name] = array
        self._words.append(f"{array.dtype}{list(array.shape)}")
        return name

    def input(self, shape: Sequence[int], dtype: Any = np.float32) -> str:
        return self.feed(self.noise(shape, dtype))

    def image(self, shape: Sequence[int]) -> str:
        """An input which half the time comes from a convolution. The layer's result then goes to one."""
        if self.pick([True, False]):
            return self.input(shape)
        require(math.prod(shape) <= MOST_ELEMENTS)
        self._is_between_convolutions = True
        x = self._pointwise(self.input([1, OUTER_CHANNELS, *shape[2:]]), OUTER_CHANNELS, shape[1], len(shape))
        self._words = [f"between convolutions, {list(shape)}"]
        return x

    def constant(self, values: Any, dtype: Any = None) -> str:
        name = f"c{len(self._constants)}"
        array = self._constants[name] = np.asarray(values, dtype)
        is_short = array.size <= 10 and np.all(array * 100 == np.round(array * 100))
        self._words.append(str(array.tolist()) if is_short else f"constant{list(array.shape)}")
        return name

    def weights(self, shape: Sequence[int], dtype: Any = np.float32) -> str:
        scale = np.float32(math.prod(shape[1:]) ** -0.5)
        return self.constant(self.noise(shape) * scale, dtype)

    def node(self, operator: str, *inputs: str, outputs: int = 1, **attributes: Any) -> str:
        names = [f"t{len(self._nodes)}_{number}" for number in range(outputs)]
        self._nodes.append(onnx.helper.make_node(operator, inputs, names, **attributes))
        self._words += [operator, *(f"{name}={value}" for name, value in attributes.items())]
        return names[0]

    def finish(self) -> tuple[str, onnx.ModelProto]:
        """A description and the model."""
        description = " ".join(self._words).replace(", ", ",").replace("s,[", "s, [")
        model = self._model()
        result = [dim.dim_value for dim in model.graph.output[0].type.tensor_type.shape.dim]
        largest = max(math.prod(result), *(array.size for array in self.feeds.values()))
        require(LEAST_ELEMENTS <= largest <= MOST_ELEMENTS)
        if self._is_between_convolutions:
            self._pointwise(self._nodes[-1].output[0], result[1], OUTER_CHANNELS, len(result))
            model = self._model()
        return description, model

    def _pointwise(self, x: str, channels: int, filters: int, rank: int) -> str:
        return self.node("Conv", x, self.weights([filters, channels, *[1] * (rank - 2)]))

    def _model(self) -> onnx.ModelProto:
        helper = onnx.helper
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in self.feeds.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in self._nodes[-1].output]
        constants = [onnx.numpy_helper.from_array(array, name) for name, array in self._constants.items()]
        graph = helper.make_graph(self._nodes, "layer", inputs, outputs, constants)
        model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", OPSET)])
        return onnx.shape_inference.infer_shapes(model, strict_mode=True)
