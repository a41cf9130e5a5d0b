"""Operators that make, rearrange, cut, pad and gather tensors."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper

import graphs
import ingot
from one_node import Fed, check, fed, model_of, run, specification

X = Fed("n", "m", 4)
INT64 = np.iinfo(np.int64)
KNOWN_OR_FED = pytest.mark.parametrize("given", [np.int64, lambda x: fed(x, np.int64)], ids=["known", "fed"])


@KNOWN_OR_FED
@pytest.mark.parametrize("shape", [[-1], [0, -1], [0, 0, 2, 2], [2, -1, 2], [-1, 0, 1]])
def test_reshape(given, shape):
    check("Reshape", X, given(shape))


@pytest.mark.parametrize("rows", [0, 2])
def test_reshape_copies_for_another_tensors_size_of_0(rows):
    text = """(float[n, 6] x, float[m] other) => (y) {
        size = Shape (other)  shape = Concat <axis = 0> (size, rest)  y = Reshape (x, shape) }"""
    feeds = {"x": graphs.normal(4, 6), "other": graphs.normal(rows)}
    graphs.check(graphs.parse(text, rest=np.array([-1])), feeds, jit=False)


@pytest.mark.parametrize(
    "entries",
    [("n", "k", 3), ("n", "n", 3), ("m", "n", 3), ("m", "n", -1), (-1, "n"), ("k", "k", -1), ("n", "m", "k")],
)
def test_a_computed_zero_copies_wherever_that_fits(entries):
    text = f"""(float[n, m, 3] x, float[k] other) => (y) {{
        n = Shape <end = 1> (x)  m = Shape <start = 1, end = 2> (x)  k = Shape (other)
        shape = Concat <axis = 0> ({", ".join({3: "three", -1: "rest"}.get(e, e) for e in entries)})
        y = Reshape (x, shape) }}"""
    model = graphs.load(graphs.parse(text, three=np.array([3]), rest=np.array([-1])), jit=False)
    fitting = 0
    for n, m, k in itertools.product([0, 2, 3], repeat=3):
        x = graphs.normal(n, m, 3)
        literal = [{"n": n, "m": m, "k": k}.get(entry, entry) for entry in entries]
        for shape in ([size or x.shape[axis] for axis, size in enumerate(literal)], literal):
            try:
                expected = x.reshape(shape)
            except ValueError:
                continue
            graphs.assert_close(model.run({"x": x, "other": graphs.normal(k)})["y"], expected)
            fitting += 1
            break
    assert fitting


def test_a_computed_zero_copies_when_it_comes_from_data():
    text = """(float[n, 2, 3] x, bool[n] keep) => (y) {
        kept = Compress <axis = 0> (x, keep)  k = Shape <end = 1> (kept)
        shape = Concat <axis = 0> (k, k, three)  y = Reshape (kept, shape) }"""
    for keep in ([False, False, False], [True, False, True]):
        feeds = {"x": graphs.normal(3, 2, 3), "keep": np.array(keep)}
        graphs.check(graphs.parse(text, three=np.array([3])), feeds, jit=False)


@KNOWN_OR_FED
def test_reshape_allows_zero(given):
    check("Reshape", Fed(0, "m"), given([4, 0]), allowzero=1)


@pytest.mark.parametrize(
    ("shape", "phrase"), [([-1, -1], "more than once"), ([5, -1], "12"), ([-2, 6], "-2")]
)
def test_impossible_reshape_names_the_node(shape, phrase):
    with pytest.raises(ingot.Error, match=rf"'tested' \(Reshape\).*{phrase}"):
        run("Reshape", Fed(3, 4), np.int64(shape))


@pytest.mark.parametrize("axis", [0, 1, -1, 3])
def test_flatten(axis):
    check("Flatten", X, axis=axis)


@KNOWN_OR_FED
def test_squeeze_and_unsqueeze(given):
    check("Squeeze", Fed(1, "n", 1), given([-1]))
    check("Unsqueeze", X, given([-1, 1]))


def test_squeeze_without_axes_follows_the_sizes():
    check("Squeeze", Fed("n", 1, "m"))


def test_old_opsets_take_attributes():
    check("Squeeze", Fed(1, "n", 1), opset=11, axes=[0])
    check("Unsqueeze", X, opset=11, axes=[0, 4])
    check("Slice", X, opset=9, starts=[1, -3], ends=[1000, -1], axes=[1, 2])
    check("Split", X, opset=11, outputs=2, axis=-1, split=[1, 3])
    check("Pad", X, opset=10, pads=[0, 1, 2, 1, 0, 3], value=1.5)


def test_transpose():
    check("Transpose", X)
    check("Transpose", X, perm=[1, 2, 0])


@KNOWN_OR_FED
def test_expand_and_tile(given):
    check("Expand", Fed("m", 1), given([2, 1, 3]))
    check("Tile", Fed("n", 1, "m"), given([2, 3, 1]))


@pytest.mark.parametrize("mode", ["DCR", "CRD"])
def test_depth_and_space(mode):
    check("DepthToSpace", Fed("n", 8, "m", 3), blocksize=2, mode=mode)
    check("SpaceToDepth", Fed("n", 2, 6, 9), opset=28, oracle=specification, blocksize=3, mode=mode)


BOUNDS = [INT64.min, -9, -2, 0, 1, 4, INT64.max]


def sliced(x, start, end, step):
    """Unlike NumPy, ONNX clamps a backward slice's start to the first element."""
    return x[max(start, -len(x)) : end : step] if len(x) else x


@pytest.mark.parametrize("step", [1, 2, -1, -3, INT64.max, INT64.min])
def test_slice_bounds(step):
    bounds = fed([0], np.int64)
    general = graphs.load(model_of("Slice", Fed("m"), bounds, bounds, np.int64([0]), bounds), jit=False)
    for start, end in itertools.product(BOUNDS, BOUNDS):
        lists = {"x1": np.int64([start]), "x2": np.int64([end]), "x4": np.int64([step])}
        model = model_of("Slice", Fed("m"), lists["x1"], lists["x2"], None, lists["x4"])
        known = graphs.load(model, jit=False)
        for size in (0, 1, 6):
            x = graphs.normal(size)
            expected = sliced(x, start, end, step).tolist()
            assert known.run({"x0": x})["y0"].tolist() == expected, (start, end, size)
            assert general.run({"x0": x} | lists)["y0"].tolist() == expected, (start, end, size)


@KNOWN_OR_FED
def test_split_by_sizes(given):
    check("Split", X, given([1, 0, 3]), outputs=3, axis=2)


def test_split_evenly():
    check("Split", X, outputs=2, num_outputs=2, axis=1)
    check("Split", X, opset=13, outputs=2, axis=2)
    with pytest.raises(ingot.Error, match="add up to 3"):
        run("Split", X, opset=13, outputs=3, axis=2)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("jit", [False, True])
def test_concat_passes_over_a_part_that_turns_out_empty(axis, jit):
    parts = [Fed("a", "b"), Fed("c", "d"), Fed("e", "f")]
    model = graphs.load(model_of("Concat", *parts, axis=axis), jit=jit)
    full, empty = graphs.normal(2, 4), graphs.normal(0, 0)
    for given in itertools.product([full, empty], repeat=3):
        expected = np.concatenate([x for x in given if x.size] or [empty], axis)
        graphs.assert_close(model.run({f"x{i}": x for i, x in enumerate(given)})["y0"], expected)
    with pytest.raises(ingot.InputError, match=r"tested.*cannot join"):
        model.run({"x0": empty, "x1": full, "x2": graphs.normal(3, 5)})


def test_concat():
    check("Concat", X, Fed("n", "k", 4), Fed("n", 0, 4), axis=-2)


@KNOWN_OR_FED
@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_pad(given, mode):
    check("Pad", X, given([0, 2, 1, 0, 3, 0]), opset=19, mode=mode)
    check("Pad", X, given([3, 1]), np.float32(7), np.int64([-2]), opset=19, mode=mode)


@KNOWN_OR_FED
def test_negative_pads_crop(given):
    check("Pad", X, given([0, -2, 1, 0, 3, -1]))
    check("Pad", X, given([0, -2, 1, 0, 3, -1]), mode="edge")


def test_reflection_repeats():
    y = run("Pad", fed([1, 2, 3], np.int32), np.int64([5, 6]), mode="reflect")
    assert y.tolist() == np.pad([1, 2, 3], (5, 6), "reflect").tolist()


@KNOWN_OR_FED
def test_center_crop_pad(given):
    check("CenterCropPad", X, given([10, 1]), axes=[1, -1], oracle=specification)


def test_gathers():
    check("Gather", X, fed([[0, -1], [2, 6]]), axis=1)
    check("Gather", X, np.int64(-1), axis=1)
    check("GatherElements", X, fed([[[0, -1], [3, 2]]], np.int32), axis=2)
    check("GatherND", X, fed([[[0, -1]], [[0, 3]]]))
    check("GatherND", Fed(2, "m", 4), fed([[[5], [1]], [[-1], [0]]]), batch_dims=1)


@pytest.mark.parametrize(("op", "indices"), [("Gather", [5]), ("GatherElements", [-6]), ("GatherND", [[5]])])
def test_index_out_of_range_names_the_node(op, indices):
    with pytest.raises(ingot.Error, match="tested"):
        run(op, Fed(5), fed(indices))


def test_reverse_sequence():
    check("ReverseSequence", Fed("m", 3, 2), fed([7, 1, 4]))
    check("ReverseSequence", Fed(3, "m"), fed([2, 5, 7]), batch_axis=0, time_axis=1)


def test_shape_and_size():
    check("Shape", X)
    check("Shape", X, start=-2, end=99)
    check("Shape", X, start=2, end=1)
    check("Size", X)


@pytest.mark.parametrize(
    "value",
    [{"value_float": 1.5}, {"value_floats": [1.0, 2.0]}, {"value_int": 2**60 + 1}, {"value_ints": [3, 4]}],
)
def test_constant(value):
    check("Constant", **value)


@KNOWN_OR_FED
def test_constant_of_shape(given):
    check("ConstantOfShape", given([2, 3]))
    check("ConstantOfShape", given([2, 0]), value=numpy_helper.from_array(np.int32([7])))


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float32])
@pytest.mark.parametrize("numbers", [(3, 10, 3), (10, 4, -2), (5, 1, 1), (0.5, 9, 1.25)])
def test_range(dtype, numbers):
    check("Range", *map(dtype, numbers))
    check("Range", *(fed(dtype(number)) for number in numbers))


@pytest.mark.parametrize("k", [-1, 0, 2])
def test_diagonals(k):
    check("EyeLike", Fed("k", "m"), k=k, dtype=TensorProto.INT32)
    check("Trilu", X, fed(k))
    check("Trilu", X, np.int64(k), upper=0)


@pytest.mark.parametrize("axis", [0, -1])
def test_one_hot(axis):
    check("OneHot", Fed("n", "m", dtype=np.int64), fed(4), np.float32([2, 5]), axis=axis)


def test_dropout_passes_its_input_on():
    check("Identity", X)
    check("Dropout", X, np.float32(0.5), outputs=2)
