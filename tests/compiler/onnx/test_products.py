"""Matrix products and Einsum."""

import numpy as np
import pytest

import graphs
import ingot
from one_node import Fed, check, fed, feeds_of, model_of, run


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


@pytest.mark.parametrize("isa", ["portable", "avx2", "avx512"])
@pytest.mark.parametrize("dtype", [np.float64, np.int32, np.int64])
def test_large_products_of_other_types(dtype, isa, monkeypatch):
    """Whole numbers make the sums exact, and integers wrap."""
    monkeypatch.setenv("INGOT_ISA", isa)
    ports = {"x": (dtype, ("a", "b", "m", "k")), "w": (dtype, ("c", "k", "n"))}
    proto = graphs.build([graphs.node("MatMul", ["x", "w"], ["y"])], ports, ["y"])
    model = graphs.load(proto, jit=False, threads=2)
    random, limit = np.random.default_rng(0), 1000 if dtype is np.float64 else np.iinfo(dtype).max
    sizes = [(2, 1, m, 19, 3, 1 + 9 * m) for m in range(1, 15)]
    sizes += [(1, 2, 260, 270, 1, 35), (1, 1, 2, 40, 2, 530), (1, 1, 3, 0, 1, 4), (1, 1, 0, 3, 1, 4)]
    for a, b, m, k, c, n in sizes:
        x, w = (random.integers(-limit, limit, shape).astype(dtype) for shape in [(a, b, m, k), (c, k, n)])
        np.testing.assert_array_equal(model.run({"x": x, "w": w})["y"], x @ w)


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
        ("ni,mj,ij->nm", [["n", "k"], ["m", 5], ["k", 5]]),
        ("i,jk,ij,kk,l->", [["m"], ["k", 2], ["m", "k"], [2, 2], ["n"]]),
        ("ab,kl,cd,ij,ef,gh,bc,de,fg,hi,jk->al", [["n", 2], [2, "m"], *[[2, 2]] * 9]),
        ("ij,jk", [["m", "n"], [3, "k"]]),
    ],
)
def test_einsum(equation, shapes):
    def einsum(model, feeds):
        return {"y0": np.asarray(np.einsum(equation, *feeds.values()))}

    check("Einsum", *(Fed(*shape) for shape in shapes), equation=equation, oracle=einsum)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ni,mj,ij->nm", [(100, 64), (100, 64), (64, 64)]),
        ("ij,jk,k->i", [(2000, 2), (2, 2000), (2000,)]),
        ("pi,qj,ijkl,rk,sl->pqrs", [(12, 12), (12, 12), (12, 12, 12, 12), (12, 12), (12, 12)]),
        ("ab,cd,ef,bc,de->af", [(40, 40)] * 5),
    ],
)
@pytest.mark.parametrize("symbolic", [False, True])
def test_einsum_takes_pairs_in_a_cheap_order(equation, shapes, symbolic):
    terms = equation.split("->")[0].split(",")
    declared = [Fed(*(term if symbolic else shape)) for term, shape in zip(terms, shapes, strict=True)]
    feeds = feeds_of([Fed(*shape) for shape in shapes])
    model = graphs.load(model_of("Einsum", *declared, equation=equation), jit=False, max_run_bytes=1 << 20)
    expected = np.einsum(equation, *map(np.float64, feeds.values()), optimize=True)
    graphs.assert_close(model.run(feeds)["y0"], np.float32(expected))


@pytest.mark.parametrize("equation", ["i", "ij,jk", "ij->k", "ij->ii", "i1", "......"])
def test_einsum_refuses_a_bad_equation(equation):
    with pytest.raises(ingot.Error, match="equation"):
        run("Einsum", Fed(2, 2), equation=equation)
