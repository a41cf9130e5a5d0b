"""A random graph while it is made: its tensors, and the leaves and nodes that steps add to it.

A graph has symbolic dims and is run at several sizes. So a dim here is a tuple of its size in each run.
"""

import math
import random
from dataclasses import dataclass

import numpy as np
from onnx import helper

RUNS = 3
ONE = (1,) * RUNS
LARGEST = 20_000  # elements in a tensor


def fixed(size):
    return (size,) * RUNS


def is_fixed(dim):
    return len(set(dim)) == 1


def each(function, *dims):
    return tuple(map(function, *dims))


def product(dims):
    return tuple(math.prod(dim[run] for dim in dims) for run in range(RUNS))


@dataclass(frozen=True)
class Tensor:
    """A float32 tensor. It is `exact` if no back end can have rounded it, so that comparing it is safe."""

    name: str
    shape: tuple
    exact: bool = False

    @property
    def rank(self):
        return len(self.shape)


class Draft:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.nodes, self.weights, self.inputs, self.tensors = [], {}, [], []
        self.symbols = {}
        for name in "ab":
            sizes = (*self.random.sample([2, 3, 5, 8, 17], 2), self.random.choice([0, 1, 1, 4]))
            self.symbols.setdefault(sizes, name)

    def values(self, shape):
        return np.asarray(self.numbers.integers(-16, 17, shape) / 8, np.float32)

    def constant(self, array, dtype=np.int64):
        name = f"c{len(self.weights)}"
        self.weights[name] = np.asarray(array, dtype)
        return name

    def floats(self, *shape, scale=1.0):
        return self.constant(self.values(shape) * scale, np.float32)

    def random_dim(self):
        if self.random.random() < 0.3:
            return self.random.choice(list(self.symbols))
        return fixed(self.random.choice([1, 2, 3, 4, 4, 6, 7, 8, 9, 16, 33]))

    def new_input(self, shape=None):
        while shape is None or max(product(shape)) > LARGEST:
            shape = tuple(self.random_dim() for _ in range(self.random.choice([1, 2, 2, 3, 3, 4, 4, 4])))
        self.inputs.append(Tensor(f"x{len(self.inputs)}", tuple(shape), True))
        return self.inputs[-1]

    def emit(self, op, *inputs, **attributes):
        name = f"t{len(self.nodes)}"
        names = [getattr(value, "name", value) for value in inputs]
        self.nodes.append(helper.make_node(op, names, [name], name=f"n{len(self.nodes)}", **attributes))
        return name

    def size_of(self, x, axis):
        return self.emit("Gather", self.emit("Shape", x), self.constant([axis]))

    def shape_like(self, x, groups):
        """A shape tensor, as exporters build one. Each group is a size or a list of x's axes to multiply."""
        parts = []
        for group in groups:
            if isinstance(group, int):
                parts.append(self.constant([group]))
                continue
            parts.append(self.size_of(x, group[0]))
            for axis in group[1:]:
                parts[-1] = self.emit("Mul", parts[-1], self.size_of(x, axis))
        return self.emit("Concat", *parts, axis=0)

    def axis_of(self, x):
        return self.random.randrange(x.rank)

    def partner(self, x):
        """A tensor that broadcasts to x."""
        fitting = [
            t
            for t in self.tensors
            if t.rank <= x.rank
            and all(a in (b, ONE) for a, b in zip(t.shape[::-1], x.shape[::-1], strict=False))
        ]
        if fitting and self.random.random() < 0.55:
            return self.random.choice(fitting[-6:])
        shape = x.shape[self.random.randint(0, x.rank) * (self.random.random() < 0.5) :]
        shape = tuple(dim if self.random.random() < 0.7 else ONE for dim in shape)
        if self.random.random() < 0.5 and all(is_fixed(dim) or dim in self.symbols for dim in shape):
            return self.new_input(shape)
        shape = tuple(dim if is_fixed(dim) else ONE for dim in shape)
        return Tensor(self.floats(*(dim[0] for dim in shape)), shape, True)
