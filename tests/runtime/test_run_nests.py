"""How fused kernels on large tensors are cut into turns and tasks."""

import numpy as np
import pytest

import graphs
import ingot
from graphs import normal


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("rows", [1, 1021, 4099])
def test_the_sides_of_a_concat_cover_every_row(rows, threads):
    model = graphs.parse(
        """(float[n, 300] x, float[n, 7] z) => (float[?, ?] y) {
            a, b = Split <axis=1, num_outputs=2> (x)  m = Neg (b)  y = Concat <axis=1> (m, z, a) }"""
    )
    x, z = normal(rows, 300), normal(rows, 7)
    result = ingot.load(model.SerializeToString(), threads=threads).run({"x": x, "z": z})["y"]
    np.testing.assert_array_equal(result, np.concatenate([-x[:, 150:], z, x[:, :150]], axis=1))


def test_prefetching_the_row_after_the_last_changes_nothing():
    model = graphs.parse("(float[n, 1003] x) => (float[?, ?] y) { y = Softmax (x) }")
    loaded, x = ingot.load(model.SerializeToString()), normal(1100, 1003)
    np.testing.assert_array_equal(loaded.run({"x": x})["y"][-5:], loaded.run({"x": x[-5:]})["y"])


@pytest.mark.parametrize("jit", [True, False])
def test_equal_sides_keep_their_own_sizes_and_faults(jit):
    model = graphs.parse(
        """(float[n, w] x, int64[m] i, int64[m] j) => (float[?, ?] y) {
            [left] a = Gather (x, i)  [right] b = Gather (x, j)  c = Neg (b)  y = Concat <axis=1> (a, c) }"""
    )
    loaded = ingot.load(model.SerializeToString(), jit=jit)
    x, i, j = normal(5, 19), np.array([4, 0, -1]), np.array([1, 2, 3])
    np.testing.assert_array_equal(loaded.run({"x": x, "i": i, "j": j})["y"], np.hstack([x[i], -x[j]]))
    with pytest.raises(ingot.Error, match=r"'right'.*index 5"):
        loaded.run({"x": x, "i": i, "j": j + 2})
