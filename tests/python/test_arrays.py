"""Arrays in the forms that callers pass, through each way to run a model."""

import pickle
import tempfile

import numpy as np
import pytest

import graphs
import ingot
from ingot import backend

X = np.tile(graphs.normal(6), (4, 1)) + np.arange(4, dtype=np.float32)[:, None]
MODEL = graphs.parse("(float[n, 6] x) => (float[n, 6] y, float[n, 6] z) { y = Neg (x)  z = Relu (x) }")
COMPILED = pytest.param("compiled", marks=pytest.mark.unsanitized)


def unaligned(array):
    return np.frombuffer(bytearray(b"\0" + array.tobytes()), array.dtype, offset=1).reshape(array.shape)


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


def mapped(array, mode="r"):
    with tempfile.TemporaryFile() as file:
        file.write(array.tobytes())
        file.flush()
        return np.memmap(file, array.dtype, mode, shape=array.shape)


def field_of_records(array):
    records = np.zeros(array.shape, [("flag", "u1"), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


class Tagged(np.ndarray):
    pass


FORMS = {
    "strided": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "negative strides": lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
    "zero strides": lambda x: np.broadcast_to(x[0], x.shape),
    "fortran": np.asfortranarray,
    "read-only": read_only,
    "unaligned": unaligned,
    "field of records": field_of_records,
    "big-endian": lambda x: x.astype(">f4"),
    "all at once": lambda x: unaligned(x.astype(">f4").T.copy()).T[::-1],
    "empty and strided": lambda x: unaligned(x)[:0, ::-1],
    "unpickled": lambda x: pickle.loads(pickle.dumps(x)),
    "subclass": lambda x: x.view(Tagged),
    "masked": np.ma.masked_array,
    "memory map": mapped,
}


@pytest.fixture(scope="module")
def model():
    return graphs.load(MODEL)


@pytest.fixture(scope="module", params=["Model", "InferenceSession", "backend", COMPILED])
def negate(request, model, tmp_path_factory):
    if request.param == "InferenceSession":
        session = ingot.InferenceSession(MODEL.SerializeToString())
        return lambda x: session.run(["y"], {"x": x})[0]
    if request.param == "backend":
        prepared = backend.prepare(MODEL)
        return lambda x: prepared.run([x])[0]
    if request.param == "compiled":
        folder = tmp_path_factory.mktemp("compiled")
        ingot.compile(graphs.save(MODEL, folder), folder / "model.so")
        model = ingot.load_compiled(folder / "model.so")
    return lambda x: model.run({"x": x})["y"]


def test_any_form_gives_the_same_result(negate):
    for name, form in FORMS.items():
        x = form(X)
        clean = np.array(x, np.float32, order="C")
        np.testing.assert_array_equal(negate(x), -clean, name, strict=True)
        np.testing.assert_array_equal(x, clean, name)


def test_float64_for_a_float32_input(negate):
    for x in (X.astype(np.float64), X.astype(">f8")[::-1]):
        with pytest.raises(ingot.Error, match="input 'x': expected type float32, got float64"):
            negate(x)


def test_any_form_as_a_constant_and_in_a_sequence():
    sequence = graphs.parse("(seq(float[n, 6]) x) => (y) { y = ConcatFromSequence <axis = 0> (x) }")
    forms = [form(X) for form in FORMS.values()]
    expected = np.concatenate([np.array(x, np.float32) for x in forms])
    np.testing.assert_array_equal(graphs.load(sequence, jit=False).run({"x": forms})["y"], expected)
    for x in forms:
        np.testing.assert_array_equal(graphs.load(MODEL, jit=False, constants={"x": x}).run({})["y"], -x)


def test_scalars():
    model = graphs.load(graphs.parse("(int64 x) => (int64 y) { y = Neg (x) }"), jit=False)
    seven = np.array(7)
    for x in (7, np.int64(7), np.longlong(7), seven, seven.astype(">i8"), unaligned(seven), read_only(seven)):
        np.testing.assert_array_equal(model.run({"x": x})["y"], np.array(-7), strict=True)


BOOLS = """(bool[n] x, bool one)
    => (same, opposite, equal, numbers, places, kept, chosen, first, all, branch) {
    same = Identity (x)
    opposite = Not (x)
    equal = Equal (x, one)
    numbers = Cast <to = 6> (x)
    places = NonZero (x)
    kept = Compress (numbers, x)
    chosen = Where (x, x, opposite)
    first, where, inverse, counts = Unique (x)
    all = ReduceMin (x)
    branch = If (one) <then_branch = yes () => (a) { a = Identity (one) },
                       else_branch = no () => (b) { b = Not (one) }>
}"""


@pytest.mark.parametrize("way", ["jit", "evaluator", "constants"])
def test_any_byte_but_zero_is_true(way):
    graph = graphs.parse(BOOLS, opset=20)
    odd = {"x": np.uint8([0, 1, 2, 128, 255] * 9).view(bool), "one": np.array(2, np.uint8).view(bool)}
    expected = graphs.load(graph, jit=False).run({name: x.view(np.uint8) != 0 for name, x in odd.items()})
    model = graphs.load(graph, jit=way == "jit", constants=odd if way == "constants" else None)
    for name, result in model.run({} if way == "constants" else odd).items():
        assert result.tobytes() == expected[name].tobytes(), name


@pytest.mark.parametrize("make", [np.copy, lambda x: x.copy().view(Tagged), lambda x: mapped(x, "r+")])
def test_out(model, make):
    z = make(X)
    result = model.run({"x": X}, out={"z": z})
    assert list(result) == ["y", "z"] and result["z"] is z
    model.run({"x": -X})
    np.testing.assert_array_equal(z, np.maximum(X, 0))
    np.testing.assert_array_equal(result["y"], -X)


def test_out_may_lie_under_an_input_that_has_to_be_copied(model):
    y = X.copy()
    model.run({"x": y[::-1]}, out={"y": y})
    np.testing.assert_array_equal(y, -X[::-1])


@pytest.mark.parametrize("start", [0, 1, 3])
def test_an_out_may_overlap_an_input(start):
    model = graphs.load(graphs.parse("(float[n, n] x) => (float[n, n] y) { y = Transpose (x) }"))
    memory = graphs.normal(67, 64)
    expected = memory[1:65].T.copy()
    model.run({"x": memory[1:65]}, out={"y": memory[start : start + 64]})
    np.testing.assert_array_equal(memory[start : start + 64], expected)


@pytest.mark.parametrize(
    ("out", "cause"),
    [
        ({"y": read_only(X)}, "writable"),
        ({"y": np.asfortranarray(X)}, "C-contiguous"),
        ({"y": FORMS["strided"](X)}, "C-contiguous"),
        ({"y": unaligned(X)}, "aligned"),
        ({"y": X.astype(">f4")}, "byte order"),
        ({"y": X.tolist()}, "NumPy array"),
        (dict.fromkeys("yz", X.copy()), "overlaps"),
        ({"y": X.astype(np.float64)}, "float64"),
        ({"y": X[:3].copy()}, r"\[3, 6\]"),
        ({"w": X.copy()}, "'w'"),
    ],
)
def test_an_out_that_cannot_be_written_in_place_is_refused_and_left_alone(model, out, cause):
    before = pickle.dumps(out)
    with pytest.raises(ingot.Error, match=cause):
        model.run({"x": X}, out=out)
    assert pickle.dumps(out) == before
    np.testing.assert_array_equal(model.run({"x": X})["y"], -X)
