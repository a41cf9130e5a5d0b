"""Tiny models whose sizes or constants grow without bound end quickly, in a result or a clear refusal."""

import json

import numpy as np
import pytest

import graphs

pytestmark = pytest.mark.unsanitized

NUMBERS = {name: np.int64([value]) for name, value in dict(zero=0, one=1, two=2, three=3, seven=7).items()}
SIZES = " ".join(f"{name} = Shape <start = {i}, end = {i + 1}> (x)" for i, name in enumerate("abcd"))


def repeated(link, count):
    return " ".join(
        link.replace("IN", f"v{i}").replace("OUT", f"v{i + 1}").replace("#", str(i)) for i in range(count)
    )


def arithmetic(link, count):
    """Each link makes an integer from the last, and from the input's sizes a, b, c and d."""
    nodes = f"{SIZES} v0 = Identity (a) {repeated(link, count)} y = Identity (v{count})"
    return graphs.parse(f"(float[p, q, r, s] x) => (int64[1] y) {{ {nodes} }}", **NUMBERS)


@pytest.mark.parametrize(
    ("link", "shape"),
    [
        ("OUT = Mul (IN, IN)", (1, 1, 1, 1)),
        ("e# = Add (IN, b)  f# = Sub (e#, c)  g# = Add (f#, d)  OUT = Mul (g#, IN)", (1, 2, 3, 1)),
        ("e# = Mul (IN, three)  f# = Add (e#, b)  OUT = Div (f#, seven)", (9, 8, 1, 1)),
        ("e# = Mul (IN, b)  f# = Add (e#, c)  OUT = Mod (f#, d)", (2, 3, 4, 7)),
        ("e# = Max (IN, b)  f# = Min (IN, c)  g# = Add (e#, f#)  OUT = Div (g#, two)", (9, 2, 5, 1)),
        ("e# = Less (IN, d)  f# = Add (IN, c)  g# = Sub (IN, b)  OUT = Where (e#, f#, g#)", (1, 2, 3, 7)),
        ("e# = Div (IN, b)  f# = Mod (IN, b)  g# = Mul (f#, c)  OUT = Add (e#, g#)", (7, 3, 4, 1)),
        ("e# = Mul (IN, seven)  OUT = Mod (e#, d)", (2, 1, 1, 9)),
    ],
    ids=["squares", "polynomials", "divisions", "modulos", "shared", "choices", "digits", "remainders"],
)
def test_long_arithmetic_on_sizes_is_left_to_the_run(capped, tmp_path, link, shape):
    model, x = arithmetic(link, 400), np.zeros(shape, np.float32)
    np.save(tmp_path / "x.npy", x)
    capped("run", model, tmp_path / "x.npy", "-o", tmp_path)
    assert np.load(tmp_path / "y.npy") == graphs.reference(model, {"x": x})["y"]


def sized(link, count, shape="n"):
    nodes = f"{repeated(link, count)} y = Identity (v{count})"
    return graphs.parse(f"(float[{shape}] v0) => (y) {{ {nodes} }}", **NUMBERS)


def many_long_sums(count):
    """Each link makes 64 new sizes, of 31 terms each."""
    inputs = ", ".join(f"float[n{i}] x{i}" for i in range(30))
    sums = " ".join(f"size{i} = Shape (x{i})  s{i + 1} = Add (s{i}, size{i})" for i in range(30))
    nodes = f"{sums} v0 = Add (s30, steps) {repeated('OUT = Add (IN, one)', count)}"
    return graphs.parse(
        f"({inputs}) => (v{count}) {{ {nodes} }}", s0=[0], steps=np.arange(64) << 20, **NUMBERS
    )


@pytest.mark.parametrize(
    ("model", "refusal"),
    [
        (sized("OUT = Concat <axis = 0> (IN, IN)", 70), "does not fit in 64 bits"),
        (sized("s# = Shape (IN)  OUT = Tile (IN, s#)", 2000), "nests more than 256 deep"),
        (many_long_sums(2000), "the arithmetic on sizes and indices is over the limit"),
    ],
    ids=["coefficients", "depth", "work"],
)
def test_sizes_past_a_limit_are_refused(capped, model, refusal):
    assert refusal in capped("explain", model, status=1, mebibytes=400).stderr


def kinds(capped, text, **weights):
    plan = json.loads(capped("explain", graphs.parse(text, **weights), "--json", mebibytes=800).stdout)
    return [kernel["kind"] for kernel in plan["kernels"]]


def test_a_sum_over_a_huge_broadcast_is_left_to_the_run(capped):
    text = """(float[1] x) => (y) {
        all = Expand (row, shape)  sum = ReduceSum <keepdims = 0> (all)  y = Add (x, sum) }"""
    assert kinds(capped, text, row=graphs.normal(4), shape=np.int64([2**40, 4])) == ["row"]


def test_a_sort_of_one_long_string_many_times_over_is_not_begun(capped):
    text = "() => (y) { all = Expand (word, size)  y = Unique (all) }"
    model = graphs.parse(text, word=np.array(["a" * (4 << 20)], object), size=np.int64([1 << 20]))
    assert "more memory than the limit" in capped("explain", model, status=1, mebibytes=2000).stderr


def test_constants_that_double_are_left_to_the_run(capped):
    text = f"""(int64[1] i) => (y) {{
        {repeated("n# = Neg (IN)  OUT = Concat <axis = 0> (IN, n#)", 34)} y = Gather (v34, i) }}"""
    assert set(kinds(capped, text, v0=graphs.normal(4))) == {"map"}


@pytest.mark.parametrize("after", ["Identity (p)", "Mul (p, scale)"])
def test_weights_that_are_one_number_are_not_packed(capped, after):
    def text(size):
        return f"""(float[1, {size}] x) => (y) <int64[2] shape = {{{size}, {size}}}, float scale = {{3}}> {{
            w = Expand (scale, shape)  p = MatMul (x, w)  y = {after} }}"""

    assert kinds(capped, text(100_000)) == ["matmul"]
    graphs.check(graphs.parse(text(100)), {"x": graphs.normal(1, 100)}, jit=False)
