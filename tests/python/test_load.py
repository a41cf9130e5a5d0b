"""ingot.load, its options, and what a model says about itself."""

import pickle

import numpy as np
import pytest

import graphs
import ingot

SCALE = "(float[batch, 3] x, float k) => (float[batch, 3] y) { scaled = Mul (x, k)  y = Relu (scaled) }"
X = np.float32([[-1, 0, 2]])


@pytest.mark.parametrize(
    "form",
    [
        str,
        lambda path: path,
        lambda path: path.read_bytes(),
        lambda path: memoryview(bytearray(path.read_bytes())),
    ],
    ids=["str", "path", "bytes", "memoryview"],
)
def test_sources(tmp_path, form):
    path = graphs.save(graphs.parse(SCALE), tmp_path, "modèle 1.onnx")
    model = ingot.load(form(path))
    path.unlink()
    assert model.run({"x": X, "k": np.float32(2)})["y"].tolist() == [[0, 0, 4]]


def test_ports():
    model = graphs.load(graphs.parse(SCALE))
    float32 = np.dtype("float32")
    assert model.inputs == [ingot.Port("x", float32, ("batch", 3)), ingot.Port("k", float32, ())]
    assert model.outputs == [ingot.Port("y", float32, ("batch", 3))]
    assert repr(model) == "<ingot.Model ('x', 'k') -> ('y')>"


def test_dims_constants_and_outputs():
    model = graphs.load(
        graphs.parse(SCALE), dims={"batch": np.int32(1)}, constants={"k": 3}, outputs=["y", "scaled"]
    )
    assert [(port.name, port.shape) for port in model.inputs] == [("x", (1, 3))]
    result = model.run({"x": X})
    assert [(name, value.tolist()) for name, value in result.items()] == [
        ("y", [[0, 0, 6]]),
        ("scaled", [[-3, 0, 6]]),
    ]


def test_stats_follow_the_options():
    model = graphs.parse(SCALE)
    fused, plain = graphs.load(model, threads=2).stats, graphs.load(model, optimize=False, jit=False).stats
    assert (fused["backend"], fused["kernels"], fused["threads"]) == ("jit", 1, 2)
    assert fused["kernels_compiled"] + fused["cache_hits"] == 1 and sum(fused["compile_seconds"].values()) > 0
    assert (plain["backend"], plain["kernels"], plain["kernels_compiled"]) == ("evaluator", 2, 0)


def test_with_no_compiler_the_evaluator_runs_silently(monkeypatch, tmp_path, capfd):
    monkeypatch.setenv("INGOT_CC", "no-such-compiler")
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path))
    stats = graphs.check(graphs.parse(SCALE), {"x": X, "k": np.array(2, np.float32)}).stats
    assert stats["backend"] == "evaluator" and "no-such-compiler" in stats["backend_reason"]
    assert capfd.readouterr() == ("", "")


def test_truncated_model(digits):
    with pytest.raises(ingot.ModelError, match="truncated"):
        ingot.load((digits / "digits.onnx").read_bytes()[:5000])


def test_missing_file(tmp_path):
    with pytest.raises(OSError, match=r"absent\.onnx.*No such file") as caught:
        ingot.load(tmp_path / "absent.onnx")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(copy, ingot.Error) and str(copy) == str(caught.value)


def test_unsupported_operator():
    model = graphs.build([graphs.node("Spindle", ["x"], ["y"])], {"x": X}, ["y"])
    with pytest.raises(ingot.UnsupportedError, match="Spindle"):
        graphs.load(model)


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"dims": {"length": 1}}, ingot.Error, "length"),
        ({"dims": {"batch": -4}}, ingot.Error, "-4"),
        ({"dims": {"batch": 1.5}}, TypeError, "float"),
        ({"constants": {"gain": 1}}, ingot.Error, "gain"),
        ({"constants": {"k": "three"}}, ingot.Error, "'k'"),
        ({"outputs": ["hidden"]}, ingot.Error, "hidden"),
        ({"outputs": "scaled"}, TypeError, "list of names"),
        ({"device": "abacus"}, ingot.Error, "abacus"),
        ({"threads": -2}, ingot.Error, "-2"),
        ({"threads": 2**40}, ingot.ArgumentError, "threads"),
        ({"dims": {"batch": 2**70}}, ingot.ArgumentError, "dims"),
        ({"dims": {"batch\0": 1}}, ingot.ArgumentError, "dims.*null"),
        ({"device": "cpu\0"}, ingot.ArgumentError, "device.*null"),
        ({"pin": {"a\0": "cpu"}}, ingot.ArgumentError, "pin.*null"),
        ({"outputs": ["\ud800"]}, ingot.ArgumentError, "outputs.*surrogate"),
        ({"max_run_bytes": -1}, ingot.ArgumentError, "max_run_bytes"),
        ({"threads": "2"}, TypeError, "int"),
    ],
)
def test_bad_options(options, error, cause):
    with pytest.raises(error, match=cause):
        graphs.load(graphs.parse(SCALE), **options)


@pytest.mark.parametrize(
    "call", [ingot.load, ingot.load_compiled, lambda path: ingot.compile(path, "model.so")]
)
def test_a_path_with_a_nul(call):
    with pytest.raises(ingot.ArgumentError, match=r"path.*null"):
        call("model\0.onnx")


def test_a_model_proto_is_not_a_source():
    with pytest.raises(TypeError, match="got ModelProto"):
        ingot.load(graphs.parse(SCALE))


def test_an_unknown_tensor_is_answered_with_each_known_one_once():
    model = graphs.parse("(float[2] x) => (float[2] y) { a = Neg (x)  y = Abs (a) }")
    with pytest.raises(ingot.ArgumentError, match=r"no tensor named 'b'; it has 'y', 'a'$"):
        graphs.load(model, outputs=["b"])
