"""Builds small ONNX graphs, and compares Ingot's results with ONNX Runtime's.

model = graphs.parse("(float[n, 3] x) => (float[n, 2] y) { y = MatMul (x, w) }", w=graphs.normal(3, 2))
graphs.check(model, {"x": graphs.normal(5, 3)})
"""

import os

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET = 18
IR_VERSION = 10
TOLERANCE = 1e-5

node = helper.make_node


def normal(*shape, seed=0, dtype=np.float32):
    """Normally distributed values, which depend on the shape and the seed."""
    return np.asarray(np.random.default_rng([seed, *shape]).standard_normal(shape), dtype)


def initializers(arrays):
    return [numpy_helper.from_array(np.asarray(array), name) for name, array in arrays.items()]


def parse(text, opset=OPSET, **weights):
    """A model from a graph in ONNX's text syntax, without the graph's name."""
    header = f'<ir_version: {IR_VERSION}, opset_import: ["": {opset}]>'
    model = onnx.parser.parse_model(f"{header} test {text}")
    model.graph.initializer.extend(initializers(weights))
    return model


def declare(name, example):
    """A graph input or output, from an array or a (dtype, shape) pair whose shape may hold names."""
    dtype, shape = example if isinstance(example, tuple) else (example.dtype, example.shape)
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


def build(nodes, inputs, outputs, weights=None, opset=OPSET):
    """A model from nodes. `inputs` maps names to what declare() takes; `outputs` lists names."""
    graph = helper.make_graph(
        nodes,
        "test",
        [declare(name, example) for name, example in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        initializers(weights or {}),
    )
    return helper.make_model(graph, ir_version=IR_VERSION, opset_imports=[helper.make_opsetid("", opset)])


def save(model, folder, name="model.onnx"):
    path = folder / name
    path.write_bytes(model.SerializeToString())
    return path


def source(model):
    return model.SerializeToString() if isinstance(model, onnx.ModelProto) else model


def load(model, **options):
    """An ingot.Model from a ModelProto or a path."""
    import ingot

    return ingot.load(source(model), **options)


def reference(model, feeds):
    """ONNX Runtime's outputs by name, with its graph rewriting off."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(source(model), options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, feeds), strict=True))


def relative_l2(actual, expected):
    """|actual - expected| / |expected|, or the absolute error when `expected` is all zeros."""
    actual, expected = np.asarray(actual, np.float64), np.asarray(expected, np.float64)
    return float(np.linalg.norm((actual - expected).ravel()) / (np.linalg.norm(expected.ravel()) or 1))


def assert_close(actual, expected, tolerance=TOLERANCE, name="result"):
    """Types, shapes, integers, NaNs and infinities are equal; the rest is within a relative L2 error."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), (
        f"{name} is {actual.dtype} {actual.shape}, not {expected.dtype} {expected.shape}"
    )
    if "float" not in expected.dtype.name:
        np.testing.assert_array_equal(actual, expected, err_msg=name)
        return
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(actual[~finite], expected[~finite], err_msg=name)
    error = relative_l2(actual[finite], expected[finite])
    assert error <= tolerance, f"{name} has a relative L2 error of {error:.3g}, over {tolerance:.3g}"


def assert_same_outputs(actual, expected, tolerance=TOLERANCE):
    assert list(actual) == list(expected), f"the outputs are {list(actual)}, not {list(expected)}"
    for name, value in expected.items():
        assert_close(actual[name], value, tolerance, name)


def check(model, feeds, tolerance=TOLERANCE, **options):
    """Asserts that Ingot, loaded with the options, agrees with ONNX Runtime. Returns the ingot.Model."""
    loaded = load(model, **options)
    assert_same_outputs(loaded.run(feeds), reference(model, feeds), tolerance)
    return loaded
