"""Fourier transforms, windows and mel filters."""

import numpy as np
import pytest

import graphs
import ingot
from one_node import Fed, check, fed, model_of, run, specification

LENGTHS = [*range(1, 41), 77, 169, 400, 512, 1009, 2 * 1013, 100003]


def as_pairs(numbers):
    return np.stack([numbers.real, numbers.imag], -1)


@pytest.mark.parametrize("inverse", [0, 1])
def test_every_kind_of_length(inverse):
    model = graphs.load(
        model_of("DFT", Fed(2, "m", 2, dtype=np.float64), inverse=inverse, opset=20), jit=False
    )
    for length in LENGTHS:
        x = graphs.normal(2, length, 2, dtype=np.float64)
        expected = (np.fft.ifft if inverse else np.fft.fft)(x[..., 0] + 1j * x[..., 1])
        graphs.assert_close(model.run({"x0": x})["y0"], as_pairs(expected), 1e-13, f"length {length}")


@pytest.mark.parametrize("length", [1, 6, 9, 17, 32])
@pytest.mark.parametrize("given", [np.array, fed])
def test_real_signals_are_cut_or_padded(length, given):
    x = graphs.normal(9, 3, 2)
    forward = run("DFT", fed(x[..., :1]), given(length), np.array(0), onesided=1, opset=20)
    graphs.assert_close(forward, as_pairs(np.fft.rfft(x[..., 0], length, 0)).astype(np.float32))
    back = run("DFT", fed(x), given(length), axis=0, onesided=1, inverse=1, opset=17)
    expected = np.fft.irfft(x[..., 0] + 1j * x[..., 1], length, 0)
    graphs.assert_close(back, expected[..., None].astype(np.float32))


def test_an_empty_batch():
    assert run("DFT", Fed(0, 8, 1), opset=20).shape == (0, 8, 2)


@pytest.mark.parametrize("onesided", [0, 1])
def test_stft(onesided):
    sizes = [{"n": 2, "m": 1000}, {"n": 1, "m": 100}]
    signal = Fed("n", "m", 1)
    check(
        "STFT", signal, np.array(40), graphs.normal(100), onesided=onesided, sizes=sizes, oracle=specification
    )
    check("STFT", signal, fed(7), None, fed(16), onesided=onesided, sizes=sizes)


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        ("DFT", [Fed(1, 4, 3)], "last axis has the size 3"),
        ("DFT", [Fed(1, 4, 1), fed(0)], "cannot have the length 0"),
        ("DFT", [Fed(1, 4, 1), np.array(2**60)], "cannot have the length"),
        ("STFT", [Fed(1, 9, 1), fed(0), Fed(4)], "step between frames cannot be 0"),
        ("STFT", [Fed(1, "m", 1), np.array(2), Fed(8)], "frame of 8 does not fit in a signal of 7"),
    ],
)
def test_refusals(op, inputs, message):
    with pytest.raises(ingot.Error, match=f"'tested'.*{message}"):
        run(op, *inputs)


@pytest.mark.parametrize("op", ["HannWindow", "HammingWindow", "BlackmanWindow"])
@pytest.mark.parametrize("periodic", [0, 1])
def test_windows(op, periodic):
    check(op, np.array(400), periodic=periodic)
    check(op, fed(13, np.int32), periodic=periodic, output_datatype=11, oracle=specification)


@pytest.mark.parametrize("given", [np.array, fed])
def test_mel_weight_matrix(given):
    edges = given(20, np.float32), given(7600, np.float32)
    check("MelWeightMatrix", given(80), given(400), given(16000), *edges)
