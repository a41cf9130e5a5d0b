"""Matrix products and Einsum."""

import numpy as np
import pytest

import graphs
import ingot
from one_node import Fed, check, fed, run


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
@pytest.mark.parametrize(
    ("left", "right"),
    [
        (["m", "k"], ["k", 5]),
        (["k"], ["n", "k", 2]),
        (["n", 2, "k"], ["k"]),
        (["k"], ["k"]),
        (["n", 1, 2, 3], [4, 3, "m"]),
    ],
)
def test_matmul(left, right, dtype):
    check("MatMul", Fed(*left, dtype=dtype), Fed(*right, dtype=dtype))


@pytest.mark.parametrize("bias", [(), (5,), ("m", 1), ("m", 5)])
def test_gemm(bias):
    check("Gemm", Fed("m", 3), graphs.normal(5, 3), Fed(*bias), transB=1)
    check("Gemm", Fed(3, "m"), Fed(3, 5), Fed(*bias), transA=1, alpha=0.5, beta=-2.0)


def test_gemm_ignores_its_bias_when_beta_is_zero():
    one = np.float32([[1]])
    assert run("Gemm", fed(one), one, np.float32([np.nan]), beta=0.0) == 1


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij->ji", [["n", "m"]]),
        ("ij->", [["n", "m"]]),
        ("...ii ->...i", [["n", "m", "m"]]),
        ("bA", [["n", "m"]]),
        ("i,j", [["m"], ["k"]]),
        ("ij,ij->i", [["n", "m"], ["n", "m"]]),
        ("ij,jk", [["n", "m"], [1, "k"]]),
        ("bqhd,bkhd->bhqk", [["n", "m", 2, 4], ["n", "k", 2, 4]]),
        ("...ij,...jk->...ik", [[2, 1, "m", 3], ["n", 3, "k"]]),
        ("abc,cd,dbe->ea", [["n", 2, "m"], ["m", "k"], ["k", 2, 5]]),
        (",i->i", [[], ["m"]]),
    ],
)
def test_einsum(equation, shapes):
    def einsum(model, feeds):
        return {"y0": np.asarray(np.einsum(equation, *feeds.values()))}

    check("Einsum", *(Fed(*shape) for shape in shapes), equation=equation, oracle=einsum)


@pytest.mark.parametrize("equation", ["i", "ij,jk", "ij->k", "ij->ii", "i1", "......"])
def test_einsum_refuses_a_bad_equation(equation):
    with pytest.raises(ingot.Error, match="equation"):
        run("Einsum", Fed(2, 2), equation=equation)
