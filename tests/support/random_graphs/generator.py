"""Grows a random graph, a step at a time."""

import math
from dataclasses import replace

import numpy as np
from onnx import helper

import graphs

from .draft import LARGEST, ONE, RUNS, Draft, Tensor, each, fixed, is_fixed, product


class Generator(Draft):
    # ---- Steps. Each gives a new tensor, or None where it does not apply. ----

    def step_unary(self, x):
        op = self.random.choice(
            ["Relu", "Neg", "Abs", "Tanh", "Sigmoid", "Erf", "Softsign", "LeakyRelu", "Identity"]
        )
        return Tensor(self.emit(op, x), x.shape, x.exact and op in ("Relu", "Neg", "Abs", "Identity"))

    def step_clip(self, x):
        low, high = sorted(self.values(2))
        return replace(
            x, name=self.emit("Clip", x, self.constant(low, np.float32), self.constant(high, np.float32))
        )

    def step_binary(self, x):
        op, y = self.random.choice(["Add", "Add", "Sub", "Mul", "Mul", "Max", "Min"]), self.partner(x)
        return Tensor(
            self.emit(op, *self.random.sample([x, y], 2)),
            x.shape,
            x.exact and y.exact and op[0] == "M" and op != "Mul",
        )

    def step_divide(self, x):
        divisor = self.emit("Add", self.emit("Abs", self.partner(x)), self.constant(1, np.float32))
        return Tensor(self.emit("Div", x, divisor), x.shape)

    def step_where(self, x):
        y = self.partner(x)
        if not y.exact:
            return None
        condition = self.emit(self.random.choice(["Less", "GreaterOrEqual", "Equal"]), y, self.floats())
        return Tensor(self.emit("Where", condition, *self.random.sample([x, self.partner(x)], 2)), x.shape)

    def step_integers(self, x):
        if not x.exact:
            return None
        dtype = np.dtype(self.random.choice([np.int32, np.int64]))
        whole = self.emit(
            "Cast",
            self.emit("Mul", x, self.constant(8, np.float32)),
            to=helper.np_dtype_to_tensor_dtype(dtype),
        )
        whole = self.emit(
            self.random.choice(["Add", "Div", "Mod", "Max"]),
            whole,
            self.constant(self.random.choice([3, -5]), dtype),
        )
        return Tensor(
            self.emit("Mul", self.emit("Cast", whole, to=1), self.constant(0.125, np.float32)), x.shape, True
        )

    def step_positions(self, x):
        axis = self.axis_of(x)
        count = self.emit("Squeeze", self.size_of(x, axis), self.constant([0]))
        positions = self.emit("Cast", self.emit("Range", self.constant(0), count, self.constant(1)), to=1)
        if axis < x.rank - 1:
            positions = self.emit("Unsqueeze", positions, self.constant(list(range(1, x.rank - axis))))
        return Tensor(
            self.emit("Add", x, self.emit("Mul", positions, self.constant(0.0625, np.float32))), x.shape
        )

    def step_transpose(self, x):
        order = self.random.sample(range(x.rank), x.rank)
        return Tensor(self.emit("Transpose", x, perm=order), tuple(x.shape[i] for i in order), x.exact)

    def step_reshape(self, x):
        groups, shape, axis = [], [], 0
        while axis < x.rank:
            axes = list(range(axis, min(axis + self.random.choice([1, 1, 2, 3]), x.rank)))
            size = product([x.shape[i] for i in axes])
            factors = [f for f in (1, 2, 3, 4) if is_fixed(size) and size[0] % f == 0]
            if factors and self.random.random() < 0.6 and len(shape) < 4:
                factor = self.random.choice(factors)
                split = self.random.sample([factor, size[0] // factor], 2)
                groups += split
                shape += map(fixed, split)
            else:
                groups.append(axes)
                shape.append(size)
            axis = axes[-1] + 1
        inferred = 0 not in product(x.shape) and self.random.random() < 0.5
        if inferred:
            groups[self.random.randrange(len(groups))] = -1
        name = self.emit("Reshape", x, self.shape_like(x, groups), allowzero=int(not inferred))
        return Tensor(name, tuple(shape), x.exact)

    def step_late_sizes(self, x):
        """The same tensor, with sizes that are known only once its data has been read."""
        zero = self.emit("ReduceSum", self.emit("Mul", x, self.constant(0, np.float32)), keepdims=0)
        shape = self.emit("Add", self.emit("Shape", x), self.emit("Cast", zero, to=7))
        return replace(x, name=self.emit("Reshape", x, shape, allowzero=1))

    def step_expand(self, x):
        if x.rank > 4:
            return None
        axis, dim = self.random.randint(0, x.rank), self.random.choice([2, 3])
        wide = self.emit("Unsqueeze", x, self.constant([axis]))
        groups = [[i] for i in range(x.rank)]
        groups.insert(axis, dim)
        name = self.emit("Expand", wide, self.shape_like(x, groups))
        return Tensor(name, (*x.shape[:axis], fixed(dim), *x.shape[axis:]), x.exact)

    def resized(self, x, name, axis, dim, exact=True):
        return Tensor(name, (*x.shape[:axis], dim, *x.shape[axis + 1 :]), x.exact and exact)

    def step_slice(self, x):
        axis = self.axis_of(x)
        start, end, step = self.random.choice(
            [
                (1, 2**62, 1),
                (0, -1, 1),
                (0, 2**63 - 1, 2),
                (-1, -(2**63), -1),
                (-3, 99, 1),
                (0, 2, 1),
                (1, 7, 3),
            ]
        )
        name = self.emit("Slice", x, *(self.constant([n]) for n in (start, end, axis, step)))
        return self.resized(x, name, axis, each(lambda size: len(range(size)[start:end:step]), x.shape[axis]))

    def step_pad(self, x):
        shape, before, after = [], [], []
        mode = self.random.choice(["constant"] * 4 + ["edge", "reflect"])
        for dim in x.shape:
            wanted = self.random.random() < 0.4 and (mode == "constant" or min(dim) > 2)
            least = -1 if mode == "constant" and min(dim) > 2 else 0
            before.append(self.random.randint(least, 2) if wanted else 0)
            after.append(self.random.randint(least, 2) if wanted else 0)
            shape.append(each(lambda size: size + before[-1] + after[-1], dim))
        if 0 in product(x.shape) and mode != "constant":
            return None
        fill = [self.floats()] if self.random.random() < 0.5 else []
        return Tensor(
            self.emit("Pad", x, self.constant(before + after), *fill, mode=mode), tuple(shape), x.exact
        )

    def step_concat(self, x):
        axis = self.axis_of(x)
        rest = lambda t: (t.rank, t.shape[:axis], t.shape[axis + 1 :])  # noqa: E731
        others = [t for t in self.tensors if rest(t) == rest(x)]
        parts = [x, *self.random.choices(others, k=self.random.randint(1, 2))]
        self.random.shuffle(parts)
        dim = each(lambda *sizes: sum(sizes), *(part.shape[axis] for part in parts))
        return self.resized(x, self.emit("Concat", *parts, axis=axis), axis, dim, all(p.exact for p in parts))

    def step_tile(self, x):
        axis = self.axis_of(x)
        name = self.emit("Tile", x, self.constant([1 + (i == axis) for i in range(x.rank)]))
        return self.resized(x, name, axis, each(lambda size: 2 * size, x.shape[axis]))

    def step_gather(self, x):
        axis = self.axis_of(x)
        size, shape = min(x.shape[axis]), self.random.choice([(), (1,), (5,), (2, 3)])
        if size == 0 or not 0 < x.rank + len(shape) - 1 <= 5:
            return None
        name = self.emit("Gather", x, self.constant(self.numbers.integers(-size, size, shape)), axis=axis)
        return Tensor(name, (*x.shape[:axis], *map(fixed, shape), *x.shape[axis + 1 :]), x.exact)

    def step_lookup(self, x):
        if not x.exact or x.rank > 3:
            return None
        bounded = self.emit("Clip", x, self.constant(-2, np.float32), self.constant(2, np.float32))
        width = self.random.choice([1, 5, 16])
        return Tensor(
            self.emit("Gather", self.floats(3, width), self.emit("Cast", bounded, to=7)),
            (*x.shape, fixed(width)),
            True,
        )

    def step_reduce(self, x):
        axes = sorted(self.random.sample(range(x.rank), self.random.randint(1, min(x.rank, 3))))
        empty = 0 in product([x.shape[i] for i in axes])
        op = (
            "ReduceSum"
            if empty
            else self.random.choice(["ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL2"])
        )
        keep = len(axes) == x.rank or self.random.random() < 0.7
        name = self.emit(op, x, self.constant(axes), keepdims=int(keep))
        if op in ("ReduceSum", "ReduceL2"):
            count = max(*product([x.shape[i] for i in axes]), 1)
            name = self.emit("Mul", name, self.constant(1 / count, np.float32))
        shape = tuple(ONE if i in axes else dim for i, dim in enumerate(x.shape) if keep or i not in axes)
        reduced = Tensor(name, shape, x.exact and op in ("ReduceMax", "ReduceMin"))
        if not keep or self.random.random() < 0.4:
            return reduced
        self.tensors.append(reduced)
        return Tensor(self.emit(self.random.choice(["Sub", "Mul"]), x, reduced), x.shape)

    def step_softmax(self, x):
        return Tensor(
            self.emit(self.random.choice(["Softmax", "LogSoftmax"]), x, axis=self.axis_of(x)), x.shape
        )

    def step_layer_norm(self, x):
        if not is_fixed(x.shape[-1]) or x.shape[-1][0] == 0:
            return None
        width = x.shape[-1][0]
        return Tensor(
            self.emit("LayerNormalization", x, self.floats(width), self.floats(width), epsilon=0.25), x.shape
        )

    def step_linear(self, x):
        if not is_fixed(x.shape[-1]) or x.rank < 2 or not 0 < x.shape[-1][0] <= 512:
            return None
        depth, width = x.shape[-1][0], self.random.choice([1, 3, 8, 20, 40])
        name = self.emit("MatMul", x, self.floats(depth, width, scale=depth**-0.5))
        if self.random.random() < 0.6:
            name = self.emit("Add", name, self.floats(width))
        return Tensor(name, (*x.shape[:-1], fixed(width)))

    def step_projections(self, x):
        if not is_fixed(x.shape[-1]) or x.rank < 2 or not 0 < x.shape[-1][0] <= 64:
            return None
        depth, order = x.shape[-1][0], self.random.sample(range(x.rank), x.rank)
        parts = [self.emit("MatMul", x, self.floats(depth, 64, scale=1 / depth)) for _ in range(2)]
        parts[0] = self.emit("Add", parts[0], self.floats(64))
        name = self.emit("Sub", *(self.emit("Transpose", part, perm=order) for part in parts))
        return Tensor(name, tuple((*x.shape[:-1], fixed(64))[i] for i in order))

    def step_attention(self, x):
        if x.rank < 2 or max(product((*x.shape[:-1], x.shape[-2]))) > LARGEST:
            return None
        alike = [t for t in self.tensors if t.shape == x.shape]
        order = [*range(x.rank - 2), x.rank - 1, x.rank - 2]
        scores = self.emit("MatMul", x, self.emit("Transpose", self.random.choice(alike), perm=order))
        scores = Tensor(
            self.emit("Mul", scores, self.constant(1 / max(*x.shape[-1], 1), np.float32)),
            (*x.shape[:-1], x.shape[-2]),
        )
        if self.random.random() < 0.5:
            scores = replace(scores, name=self.emit("Add", scores, self.partner(scores)))
        if self.random.random() < 0.2:
            return scores
        return Tensor(self.emit("MatMul", self.emit("Softmax", scores), self.random.choice(alike)), x.shape)

    def window(self, x, dilates):
        """Attributes of a window that fits at every size, and the spatial dims that it gives."""
        axes, size = x.rank - 2, self.random.choice([1, 2, 3, 3, 3, 5])
        stride, dilation = self.random.choice([1, 1, 2]), self.random.choice([1, 1, 1, 2] if dilates else [1])
        pads = [self.random.randint(0, size // 2) for _ in range(2 * axes)]
        span = (size - 1) * dilation + 1
        dims = [
            each(lambda n, pad=pads[i] + pads[axes + i]: (n + pad - span) // stride + 1, x.shape[2 + i])
            for i in range(axes)
        ]
        if min(map(min, dims)) < 1 or 0 in product(x.shape[1:]):
            return None, None
        return {"kernel_shape": [size] * axes, "strides": [stride] * axes, "pads": pads} | (
            {"dilations": [dilation] * axes} if dilates else {}
        ), dims

    def step_conv(self, x):
        if not 3 <= x.rank <= 5 or not is_fixed(x.shape[1]) or x.shape[1][0] > 64:
            return None
        attributes, dims = self.window(x, True)
        if not attributes:
            return None
        channels = x.shape[1][0]
        groups = self.random.choice([g for g in (1, 1, 2, channels) if channels % g == 0])
        filters = groups * self.random.choice([1, 1, 2] if groups > 2 else [1, 5, 16])
        shape = (filters, channels // groups, *attributes["kernel_shape"])
        bias = [self.floats(filters)] if self.random.random() < 0.6 else []
        name = self.emit(
            "Conv",
            x,
            self.floats(*shape, scale=math.prod(shape[1:]) ** -0.5),
            *bias,
            group=groups,
            **attributes,
        )
        if self.random.random() < 0.3:
            variance = self.constant(np.abs(self.values(filters)) + 1, np.float32)
            name = self.emit("BatchNormalization", name, *(self.floats(filters) for _ in range(3)), variance)
        return Tensor(name, (x.shape[0], fixed(filters), *dims))

    def step_pool(self, x):
        attributes, dims = self.window(x, False) if 3 <= x.rank <= 5 else (None, None)
        if not attributes:
            return None
        if self.random.random() < 0.5:
            return Tensor(self.emit("MaxPool", x, **attributes), (*x.shape[:2], *dims), x.exact)
        return Tensor(
            self.emit("AveragePool", x, count_include_pad=self.random.randint(0, 1), **attributes),
            (*x.shape[:2], *dims),
        )

    # ---- The whole ----

    def grow(self):
        weights = {
            "binary": 5,
            "unary": 2,
            "reduce": 3,
            "reshape": 3,
            "transpose": 3,
            "conv": 4,
            "linear": 2,
            "concat": 2,
        }
        steps = [name[5:] for name in dir(self) if name.startswith("step_")]
        self.tensors.append(self.new_input())
        for _ in range(self.random.randint(2, 16)):
            x = self.tensors[-1] if self.random.random() < 0.7 else self.random.choice(self.tensors)
            step = self.random.choices(steps, [weights.get(name, 1) for name in steps])[0]
            y = getattr(self, "step_" + step)(x)
            if y and max(product(y.shape)) <= LARGEST:
                self.tensors.append(y)

    def build(self):
        """The model, and its feeds for each run."""
        self.grow()
        outputs = {self.tensors[-1].name: None} | {
            t.name: None for t in self.tensors if self.random.random() < 0.15
        }
        declared = {
            t.name: (np.float32, [dim[0] if is_fixed(dim) else self.symbols[dim] for dim in t.shape])
            for t in self.inputs
        }
        feeds = [
            {t.name: self.values([dim[run] for dim in t.shape]) for t in self.inputs} for run in range(RUNS)
        ]
        return graphs.build(self.nodes, declared, list(outputs), self.weights), feeds
