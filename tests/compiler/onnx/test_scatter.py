"""Scatters and running totals."""

import numpy as np
import pytest

import graphs
import ingot
from one_node import SIZES, Fed, check, fed, run, specification

REDUCTIONS = ["none", "add", "mul", "max", "min"]


def indices(size, *shape, dtype=np.int64):
    return fed(np.random.default_rng(0).integers(-size, size, shape), dtype)


@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.uint8])
def test_scatter_elements(reduction, dtype):
    inputs = Fed(3, "m", "k", dtype=dtype), indices(7, 2, 30, 5, dtype=np.int32), Fed(2, 30, 5, dtype=dtype)
    check("ScatterElements", *inputs, axis=1, reduction=reduction, opset=18)


@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize("dtype", [np.float32, np.int64, np.bool_])
def test_scatter_nd(reduction, dtype):
    inputs = Fed("m", "k", "n", dtype=dtype), indices(6, 30, 10, 2), Fed(30, 10, "n", dtype=dtype)
    check("ScatterND", *inputs, reduction=reduction, opset=18, oracle=specification)


def test_scatter_mean_rounds_integers_down():
    result = run(
        "ScatterElements", fed([1, -2, 3]), fed([0, 1, 0]), fed([2, -1, 5]), reduction="mean", opset=29
    )
    assert result.tolist() == [2, -2, 3]


def test_scatter_of_nothing():
    check("ScatterND", Fed("n", "m"), indices(1, 0, 1), Fed(0, "m"))
    assert run("ScatterND", Fed(3, 0), fed([[1]]), Fed(1, 0)).shape == (3, 0)


@pytest.mark.parametrize("index", [3, -4, 2**63 - 1, -(2**63)])
def test_an_index_out_of_range(index):
    message = f"'tested'.*index {index} is out of range"
    with pytest.raises(ingot.Error, match=message):
        run("ScatterElements", Fed(3), fed([0, index]), Fed(2))
    with pytest.raises(ingot.Error, match=message):
        run("ScatterND", np.zeros((2, 3)), np.array([[1, index]]), np.ones(1))


def test_operands_that_do_not_fit():
    with pytest.raises(ingot.Error, match=r"'tested'.*size 4 along an axis where the data has 3"):
        run("ScatterElements", Fed(2, "n"), indices(2, 1, 4), Fed(1, 4))
    with pytest.raises(ingot.Error, match="'tested'"):
        run("ScatterND", Fed(2, "m"), fed([[0]]), Fed(1, "k"))
    with pytest.raises(ingot.Error, match="cannot write uint8 into a tensor of float32"):
        run("ScatterND", Fed(2), fed([[0]]), Fed(1, dtype=np.uint8))


@pytest.mark.parametrize(("mode", "starts"), [("linear", [0, 4]), ("circular", [6, 40])])
def test_tensor_scatter(mode, starts):
    inputs = Fed(2, 3, "m", "k", dtype=np.float16), Fed(2, 3, "n", "k", dtype=np.float16), fed(starts)
    check("TensorScatter", *inputs, mode=mode, opset=24, oracle=specification)


@pytest.mark.parametrize("start", [-1, 3])
def test_tensor_scatter_outside_the_cache(start):
    with pytest.raises(ingot.Error, match=r"'tested'.*out of range"):
        run("TensorScatter", Fed(1, 4, 2), Fed(1, 2, 2), fed([start]), opset=24)


def test_max_unpool_undoes_max_pool():
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    nodes = [
        graphs.node("MaxPool", ["x"], ["peaks", "places"], **window),
        graphs.node("MaxUnpool", ["peaks", "places"], ["y"], **window),
    ]
    model = graphs.build(nodes, {"x": (np.float32, ("n", 3, "h", "w"))}, ["y"])
    graphs.check(model, {"x": graphs.normal(2, 3, 6, 8)})
    with pytest.raises(ingot.Error, match=r"'tested'.*index 4 is out of range"):
        run("MaxUnpool", Fed(1, 1, 1, 1), fed([[[[4]]]]), **window)


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("exclusive", [0, 1])
@pytest.mark.parametrize("reverse", [0, 1])
def test_running_totals(axis, exclusive, reverse):
    settings = {"exclusive": exclusive, "reverse": reverse}
    for dtype in (np.float32, np.float64, np.int32):
        x = Fed("n", "m", "k", dtype=dtype)
        check("CumSum", x, np.array(axis), sizes=[*SIZES, {"n": 2, "m": 0, "k": 3}], **settings)
        check("CumProd", x, fed(axis), opset=26, oracle=specification, **settings)


@pytest.mark.parametrize("shape", [(1501, 9, 1), (5, 5000, 1), (1, 300, 1), (70, 30, 4), (3, 700, 11)])
def test_running_totals_in_several_tasks(shape):
    x = graphs.normal(*shape)
    np.testing.assert_array_equal(run("CumSum", fed(x), np.array(1)), x.cumsum(1))


def test_a_float16_sum_is_rounded_only_at_the_end():
    assert run("CumSum", fed(np.ones(4096), np.float16), np.array(0))[-1] == 4096


def test_log_cum_sum_exp_of_extremes():
    result = run("LogCumSumExp", fed([-np.inf, -np.inf, 1000, 1000, np.inf, 0, np.nan]), opset=29)
    np.testing.assert_allclose(result, [-np.inf, -np.inf, 1000, 1000 + np.log(2), np.inf, np.inf, np.nan])
