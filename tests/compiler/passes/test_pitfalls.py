"""Small graphs of the kinds that other ONNX compilers have got wrong, with results worked out by hand."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import graphs
import ingot

INT64_MIN = np.iinfo(np.int64).min
NAN = np.nan


def floats(*values):
    return np.array(values, np.float32)


def ones(*shape):
    return np.ones(shape, np.float32)


def ints(*values):
    return np.array(values, np.int64)


@pytest.fixture(params=["optimised", "evaluator", "plain"])
def options(request):
    return {"optimised": {}, "evaluator": {"jit": False}, "plain": {"optimize": False}}[request.param]


@pytest.fixture
def run(options):
    def run_graph(text, feeds, opset=graphs.OPSET, **weights):
        results = list(graphs.load(graphs.parse(text, opset, **weights), **options).run(feeds).values())
        return results[0] if len(results) == 1 else results

    return run_graph


def test_zero_padding_is_not_a_max_pools_padding(run):
    text = (
        "(float[1,1,4,4] x) => (y) { p = Pad (x, pads) y = MaxPool <kernel_shape=[3,3], strides=[3,3]> (p) }"
    )
    y = run(text, {"x": -ones(1, 1, 4, 4)}, pads=ints(0, 0, 1, 1, 0, 0, 1, 1))
    assert_array_equal(y, np.zeros((1, 1, 2, 2), np.float32), strict=True)


def test_negative_padding_crops_before_a_conv(run):
    text = "(float[1,1,5,5] x) => (y) { p = Pad (x, pads) y = Conv (p, w) }"
    y = run(text, {"x": ones(1, 1, 5, 5)}, pads=ints(0, 0, -1, -1, 0, 0, -1, -1), w=ones(1, 1, 3, 3))
    assert y.tolist() == [[[[9]]]]


def test_shared_weights_take_each_their_own_scale(run):
    text = """(float[1,1,1,1] x) => (y, z) {
        a = Conv (x, w)  y = BatchNormalization <epsilon=0.0> (a, two, zero, zero, one)
        b = Conv (x, w)  z = BatchNormalization <epsilon=0.0> (b, three, zero, zero, one) }"""
    weights = {
        "w": ones(1, 1, 1, 1),
        "zero": floats(0),
        "one": floats(1),
        "two": floats(2),
        "three": floats(3),
    }
    assert [y.item() for y in run(text, {"x": ones(1, 1, 1, 1)}, **weights)] == [2, 3]
    # With different inputs the two convolutions stay two, and share only their weights.
    text = text.replace("b = Conv (x, w)", "n = Neg (x) b = Conv (n, w)")
    assert [y.item() for y in run(text, {"x": ones(1, 1, 1, 1)}, **weights)] == [2, -3]


def test_a_transpose_that_moves_nothing(run):
    text = "(float[2,2] x) => (y) { t = Transpose <perm=[0,1]> (x) y = MatMul (t, w) }"
    y = run(text, {"x": floats([1, 2], [3, 4])}, w=np.eye(2, dtype=np.float32))
    assert y.tolist() == [[1, 2], [3, 4]]


def test_a_scale_of_higher_rank_raises_the_rank(run):
    text = "(float[2,3] x) => (y) { p = MatMul (x, w) y = Mul (p, s) }"
    assert_array_equal(
        run(text, {"x": ones(2, 3)}, w=ones(3, 4), s=2 * ones(1, 1, 1)), 6 * ones(1, 2, 4), strict=True
    )


def test_a_second_reader_sees_the_value_before_the_relu(run):
    c, y = run(
        "(float[1,1,1,2] x) => (c, y) { c = Conv (x, w) y = Relu (c) }",
        {"x": floats([[[-1, 2]]])},
        w=ones(1, 1, 1, 1),
    )
    assert (c.ravel().tolist(), y.ravel().tolist()) == ([-1, 2], [0, 2])


def test_cast_chains_keep_their_roundings(run):
    y = run("(float[2] x) => (y) { i = Cast <to=6> (x) y = Cast <to=9> (i) }", {"x": floats(-0.1, 0.1)})
    assert y.tolist() == [False, False]
    y = run("(float[1] x) => (y) { h = Cast <to=10> (x) y = Cast <to=1> (h) }", {"x": floats(123456.7)})
    assert y.tolist() == [np.inf]


@pytest.mark.parametrize("before", ["p = Identity (x)", "p = MatMul (x, w)"])
def test_clamps_that_cross(run, before):
    feeds, weights = {"x": floats([3])}, {"w": ones(1, 1), "two": np.float32(2), "five": np.float32(5)}
    assert (
        run(
            f"(float[1,1] x) => (y) {{ {before} m = Max (p, five) y = Min (m, two) }}", feeds, **weights
        ).item()
        == 2
    )
    assert (
        run(
            f"(float[1,1] x) => (y) {{ {before} m = Min (p, two) y = Max (m, five) }}", feeds, **weights
        ).item()
        == 5
    )


def test_a_default_can_be_fed(options):
    text = "(float[1] x, float[1] w) => (y) { d = Mul (two, w) y = Add (x, d) }"
    model = graphs.load(graphs.parse(text, w=floats(1), two=floats(2)), **options)
    feeds = [{"x": floats(0)}, {"x": floats(0), "w": floats(5)}, {"x": floats(0)}]
    assert [model.run(each)["y"].item() for each in feeds] == [2, 10, 2]


def test_outputs_with_no_kernel_have_their_own_memory(options):
    model = graphs.load(graphs.parse("(float[2] x) => (x, c) { }", c=floats(7, 8)), **options)
    x = floats(1, 2)
    for _ in range(2):
        result = model.run({"x": x})
        assert (result["x"].tolist(), result["c"].tolist()) == ([1, 2], [7, 8])
        result["x"][:] = result["c"][:] = 0
    assert x.tolist() == [1, 2]


def test_ceil_mode_does_not_count_what_is_past_the_padding(run):
    text = """
        (float[1,1,5] x) => (y) {
        y = AveragePool <kernel_shape=[2], strides=[2], ceil_mode=1, count_include_pad=1> (x) }"""
    assert run(text, {"x": floats([[1, 2, 3, 4, 5]])}).ravel().tolist() == [1.5, 3.5, 5]


@pytest.mark.parametrize(("operands", "given"), [("x, , , s", ints(8)), ("x, , s", floats(2))])
def test_resize_clamps_at_the_borders(run, operands, given):
    text = f"""
        (float[4] x) => (y) {{
        y = Resize <mode="nearest", coordinate_transformation_mode="half_pixel",
                    nearest_mode="floor"> ({operands}) }}"""
    assert run(text, {"x": floats(0, 1, 2, 3)}, s=given).tolist() == [0, 0, 0, 1, 1, 2, 2, 3]


@pytest.mark.parametrize("size", ["4", "n"])
def test_a_slice_runs_backwards_to_the_start(run, size):
    text = f"(float[{size}] x) => (y) {{ y = Slice (x, last, end, axis, last) }}"
    assert run(
        text, {"x": floats(1, 2, 3, 4)}, last=ints(-1), end=ints(INT64_MIN), axis=ints(0)
    ).tolist() == [4, 3, 2, 1]


def test_integer_division_truncates_and_is_exact(run):
    text = "(int64[n] x, int64[n] d) => (y, c) { y = Div (x, d) c = Div (big, one) }"
    y, c = run(
        text, {"x": ints(8, -8, 7, -7), "d": ints(-3, 3, -2, 2)}, big=ints(9007199254740993), one=ints(1)
    )
    assert (y.tolist(), c.tolist()) == ([-2, -2, -3, -3], [9007199254740993])


@pytest.mark.parametrize(
    ("op", "expected"), [("Div", [-1, INT64_MIN]), ("Mod", [0, 0]), ("Mod <fmod=1>", [0, 0])]
)
def test_integer_division_cannot_trap(run, op, expected):
    x, d = ints(1, INT64_MIN), ints(-1, -1)
    y, folded = run(
        f"(int64[2] x, int64[2] d) => (y, c) {{ y = {op} (x, d) c = {op} (cx, cd) }}",
        {"x": x, "d": d},
        cx=x,
        cd=d,
    )
    assert y.tolist() == folded.tolist() == expected


@pytest.mark.parametrize("k", ["0", "k"])
def test_empty_tensors_sum_to_zero(run, k):
    y = run(
        f"(float[4,{k}] a, float[{k},4] b) => (y) {{ y = MatMul (a, b) }}", {"a": ones(4, 0), "b": ones(0, 4)}
    )
    assert_array_equal(y, 0 * ones(4, 4), strict=True)
    assert run(f"(float[{k}] x) => (y) {{ y = ReduceSum (x) }}", {"x": ones(0)}).tolist() == [0]


@pytest.mark.parametrize("before", ["p = Identity (x)", "p = MatMul (x, w)"])
@pytest.mark.parametrize(
    "op",
    ["Relu (p)", "Clip (p, zero, one)", "Max (p, zero)", "Max (zero, p)", "Min (one, p)", "Max (one, nan)"],
)
def test_nan_passes_through_clamps(run, before, op):
    weights = {"w": ones(1, 1), "zero": np.float32(0), "one": np.float32(1), "nan": np.float32(NAN)}
    assert np.isnan(
        run(f"(float[1,1] x) => (y) {{ {before} y = {op} }}", {"x": floats([NAN])}, **weights)
    ).all()


@pytest.mark.parametrize("axis", [0, 1])
def test_nan_wins_a_maximum_wherever_it_stands(run, axis):
    x = np.where(np.eye(41), NAN, 1).astype(np.float32)
    assert np.isnan(
        run("(float[41,41] x) => (y) { y = ReduceMax (x, axes) }", {"x": x}, axes=ints(axis))
    ).all()


def test_layer_norm_does_not_cancel(run):
    y = run(
        "(float[4] x) => (y) { y = LayerNormalization (x, s) }",
        {"x": floats(40000, 40001, 40002, 40003)},
        s=ones(4),
    )
    assert_allclose(y, [-1.3416, -0.4472, 0.4472, 1.3416], atol=1e-4)


def test_exponentials_do_not_overflow(run):
    assert run("(float[3] x) => (y) { y = ReduceLogSumExp (x) }", {"x": floats(200, -10, 1)}).tolist() == [
        200
    ]
    assert run("(float[1] x) => (y) { y = Softplus (x) }", {"x": floats(100)}).tolist() == [100]


def test_old_softmax_spans_the_trailing_axes(run):
    assert_allclose(
        run("(float[2,3,4] x) => (y) { y = Softmax (x) }", {"x": 0 * ones(2, 3, 4)}, opset=11),
        1 / 12,
        rtol=1e-6,
    )


def test_indices_wrap_and_are_checked(options):
    proto = graphs.parse(
        "(float[5] x, int64[n] i) => (y) { [lookup] g = Gather (x, i) n = Neg (g) y = Abs (n) }"
    )
    model, x = graphs.load(proto, **options), floats(1, 2, 3, 4, 5)
    for bad in (5, -6, INT64_MIN):
        with pytest.raises(ingot.Error, match=rf"'lookup' \(Gather\): index {bad} is out of range .* size 5"):
            model.run({"x": x, "i": ints(0, bad)})
    assert model.run({"x": x, "i": ints(-1, -3, 0)})["y"].tolist() == [5, 3, 1]


def test_symbols_broadcast(options):
    model = graphs.load(
        graphs.parse("(float[1,12,6,6] x, float[a,b,6,6] z) => (y) { y = Add (x, z) }"), **options
    )
    x = graphs.normal(1, 12, 6, 6)
    for z in (graphs.normal(1, 1, 6, 6), graphs.normal(3, 12, 6, 6), graphs.normal(2, 1, 6, 6)):
        assert_array_equal(model.run({"x": x, "z": z})["y"], x + z, strict=True)


def with_external_weight(folder, location):
    model = graphs.parse("(float[2] x) => (y) { y = Add (x, w) }", w=floats(1, 2))
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], location)
    model.graph.initializer[0].ClearField("raw_data")
    folder.mkdir(exist_ok=True)
    return graphs.save(model, folder)


@pytest.mark.parametrize("location", ["../weights", "sub/../../weights", "{folder}/weights"])
def test_external_data_stays_in_the_models_folder(tmp_path, options, location):
    (tmp_path / "weights").write_bytes(floats(1, 2).tobytes())
    with pytest.raises(ingot.Error, match="folder"):
        graphs.load(with_external_weight(tmp_path / "model", location.format(folder=tmp_path)), **options)


def test_external_data_in_a_cache_of_links(tmp_path, options):
    blob = with_external_weight(tmp_path / "blobs", "model.data").rename(tmp_path / "blobs" / "1f")
    (tmp_path / "blobs" / "2e").write_bytes(floats(1, 2).tobytes())
    snapshot = tmp_path / "snapshot"
    snapshot.mkdir()
    (snapshot / "model.onnx").symlink_to(f"../blobs/{blob.name}")
    (snapshot / "model.data").symlink_to("../blobs/2e")
    assert graphs.load(snapshot / "model.onnx", **options).run({"x": floats(10, 10)})["y"].tolist() == [
        11,
        12,
    ]
