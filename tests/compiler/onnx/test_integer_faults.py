"""Integer arithmetic with no answer fails the run, and names the node, wherever it is computed."""

import numpy as np
import pytest

import graphs
import ingot
import placed
from one_node import Fed, fed, model_of, run

BY_ZERO = "integer division by zero"
NO_INTEGER = "no integer can hold it"
DIVISIONS = [("Div", {}), ("Mod", {}), ("Mod", {"fmod": 1})]
OPTIONS = {"compiled": {}, "evaluator": {"jit": False}, "plain": {"optimize": False, "jit": False}}


@pytest.mark.parametrize(("op", "settings"), DIVISIONS)
@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.int32, np.uint32, np.int64, np.uint64])
@pytest.mark.parametrize("count", [1, 100, 5000])
@pytest.mark.parametrize(("left", "right"), [(fed, fed), (fed, np.asarray), (np.asarray, np.asarray)])
def test_division_by_zero(op, settings, dtype, count, left, right):
    x, divisors = np.full(count, 7, dtype), np.full(count, 2, dtype)
    assert (run(op, left(x), right(divisors), **settings) == (3 if op == "Div" else 1)).all()
    divisors[-1] = 0
    with pytest.raises(ingot.Error, match=rf"node 'tested' \({op}\).*{BY_ZERO}"):
        run(op, left(x), right(divisors), **settings)


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        ("Pow", [np.int64([2, 0]), np.int64([-1, -1])], BY_ZERO),
        ("Pow", [np.int32([2, 0]), np.int64(-3)], BY_ZERO),
        ("Pow", [np.int32([0]), np.float32([-1])], NO_INTEGER),
        ("Pow", [np.int64([-8]), np.float32([0.5])], NO_INTEGER),
        ("Reciprocal", [np.int32([1, 0])], BY_ZERO),
        ("ReduceMean", [np.zeros((2, 0), np.int32), np.int64([1])], "division by zero"),
        ("ReduceLogSum", [np.int64([1, -1])], NO_INTEGER),
        ("ReduceLogSumExp", [np.int32([])], NO_INTEGER),
    ],
)
@pytest.mark.parametrize("given", [fed, np.asarray])
def test_other_operators(op, inputs, message, given):
    with pytest.raises(ingot.Error, match=rf"node 'tested' \({op}\).*{message}"):
        run(op, *map(given, inputs))


def test_what_has_an_answer_keeps_it():
    powers = run("Pow", fed([0, 0, 2, -1, 1], np.int32), fed([0, 3, -1, -3, -2], np.int32))
    assert powers.tolist() == [1, 0, 0, -1, 1]
    assert run("Div", fed([1, -1], np.float32), np.float32(0)).tolist() == [np.inf, -np.inf]
    assert run("ReduceMean", fed(np.zeros((0, 0), np.int32)), np.int64([1])).shape == (0, 1)


FUSED = """(float[n, 8] x, int32[n, 8] d) => (y) {
    product = MatMul (x, w)
    whole = Cast <to = 6> (product)
    turned = Transpose (d)
    back = Transpose (turned)
    quotient = Div (whole, back)
    y = ReduceSum (quotient, last)
}"""


def check_fused(load):
    model = load(placed.named(FUSED, w=np.eye(8, dtype=np.float32), last=np.int64([1])))
    x, divisors = np.full((3001, 8), 7, np.float32), np.full((3001, 8), 2, np.int32)
    divisors[-1, -1] = 0
    with pytest.raises(ingot.Error, match=f"node 'quotient'.*{BY_ZERO}"):
        model.run({"x": x, "d": divisors})
    assert (model.run({"x": x[:-1], "d": divisors[:-1]})["y"] == 24).all()


@pytest.mark.parametrize("options", OPTIONS)
def test_in_a_fused_kernel(options):
    check_fused(lambda model: graphs.load(model, **OPTIONS[options]))


def test_in_a_compiled_library(tmp_path):
    def load(model):
        ingot.compile(graphs.save(model, tmp_path), tmp_path / "model.so")
        return ingot.load_compiled(tmp_path / "model.so")

    check_fused(load)


@pytest.mark.parametrize("op", ["Div", "Mod"])
def test_a_size_that_is_zero(op):
    text = f"(float[n] x) => (y) {{ size = Shape (x) y = {op} (seven, size) }}"
    model = graphs.load(placed.named(text, seven=np.int64([7])), jit=False)
    assert model.run({"x": graphs.normal(6)})["y"].tolist() == [1]
    with pytest.raises(ingot.Error, match=f"node 'y'.*{BY_ZERO}"):
        model.run({"x": graphs.normal(0)})


def test_a_branch_that_is_not_taken():
    text = """(bool c, int64[2] x) => (y) {
        y = If (c) <then_branch = t () => (q) { q = Div (x, zero) },
                    else_branch = e () => (p) { p = Neg (x) }>
    }"""
    model = graphs.load(graphs.parse(text, zero=np.int64(0)), jit=False)
    assert model.run({"c": np.bool_(False), "x": np.int64([1, 2])})["y"].tolist() == [-1, -2]
    with pytest.raises(ingot.Error, match=BY_ZERO):
        model.run({"c": np.bool_(True), "x": np.int64([1, 2])})


def test_the_lanes_past_a_tensors_end_are_no_divisors():
    model = graphs.load(model_of("Div", Fed("n", dtype=np.int32), Fed("n", dtype=np.int32)))
    for count in range(20):
        x = np.arange(1, count + 1, dtype=np.int32)
        assert (model.run({"x0": 3 * x, "x1": x})["y0"] == 3).all()
