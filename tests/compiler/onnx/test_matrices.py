"""Det and GroupedMatMul."""

import numpy as np
import pytest

import ingot
from one_node import SIZES, Fed, check, fed, run, specification


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_det(dtype):
    check("Det", Fed("n", "m", "m", dtype=dtype), oracle=specification, sizes=[*SIZES, {"n": 2, "m": 0}])


def test_det_of_special_matrices():
    assert run("Det", fed([[0.0, 1], [0, 2]])) == 0
    assert run("Det", fed([[0.0, 1], [1, 0]])) == -1
    assert np.isnan(run("Det", fed([[0.0, 1], [np.nan, 2]])))
    assert run("Det", fed(np.diag([2.0**900, 2.0**900, 2.0**-900, 2.0**-900]))) == 1
    with pytest.raises(ingot.Error, match="3 by 7 has no determinant"):
        run("Det", Fed("n", "m"))


@pytest.mark.parametrize("transposed", [0, 1])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("rows", [0, 1, 500])
def test_grouped_matmul(transposed, dtype, rows):
    weights = Fed(3, *(("k", "m") if transposed else ("m", "k")), dtype=dtype)
    groups = fed(np.random.default_rng(0).integers(0, 3, (rows, 2)))
    inputs = Fed(rows, "m", dtype=dtype), weights, groups, Fed(3, "k", dtype=dtype)
    check("GroupedMatMul", *inputs, transB=transposed, opset=29, oracle=specification)


def test_a_group_out_of_range():
    with pytest.raises(ingot.Error, match=r"'tested'.*index 3 is out of range"):
        run("GroupedMatMul", Fed(1, 2), Fed(3, 2, 2), fed([[3]]), opset=29)
