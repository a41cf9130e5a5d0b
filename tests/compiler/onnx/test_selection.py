"""Operators that pick elements by their values."""

import numpy as np
import pytest

import graphs
import ingot
from one_node import SIZES, Fed, check, fed, feeds_of, model_of, run, specification

LARGE = {"n": 4, "m": 3000, "k": 3}
EMPTY = {"n": 0, "m": 9, "k": 2}


@pytest.mark.parametrize(
    "dtype", [np.float32, np.float64, np.float16, np.int32, np.int64, np.uint8, np.uint64]
)
@pytest.mark.parametrize("largest", [0, 1])
def test_top_k_types_and_ties(dtype, largest):
    inputs = Fed("n", "m", "k", dtype=dtype), fed([5])
    check(
        "TopK",
        *inputs,
        outputs=2,
        axis=1,
        largest=largest,
        oracle=best_k(largest),
        sizes=[*SIZES, LARGE, EMPTY],
    )


def best_k(largest):
    def oracle(model, feeds):
        x = feeds["x0"]
        order = np.argsort(x.astype(np.float64) * (-1 if largest else 1), axis=1, kind="stable")
        order = order[:, : feeds["x1"][0]]
        return {"y0": np.take_along_axis(x, order, 1), "y1": order}

    return oracle


@pytest.mark.parametrize("k", [0, 1, 100, 2999, 3000])
def test_top_k_counts(k):
    check("TopK", Fed("n", "m"), np.array([k]), outputs=2, sizes=[LARGE])
    check("TopK", fed(np.arange(3000), np.float32), np.array([k]), outputs=2)


@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize(
    ("shape", "k"), [((2, 700, 75), 5), ((1, 16, 129), 16), ((37, 9), 1), ((300, 64), 2)]
)
def test_the_few_best_of_many_rows_are_found_together(shape, k, largest):
    x = np.round(graphs.normal(*shape) * 8)  # with ties, and both zeros
    x.flat[::97], x.flat[::89] = np.inf, -np.inf
    x.flat[::101] = np.copysign(np.nan, x.flat[::101])
    model = model_of("TopK", fed(x), np.array([k]), outputs=2, axis=1, largest=largest)
    values, positions = graphs.load(model).run({"x0": x}).values()
    ranks = np.nan_to_num(x.astype(np.float64), nan=2e9, posinf=1e9, neginf=-1e9)
    np.testing.assert_array_equal(
        positions, np.argsort(-ranks if largest else ranks, 1, kind="stable")[:, :k]
    )
    assert values.tobytes() == np.take_along_axis(x, positions, 1).tobytes()


def test_top_k_with_an_attribute():
    check("TopK", Fed("n", "m"), outputs=2, k=4, opset=9)


def test_top_k_ranks_nan_above_infinity():
    x = graphs.normal(500)
    x[[300, 400, 450]] = np.inf, np.nan, -np.inf
    np.testing.assert_array_equal(run("TopK", fed(x), fed([2])), [np.nan, np.inf])
    assert run("TopK", fed(x), fed([1]), largest=0) == -np.inf


@pytest.mark.parametrize("k", [-1, 8])
def test_top_k_refuses_a_count_that_the_axis_cannot_give(k):
    with pytest.raises(ingot.Error, match=f"'tested'.*{k}"):
        run("TopK", Fed("m"), fed([k]))


@pytest.mark.parametrize("dtype", [np.bool_, np.int32, np.float32])
@pytest.mark.parametrize("shape", [("m",), ("n", "m", "k")])
def test_non_zero(dtype, shape):
    check("NonZero", Fed(*shape, dtype=dtype), sizes=[*SIZES, LARGE, EMPTY])


def test_non_zero_of_nan_zeros_and_a_scalar():
    assert run("NonZero", fed([0, np.nan, -0.0, 0.25], np.float32)).tolist() == [[1, 3]]
    assert run("NonZero", fed(np.zeros((2, 3)))).shape == (2, 0)
    assert run("NonZero", fed(1.0)).shape == (0, 1)


def test_non_zero_of_a_constant_has_a_fixed_shape():
    model = graphs.load(model_of("NonZero", np.array([1, 0, 1, 1])), jit=False)
    assert tuple(model.outputs[0].shape) == (1, 3)
    assert model.run({})["y0"].tolist() == [[0, 2, 3]]


def test_compress():
    check("Compress", Fed("n", "m", "k"), Fed("m", dtype=np.bool_), axis=-2, sizes=[*SIZES, EMPTY])
    check("Compress", Fed("n", "m"), Fed("k", dtype=np.bool_))
    with pytest.raises(ingot.Error, match=r"'tested'.*index 2"):
        run("Compress", Fed(2), fed([True, False, True]))


@pytest.mark.parametrize("is_sorted", [0, 1])
@pytest.mark.parametrize("dtype", [np.float32, np.int64, np.int8])
def test_unique(is_sorted, dtype):
    check("Unique", Fed("n", "m", dtype=dtype), outputs=4, sorted=is_sorted, sizes=[*SIZES, LARGE])
    few = (graphs.normal(2, 300, 2) > 0).astype(dtype)
    check("Unique", fed(few), outputs=4, sorted=is_sorted, axis=1, oracle=specification)


def test_unique_of_nothing_and_of_special_numbers():
    assert run("Unique", Fed(0)).shape == (0,)
    np.testing.assert_array_equal(run("Unique", fed([np.nan, 0.0, -1, -0.0, np.nan])), [-1, 0, np.nan])


def boxes_of(count, centred):
    generator = np.random.default_rng(count)
    corners, sizes = generator.uniform(0, 100, (2, count, 2)), generator.uniform(-3, 30, (2, count, 2))
    return np.concatenate([corners, np.abs(sizes) if centred else corners + sizes], -1).astype(np.float32)


@pytest.mark.parametrize("centred", [0, 1])
@pytest.mark.parametrize("most", [0, 7, 2**63 - 1])
@pytest.mark.parametrize("count", [0, 5, 1500])
def test_non_max_suppression(centred, most, count):
    settings = fed([most]), fed([0.3], np.float32), fed([-0.5], np.float32)
    check(
        "NonMaxSuppression",
        fed(boxes_of(count, centred)),
        Fed(2, "n", count),
        *settings,
        center_point_box=centred,
    )


def test_non_max_suppression_defaults_and_threads():
    inputs = fed(boxes_of(2000, False)), Fed(2, 12, 2000), np.array([50])
    graphs.check(model_of("NonMaxSuppression", *inputs), feeds_of(inputs), threads=4)
    assert run("NonMaxSuppression", *inputs[:2]).shape == (0, 3)


@pytest.mark.parametrize("order", [np.sort, np.round, np.asarray])
def test_non_max_suppression_that_must_look_far_down_the_ranking(order):
    scores = order(graphs.normal(2, 3, 4000))
    check("NonMaxSuppression", fed(boxes_of(4000, False)), fed(scores), fed([120]), fed([0.01], np.float32))


def test_non_max_suppression_refuses_bad_operands():
    with pytest.raises(ingot.Error, match=r"'tested'.*between 0 and 1"):
        run("NonMaxSuppression", Fed(1, 3, 4), Fed(1, 1, 3), fed([1]), fed([1.5], np.float32))
    with pytest.raises(ingot.Error, match="'tested'"):
        run("NonMaxSuppression", Fed(1, "m", 4), Fed(1, 1, "k"), fed([1]))


def test_max_roi_pool():
    regions = np.array(
        [[0, 0, 0, 9, 11], [1, 3, 2, 40, 7], [1, -6, -6, 2, 3], [0, 50, 50, 60, 60]], np.float32
    )
    check("MaxRoiPool", Fed(2, "n", "m", "k"), fed(regions), pooled_shape=[2, 3], spatial_scale=0.5)
    with pytest.raises(ingot.Error, match=r"'tested'.*image 1 is out of range"):
        run("MaxRoiPool", Fed(1, 1, 4, 4), fed(regions), pooled_shape=[2, 2])
