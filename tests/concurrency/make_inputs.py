"""Writes the models and images that the C programs of this folder read: make_inputs.py FOLDER."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

import graphs
from graphs import normal


def network():
    """Convolutions, pooling, attention, fused rows and a Loop, at any size of image."""
    return graphs.parse(
        """(float[n, 3, h, w] x) => (y) {
            a = Conv <pads = [1, 1, 1, 1]> (x, first, bias)
            b = Relu (a)
            c = Conv <pads = [1, 1, 1, 1]> (b, square)
            d = Conv <pads = [1, 1, 1, 1], group = 32> (c, depthwise)
            e = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (d)
            keys = Reshape (e, flat)
            tokens = Transpose <perm = [0, 2, 1]> (keys)
            scores = MatMul (tokens, keys)
            shares = Softmax (scores)
            mixed = MatMul (shares, tokens)
            looped = Loop (trips, , mixed) <body = step (int64 i, bool go, state) => (bool on, next) {
                on = Identity (go)
                product = MatMul (state, turn)
                next = Tanh (product)
            }>
            wide = MatMul (looped, head)
            y = LayerNormalization (wide, gain)
        }""",
        first=normal(32, 3, 3, 3) / 5,
        bias=normal(32),
        square=normal(32, 32, 3, 3) / 17,
        depthwise=normal(32, 1, 3, 3) / 9,
        flat=np.array([0, 32, -1]),
        trips=np.array(2),
        turn=normal(32, 32) / 6,
        head=normal(32, 384),
        gain=normal(384),
    )


def specialised():
    """Has a variant for each value of `axes`."""
    return graphs.parse(
        """(float[n, 64] x, int64[2] axes) => (y) {
            product = MatMul (x, w)
            bent = Erf (product)
            y = Unsqueeze (bent, axes)
        }""",
        w=normal(64, 96) / 8,
    )


def transient():
    """Shares no generated kernel with the others, so its code is mapped and unmapped with it."""
    return graphs.parse("(float[n, 64] x) => (y) { s = Sigmoid (x)  y = Mul (s, s) }")


def write(folder):
    for make in network, specialised, transient:
        graphs.save(make(), folder, f"{make.__name__}.onnx")
    picture = Image.fromarray(np.random.default_rng(0).integers(256, size=(40, 48, 3), dtype=np.uint8))
    for suffix in "jpg", "png", "webp":
        picture.save(folder / f"picture.{suffix}")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
