"""Checks a model of one node at two sizes of its symbolic dims, and again with every size symbolic."""

import numpy as np
from onnx.reference import ReferenceEvaluator

import graphs
import symbolic

SIZES = ({"n": 3, "m": 7, "k": 6}, {"n": 1, "m": 18, "k": 9})


class Fed:
    """An input that is fed: normal values of a shape that may hold the names in SIZES, or a given array."""

    def __init__(self, *shape, dtype=np.float32, array=None):
        self.array = None if array is None else np.asarray(array)
        self.shape = shape if array is None else self.array.shape
        self.dtype = np.dtype(dtype) if array is None else self.array.dtype

    def make(self, sizes, seed):
        if self.array is not None:
            return self.array
        values = graphs.normal(*(sizes.get(dim, dim) for dim in self.shape), seed=seed)
        if self.dtype.kind == "b":
            return np.asarray(values > 0)
        if self.dtype.kind in "iu":
            return np.asarray(np.abs(values * 5) if self.dtype.kind == "u" else values * 5).astype(self.dtype)
        return values.astype(self.dtype)


def fed(array, dtype=None):
    return Fed(array=np.asarray(array, dtype))


def model_of(op, *inputs, opset=graphs.OPSET, outputs=1, **attributes):
    """Inputs that are not Fed are initializers, and None is left out. `op` may start with a domain."""
    names = ["" if value is None else f"x{i}" for i, value in enumerate(inputs)]
    given = {name: value for name, value in zip(names, inputs, strict=True) if name}
    ports = {name: (value.dtype, value.shape) for name, value in given.items() if isinstance(value, Fed)}
    weights = {name: value for name, value in given.items() if name not in ports}
    results = [f"y{i}" for i in range(outputs)]
    domain, _, op = op.rpartition(".")
    node = graphs.node(op, names, results, name="tested", domain=domain, **attributes)
    model = graphs.build([node], ports, results, weights, opset)
    if domain:
        model.opset_import.add(domain=domain, version=1)
    return model


def feeds_of(inputs, sizes=SIZES[0]):
    return {f"x{i}": value.make(sizes, i) for i, value in enumerate(inputs) if isinstance(value, Fed)}


def specification(model, feeds):
    """The onnx package's answer, for what ONNX Runtime lacks."""
    evaluator = ReferenceEvaluator(model)
    return dict(zip(evaluator.output_names, map(np.asarray, evaluator.run(None, feeds)), strict=True))


def check(op, *inputs, oracle=graphs.reference, tolerance=graphs.TOLERANCE, sizes=SIZES, **settings):
    model = model_of(op, *inputs, **settings)
    loaded = graphs.load(model, jit=False)
    for size in sizes:
        feeds = feeds_of(inputs, size)
        expected = oracle(model, feeds)
        graphs.assert_same_outputs(loaded.run(feeds), expected, tolerance)
        for bare, given in [(model, feeds), symbolic.with_initializers_fed(model, feeds)]:
            general = graphs.load(symbolic.declared(bare, given, symbolic=True), jit=False)
            graphs.assert_same_outputs(general.run(given), expected, tolerance)


def run(op, *inputs, **settings):
    """Ingot's first output."""
    return graphs.load(model_of(op, *inputs, **settings), jit=False).run(feeds_of(inputs))["y0"]
