"""A huge, infinite or NaN pixel reaches only the results whose windows hold it, as in a plain convolution."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import graphs

# Inputs, outputs, height and width at which the cost model picks each variant on every instruction set.
LAYERS = {"F(4,3)": (40, 70, 29, 30), "F(2,3)": (70, 90, 6, 13)}
OUTLIERS = [-3.4e38, 1e15, 1e8, 1e5, -9999, 3e3, 300, np.inf, -np.inf, np.nan]


def convolve(x, w):
    """In float64, without BLAS, which may skip a product by 0."""
    padded = np.pad(x.astype(np.float64), [(0, 0), (0, 0), (1, 1), (1, 1)])
    with np.errstate(invalid="ignore"):
        return np.einsum(
            "ncyxij,ocij->noyx", sliding_window_view(padded, (3, 3), (2, 3)), w.astype(np.float64)
        )


@pytest.fixture
def load(cli, tmp_path):
    def load_as(text, variant, x, threads=1, **weights):
        path = graphs.save(graphs.parse(f"(float{list(x.shape)} x) => (y) {{ {text} }}", **weights), tmp_path)
        assert variant in cli("explain", path, "--no-jit").stdout
        return graphs.load(path, threads=threads, jit=False)

    return load_as


@pytest.fixture(params=["portable", "avx2", "avx512"], autouse=True)
def instruction_set(request, monkeypatch):
    monkeypatch.setenv("INGOT_ISA", request.param)


def test_one_pixel_at_each_place_of_a_tile(load):
    clean, w = graphs.normal(1, 64, 22, 21), graphs.normal(64, 64, 3, 3) / 24
    model = load("y = Conv <pads = [1, 1, 1, 1]> (x, w)", "F(4,3)", clean, w=w)
    before = model.run({"x": clean})["y"]
    places = [(row, column) for row in (0, 4, 5, 6, 7, 21) for column in (0, 8, 9, 10, 11, 20)]
    for outlier in [*OUTLIERS, *np.geomspace(50, 1e5, 20)]:
        for turn, (row, column) in enumerate(places):
            x = clean.copy()
            x[0, 63 if turn % 2 else slice(None), row, column] = outlier
            moved = np.abs(model.run({"x": x})["y"] - before)
            moved[..., max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2] = 0
            assert moved.max() < 0.002, (outlier, row, column)


@pytest.mark.parametrize(
    ("sizes", "kernel", "stride", "dilation"),
    [
        ([300], [7], 1, 3),
        ([600], [11], 2, 1),
        ([30, 29], [5, 5], 1, 1),
        ([32, 32], [2, 2], 1, 2),
        ([40, 9], [7, 1], 1, 1),
    ],
)
def test_windows_that_are_cut_into_parts(sizes, kernel, stride, dilation, load):
    """A part may be wider than the taps that it has."""
    axes = len(sizes)
    clean, w = (
        graphs.normal(1, *sizes, 64),
        graphs.normal(64, 64, *kernel) / np.float32(64 * np.prod(kernel)) ** 0.5,
    )
    text = f"""t = Transpose <perm={[0, axes + 1, *range(1, axes + 1)]}> (x)
        c = Conv <strides={[stride] * axes}, dilations={[dilation] * axes}> (t, w)
        y = Transpose <perm={[0, *range(2, axes + 2), 1]}> (c)"""
    model = load(text, "winograd", clean, w=w)
    before = model.run({"x": clean})["y"]
    proto = graphs.parse(f"(float{list(clean.shape)} x) => (y) {{ {text} }}", w=w)
    for place, outlier in enumerate([1e15, 1e6, -9999, np.inf, np.nan] * 2):
        x = clean.copy()
        x[(0, *[min(3 + place, size - 1) for size in sizes], 5)] = outlier
        y, expected = model.run({"x": x})["y"], graphs.reference(proto, {"x": x})["y"]
        is_reached = ~np.isclose(expected, before, atol=1e-3).all(axis=-1)
        assert np.abs(y - before)[~is_reached].max() < 0.002, outlier
        np.testing.assert_allclose(
            y[is_reached], expected[is_reached], atol=1e-5 * np.nan_to_num(abs(outlier), posinf=0)
        )


@pytest.mark.parametrize("variant", LAYERS)
def test_the_windows_that_hold_one(variant, load):
    """Through a whole epilogue, with pruned filters, and with the same bits on more threads."""
    inputs, outputs, height, width = LAYERS[variant]
    x, w = graphs.normal(1, inputs, height, width), graphs.normal(outputs, inputs, 3, 3) / 64
    w[graphs.normal(*w.shape, seed=1) > 0.5] = 0
    bias, residual = graphs.normal(outputs), graphs.normal(1, outputs, height, width)
    x[0, 3, 1, 1], x[0, -1, 1, -1], x[0, 7, -1, 0] = np.inf, -3.4e38, np.nan
    x[0, 1, 10:20, 10:23] = -3.4e38
    text = "c = Conv <pads = [1, 1, 1, 1]> (x, w, bias)  s = Add (c, residual)  y = Relu (s)"
    weights = {"w": w, "bias": bias, "residual": residual}
    y, shared = (load(text, variant, x, n, **weights).run({"x": x})["y"] for n in (1, 3))
    np.testing.assert_array_equal(y, shared)
    expected = np.maximum(convolve(x, w) + bias[:, None, None] + residual, 0)
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(y[~finite], expected[~finite])
    assert (
        np.abs(y[finite] - expected[finite]) <= 1e-5 * (1 + convolve(np.abs(x), np.sign(w) ** 2 / 64)[finite])
    ).all()
