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
