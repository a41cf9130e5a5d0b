"""Model.run: types, results, errors and threads. test_arrays.py has the forms that arrays take."""

import gc
import sys
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import graphs
import ingot

X = graphs.normal(4, 6)
TABLE = graphs.normal(5, 3)


@pytest.fixture(scope="module")
def model():
    text = "(float[n, 6] x) => (float[n, 6] y, float[n, 6] z) { y = Neg (x)  z = Relu (x) }"
    return graphs.load(graphs.parse(text))


def test_other_mappings_and_empty_arrays(model):
    assert model.run(feeds=types.MappingProxyType({"x": X[:0]}))["y"].shape == (0, 6)


@pytest.mark.parametrize(
    "dtype",
    [bool, np.uint8, np.int16, np.uint64, np.float16, np.float64]
    + [getattr(ml_dtypes, name) for name in ("bfloat16", "float8_e4m3fn", "float8_e5m2", "int4", "uint4")],
)
def test_types(dtype):
    x = np.array([[0, 1, 2], [3, 4, 6]]).astype(dtype)
    model = graphs.load(graphs.build([graphs.node("Identity", ["x"], ["y"])], {"x": x}, ["y"], opset=21))
    assert model.inputs[0].dtype == model.outputs[0].dtype == dtype
    for fed in (x, np.asfortranarray(x)):
        np.testing.assert_array_equal(model.run({"x": fed})["y"], x, strict=True)


def test_results_are_the_callers():
    model = graphs.load(graphs.parse("(float[n, 6] x) => (float[n, 6] y, float[n, 6] x) { y = Neg (x) }"))
    first, second = model.run({"x": X}), model.run({"x": 2 * X})
    del model
    gc.collect()
    assert not np.shares_memory(first["x"], X)
    second["y"][:] = 0
    np.testing.assert_array_equal(first["y"], -X)


def test_nothing_is_kept_after_a_run(model):
    x, y = X.copy(), np.empty_like(X)
    before = sys.getrefcount(x), sys.getrefcount(y)
    model.run({"x": x}, out={"y": y})
    with pytest.raises(ingot.Error):
        model.run({"x": x, "w": x}, out={"y": y})
    assert (sys.getrefcount(x), sys.getrefcount(y)) == before


@pytest.mark.parametrize(
    ("feeds", "words"),
    [
        ({}, ["'x'"]),
        ({"input": X}, ["'input'", "'x'"]),
        ({"x": X.astype(np.float64)}, ["'x'", "float32", "float64"]),
        ({"x": X.astype(np.int32)}, ["'x'", "float32", "int32"]),
        ({"x": X.astype(object)}, ["'x'", "float32", "object"]),
        ({"x": X.tolist()}, ["'x'", "float32", "list"]),
        ({"x": None}, ["'x'", "float32", "NoneType"]),
        ({"x": X[0]}, ["'x'", "[n, 6]", "[6]"]),
        ({"x": X[:, :5]}, ["'x'", "[n, 6]", "[4, 5]"]),
        ({"x": np.zeros((1,) * 20, np.float32)}, ["'x'", "20"]),
    ],
)
def test_bad_inputs_are_named_and_leave_the_model_usable(model, feeds, words):
    model.run({"x": X})
    with pytest.raises(ingot.InputError) as caught:
        model.run(feeds)
    assert all(word in str(caught.value) for word in words), caught.value
    np.testing.assert_array_equal(model.run({"x": X})["y"], -X)


@pytest.mark.parametrize("feeds", [X, [X], {0: X}])
def test_feeds_must_map_names_to_arrays(model, feeds):
    with pytest.raises(TypeError, match="name"):
        model.run(feeds)


@pytest.mark.parametrize("jit", [True, False])
def test_an_index_outside_the_table(jit):
    lookup = graphs.node("Gather", ["table", "ids"], ["y"], name="/embeddings/Gather")
    model = graphs.load(graphs.build([lookup], {"ids": ("int64", ["n"])}, ["y"], {"table": TABLE}), jit=jit)
    with pytest.raises(ingot.InputError) as caught:
        model.run({"ids": np.array([1, 777, 2])})
    assert all(word in str(caught.value) for word in ["/embeddings/Gather", "777", "5"]), caught.value
    np.testing.assert_array_equal(model.run({"ids": np.array([4, -5])})["y"], TABLE[[4, 0]])


def test_many_threads_at_different_shapes(digits):
    model = ingot.load(digits / "digits.onnx", threads=2)
    batches = [{"image": graphs.normal(size, 1, 28, 28)} for size in range(1, 9)]
    expected = [model.run(feeds)["probabilities"] for feeds in batches]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(model.run, batches * 20))
    for result, wanted in zip(results, expected * 20, strict=True):
        np.testing.assert_array_equal(result["probabilities"], wanted)


def test_a_run_releases_the_gil(digits):
    """With forced switches off, the other thread can only get its turn while a run is under way."""
    model, feeds = ingot.load(digits / "digits.onnx", threads=1), {"image": graphs.normal(16, 1, 28, 28)}
    go, had_turn = threading.Event(), []
    other = threading.Thread(target=lambda: had_turn.append(go.wait()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        assert any(model.run(feeds) and had_turn for _ in range(1000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_errors_have_codes():
    source = graphs.source(graphs.parse("(float[n, 2] a, float[n, 2] b) => (y) { y = Add (a, b) }"))
    model, x = ingot.load(source, jit=False, max_run_bytes=1 << 16), np.ones((2, 2), np.float32)
    large = np.ones((1 << 16, 2), np.float32)
    for code, call in {
        "unknown_port": lambda: model.run({"c": x}),
        "missing_input": lambda: model.run({"a": x}),
        "wrong_type": lambda: model.run({"a": x, "b": np.ones((2, 2))}),
        "wrong_shape": lambda: model.run({"a": x, "b": x[0]}),
        "dims_differ": lambda: model.run({"a": x, "b": large[:3]}),
        "max_run_bytes": lambda: model.run({"a": large, "b": large}),
        "unknown_name": lambda: ingot.load(source, dims={"m": 1}),
        "malformed_file": lambda: ingot.load(source[:-3]),
        None: lambda: ingot.load(source, threads=-1),
    }.items():
        with pytest.raises(ingot.Error) as caught:
            call()
        assert caught.value.code == code
