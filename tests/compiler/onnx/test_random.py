"""Random operators, by their statistics. Each bound is over six standard deviations wide."""

import numpy as np
import pytest

import graphs
import ingot
from one_node import Fed, fed, feeds_of, model_of, run

COUNT = 200_000


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_normal(dtype):
    y = run("RandomNormalLike", Fed(COUNT, dtype=dtype), mean=3.0, scale=2.0, seed=1.0)
    assert y.dtype == dtype
    z = (y.astype(np.float64) - 3) / 2
    assert abs(z.mean()) < 0.015
    assert abs(z.std() - 1) < 0.01
    assert abs((z**4).mean() - 3) < 0.15
    assert abs((z[1:] * z[:-1]).mean()) < 0.015


def test_uniform():
    y = run("RandomUniform", shape=[2, COUNT // 2], low=-1.0, high=3.0, seed=2.0)
    assert (y.dtype, y.shape) == (np.float32, (2, COUNT // 2))
    counts, _ = np.histogram(y, 8, (-1, 3))
    assert counts.sum() == COUNT
    np.testing.assert_allclose(counts / COUNT, 1 / 8, atol=0.005)


def test_a_seed_decides_the_numbers_at_any_thread_count():
    def draw(seed, threads):
        model = model_of("RandomNormal", shape=[COUNT], seed=seed)
        return graphs.load(model, jit=False, threads=threads).run({})["y0"]

    np.testing.assert_array_equal(draw(5.0, 1), draw(5.0, 4))
    assert abs(np.corrcoef(draw(5.0, 1), draw(6.0, 1))[0, 1]) < 0.015


def test_without_a_seed_runs_and_nodes_differ():
    nodes = [graphs.node("RandomUniformLike", ["x"], [name]) for name in "ab"]
    model = graphs.load(graphs.build(nodes, {}, ["a", "b"], {"x": np.zeros(16, np.float32)}))
    draws = [value.tobytes() for _ in range(2) for value in model.run({}).values()]
    assert len(set(draws)) == 4


def test_an_empty_result():
    assert run("RandomNormalLike", Fed(0, "n", dtype=np.int32), dtype=1).shape == (0, 3)


def test_bernoulli():
    y = run("Bernoulli", fed(np.tile([0, 0.3, 1], (COUNT, 1)), np.float32), dtype=9, seed=3.0)
    assert (y[:, 0].any(), y[:, 2].all()) == (False, True)
    assert abs(y[:, 1].mean() - 0.3) < 0.007


def test_multinomial():
    logs = np.array([[500, -np.inf, 500 + np.log(3), -np.inf], [-np.inf, 0, -np.inf, 0]], np.float32)
    y = run("Multinomial", fed(logs), sample_size=COUNT, seed=4.0)
    assert y.dtype == np.int32
    shares = np.array([np.bincount(row, minlength=4) for row in y]) / COUNT
    np.testing.assert_allclose(shares, [[0.25, 0, 0.75, 0], [0, 0.5, 0, 0.5]], rtol=0.025)
    with pytest.raises(ingot.Error, match=r"'tested'.*row 0 holds NaN"):
        run("Multinomial", fed([[0, np.nan]], np.float32))


@pytest.mark.parametrize("ratio", [0, 0.25])
def test_dropout_in_training(ratio):
    inputs = Fed(COUNT), fed(ratio, np.float32), np.array(True)
    feeds = feeds_of(inputs)
    y, kept = graphs.load(model_of("Dropout", *inputs, outputs=2, seed=7), jit=False).run(feeds).values()
    assert abs(kept.mean() - (1 - ratio)) <= 0.025 * ratio
    graphs.assert_close(y, np.where(kept, feeds["x0"] / np.float32(1 - ratio), np.float32(0)))
