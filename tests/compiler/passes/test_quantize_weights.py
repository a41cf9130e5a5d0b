"""The precision "int8": which layers it takes, how close they stay, and what it refuses."""

import pickle

import numpy as np
import pytest

import graphs
import ingot
from graphs import normal
from quantized import kernels

DIRECT = "8-bit direct"
LAYERS = graphs.parse(
    """(float[n, 512] x) => (float[] y) {
        a = MatMul (x, first)  b = Add (a, bias)  c = Relu (b)
        d = Gemm <transB=1, alpha=0.5> (c, second)
        y = MatMul (d, narrow)
    }""",
    first=normal(512, 515) * np.exp(normal(515)),
    bias=normal(515),
    second=normal(513, 515),
    narrow=normal(513, 2),
)


@pytest.mark.parametrize("jit", [True, False])
def test_wide_layers_become_bytes_and_narrow_ones_stay(jit):
    feeds = {"x": normal(19, 512)}
    model = graphs.check(LAYERS, feeds, tolerance=0.04, precision="int8", jit=jit)
    assert kernels(model, feeds) == ["row", DIRECT, "row", DIRECT, "matmul"]


def test_a_row_does_not_depend_on_its_batch():
    model = graphs.load(LAYERS, precision="int8", outputs=["d"])
    x = normal(6, 512) * np.float32([[1], [1e6], [1e-6], [0], [1], [1]])
    x[4, 7] = np.nan
    together = model.run({"x": x})["d"]
    for row in range(len(x)):
        np.testing.assert_array_equal(together[row], model.run({"x": x[row : row + 1]})["d"][0])
    assert np.isnan(together).all(axis=1).tolist() == [False] * 4 + [True, False]


def test_a_convolution_has_a_scale_for_each_image():
    proto = graphs.parse(
        """(float[n, 3, 8, 8] x) => (float[] y) {
            a = Conv (x, stem)
            b = Conv <pads=[1,1,1,1], strides=[2,2]> (a, wide)
            y = BatchNormalization (b, gain, gain, gain, variance)
        }""",
        stem=normal(128, 3, 1, 1),
        wide=normal(256, 128, 3, 3),
        gain=normal(256),
        variance=np.abs(normal(256)) + 1,
    )
    x = normal(3, 3, 8, 8) * np.float32([1, 1e4, 1e-2]).reshape(3, 1, 1, 1)
    model = graphs.load(proto, precision="int8", jit=False)
    result, expected = model.run({"x": x})["y"], graphs.reference(proto, {"x": x})["y"]
    for image in range(3):
        graphs.assert_close(result[image], expected[image], 0.03)
        np.testing.assert_array_equal(result[image], model.run({"x": x[image : image + 1]})["y"][0])
    assert [name for name in kernels(model, {"x": x}) if name not in ("map", "row")] == ["gathered", DIRECT]


def test_weights_that_are_not_finite_stay_float():
    weights = normal(512, 512)
    weights[3, 5] = np.inf
    proto = graphs.parse("(float[n, 512] x) => (float[] y) { y = MatMul (x, w) }", w=weights)
    graphs.check(proto, {"x": normal(2, 512)}, precision="int8", jit=False)


def test_a_pickle_keeps_the_precision():
    model, feeds = graphs.load(LAYERS, precision="int8", jit=False), {"x": normal(2, 512)}
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).run(feeds)["y"], model.run(feeds)["y"])


def test_what_cannot_be_is_refused(monkeypatch):
    with pytest.raises(ValueError, match="'int4'"):
        graphs.load(LAYERS, precision="int4")
    with pytest.raises(ingot.Error, match="needs optimisation"):
        graphs.load(LAYERS, precision="int8", optimize=False)
    monkeypatch.setenv("INGOT_ISA", "portable")
    with pytest.raises(ingot.Error, match="needs AVX-512 BF16"):
        graphs.load(LAYERS, precision="bfloat16")


def test_explain_says_which_layers_stay(cli, tmp_path):
    text = cli("explain", graphs.save(LAYERS, tmp_path), "--precision", "int8").stdout
    assert text.count("8-bit GEMM on the") == 2
    assert text.count("in float32, as quantising its input would cost more than it saves") == 1


def test_the_profile_has_the_integer_ceiling():
    model = graphs.load(LAYERS, precision="int8", threads=1)
    with ingot.profile() as profile:
        model.run({"x": normal(64, 512)})
    rows = [row for row in profile.tables()["kernels"] if row["kind"] == "matmul"]
    ceilings = {row["algorithm"] == DIRECT: row["ceiling_gflops"] for row in rows}
    assert ceilings[True] != pytest.approx(ceilings[False], rel=1e-6)
