"""Compiles small models into libraries, and builds C programs that use them."""

from pathlib import Path

import numpy as np

import graphs
import ingot
from programs import output

PROGRAMS = Path(__file__).parents[1] / "export" / "programs"


def compile_model(model, library, **options):
    """Returns the library's path. The ONNX file is gone by then."""
    path = graphs.save(model, library.parent)
    ingot.compile(path, library, **options)
    path.unlink()
    return library


def build_program(name, folder, *arguments, compiler="cc"):
    """Builds one of export/programs, with no header or library of Ingot's but those in the folder."""
    program = folder / Path(name).stem
    output(compiler, "-Wall", "-Wextra", "-Werror", "-I", folder, PROGRAMS / name, "-o", program, *arguments)
    return program


def assert_identical(actual, expected):
    """For results and the values in them: the same types, shapes and bits."""
    assert type(actual) is type(expected)
    if isinstance(expected, dict):
        assert list(actual) == list(expected)
        actual, expected = list(actual.values()), list(expected.values())
    if isinstance(expected, list):
        for one, other in zip(actual, expected, strict=True):
            assert_identical(one, other)
    elif expected is not None:
        np.testing.assert_array_equal(actual, expected, strict=True)


def network():
    """Takes images [n, 3, h, w] through each kind of convolution, pooling, attention and a recurrence."""
    return graphs.parse(
        """(float[n, 3, h, w] x) => (y) {
            a = Conv <pads = [1, 1, 1, 1]> (x, first, bias)
            b = Relu (a)
            c = Conv <pads = [1, 1, 1, 1]> (b, square)
            d = Conv <pads = [1, 1, 1, 1], group = 32> (c, depthwise)
            e = Tanh (d)
            f = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (e)
            g = Reshape (f, flat)
            tokens = Transpose <perm = [0, 2, 1]> (g)
            scores = MatMul (tokens, g)
            shares = Softmax (scores)
            mixed = MatMul (shares, tokens)
            steps = Transpose <perm = [1, 0, 2]> (mixed)
            all, last = GRU <hidden_size = 24> (steps, inward, recurrent)
            y = MatMul (last, head)
        }""",
        first=graphs.normal(32, 3, 3, 3) / 5,
        bias=graphs.normal(32),
        square=graphs.normal(32, 32, 3, 3) / 17,
        depthwise=graphs.normal(32, 1, 3, 3) / 3,
        flat=np.array([0, 32, -1]),
        inward=graphs.normal(1, 72, 32) / 6,
        recurrent=graphs.normal(1, 72, 24) / 5,
        head=graphs.normal(24, 40),
    )
