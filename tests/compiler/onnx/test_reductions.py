"""Reductions, softmax and normalisations."""

import numpy as np
import pytest

import graphs
from one_node import Fed, check, fed, run, specification

X = Fed("n", 4, "m")
IMAGE = Fed("n", 4, "m", "k")
REDUCTIONS = [
    f"Reduce{kind}"
    for kind in ["Sum", "Prod", "Max", "Min", "Mean", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"]
]


def parameters(count, *shape):
    return [np.abs(graphs.normal(*shape, seed=seed)) for seed in range(count)]


@pytest.mark.filterwarnings("ignore:invalid value encountered in log")
@pytest.mark.parametrize("op", REDUCTIONS)
def test_reduce(op):
    check(op, X, opset=11, axes=[-1])
    check(op, X, np.int64([0, 2]), keepdims=0)
    check(op, X, fed([1]))
    check(op, X, keepdims=0)
    check(op, X, noop_with_empty_axes=1, oracle=specification)


@pytest.mark.parametrize("op", ["ReduceSum", "ReduceMax", "ReduceMean", "ReduceL2"])
def test_reduce_integers(op):
    check(op, Fed("n", "m", dtype=np.int32), np.int64([1]))


@pytest.mark.parametrize(
    ("op", "expected"),
    [("ReduceSum", 0), ("ReduceProd", 1), ("ReduceMax", -np.inf), ("ReduceLogSumExp", -np.inf)],
)
def test_reduce_nothing(op, expected):
    assert run(op, Fed(0), keepdims=0) == expected


def test_log_sum_exp_does_not_overflow():
    x = fed([[200, -10, 1], [-np.inf] * 3, [np.inf, 0, 1]], np.float32)
    assert run("ReduceLogSumExp", x, np.int64([1]), keepdims=0).tolist() == [200, -np.inf, np.inf]


def test_float16_mean_of_a_long_row():
    assert run("ReduceMean", fed(np.full(70000, 3, np.float16)), keepdims=0) == 3


@pytest.mark.parametrize("op", ["ArgMax", "ArgMin"])
@pytest.mark.parametrize("last", [0, 1])
def test_arg_extremes_break_ties(op, last):
    check(op, Fed("n", "m", dtype=np.int32), axis=1, select_last_index=last)
    check(op, X, keepdims=0, select_last_index=last)
    assert run(op, fed([1, np.nan, 2, np.nan, 0], np.float32), select_last_index=last) == (3 if last else 1)


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax", "Hardmax"])
@pytest.mark.parametrize("opset", [11, 13])
def test_softmax_axes(op, opset):
    check(op, X, opset=opset)
    check(op, X, opset=opset, axis=0)


def test_log_softmax_keeps_a_small_log_probability():
    y = run("LogSoftmax", fed([[0, -20, -np.inf], [3, 3, -np.inf]], np.float32))
    np.testing.assert_allclose(y, [[-np.exp(-20), -20, -np.inf], [-np.log(2)] * 2 + [-np.inf]], rtol=1e-5)


@pytest.mark.parametrize("op", ["GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"])
def test_global_pools(op):
    check(op, IMAGE)


def test_layer_normalization():
    check("LayerNormalization", X, Fed("m"), Fed("m"), outputs=3)
    check("LayerNormalization", Fed("n", 4, 5), *parameters(1, 4, 5), axis=1, epsilon=0.1)


def test_layer_normalization_survives_a_large_mean():
    y = run("LayerNormalization", fed([40000, 40001, 40002, 40003], np.float32), np.ones(4, np.float32))
    np.testing.assert_allclose(y, [-1.3416, -0.4472, 0.4472, 1.3416], atol=1e-4)


def test_float16_keeps_a_tiny_epsilon():
    y = run("LayerNormalization", fed(np.ones(4, np.float16)), np.ones(4, np.float16), epsilon=1e-12)
    assert y.tolist() == [0] * 4


def test_rms_normalization():
    check("RMSNormalization", X, Fed("m"), opset=23)


def test_batch_normalization():
    check("BatchNormalization", IMAGE, *parameters(4, 4), epsilon=0.01)
    check("BatchNormalization", Fed("n", 4, 3), *parameters(4, 4, 3), opset=7, spatial=0)
    check("BatchNormalization", IMAGE, *parameters(4, 4), outputs=3, training_mode=1, oracle=specification)


def test_instance_and_group_normalization():
    check("InstanceNormalization", IMAGE, *parameters(2, 4))
    check("GroupNormalization", IMAGE, *parameters(2, 4), opset=21, num_groups=2)


def test_old_group_normalization_scales_by_group():
    x, (scale, bias) = fed(graphs.normal(2, 4, 5)), parameters(2, 2)
    expected = run("GroupNormalization", x, scale.repeat(2), bias.repeat(2), opset=21, num_groups=2)
    graphs.assert_close(run("GroupNormalization", x, scale, bias, opset=18, num_groups=2), expected)


@pytest.mark.parametrize("p", [1, 2])
def test_lp_normalization(p):
    check("LpNormalization", X, axis=1, p=p)
    assert run("LpNormalization", fed([[0, 0], [0, 2.0**100]], np.float32), p=p).tolist() == [[0, 0], [0, 1]]


def test_mean_variance_normalization():
    check("MeanVarianceNormalization", IMAGE, oracle=specification)


@pytest.mark.parametrize("size", [3, 4])
def test_lrn(size):
    check("LRN", IMAGE, size=size, alpha=0.5, beta=0.6, bias=2.0, oracle=specification)
