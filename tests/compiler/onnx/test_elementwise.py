"""Arithmetic, activations and casts."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto

from one_node import Fed, check, fed, run, specification

X = Fed("n", "m")
SPECIAL = fed([-np.inf, -2.5, -0.5, -0.0, 0.0, 0.5, 1.5, np.inf, np.nan], np.float32)


UNARY = """
    Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor Log Neg Reciprocal Round Sign Sin Sinh
    Sqrt Tan Tanh Celu Elu Gelu HardSigmoid HardSwish LeakyRelu Mish Relu Selu Shrink Sigmoid Softplus
    Softsign ThresholdedRelu
"""


@pytest.mark.parametrize("op", UNARY.split())
def test_unary(op):
    check(op, X, opset=20)


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("Celu", {"alpha": 2.0}),
        ("Elu", {"alpha": 0.3}),
        ("Gelu", {"approximate": "tanh"}),
        ("HardSigmoid", {"alpha": 0.7, "beta": 0.1}),
        ("LeakyRelu", {"alpha": 1.5}),
        ("Selu", {"alpha": 2.0, "gamma": 3.0}),
        ("Shrink", {"bias": 0.2, "lambd": 0.8}),
        ("ThresholdedRelu", {"alpha": -0.5}),
    ],
)
def test_activation_attributes(op, attributes):
    check(op, X, opset=20, **attributes)


@pytest.mark.parametrize("op", ["Swish", "SwiGLU", "GeGLU", "Log1p", "Expm1"])
def test_newest_operators(op):
    check(op, *[X] * (2 if "GLU" in op else 1), opset=29, oracle=specification)


@pytest.mark.parametrize(
    "op",
    ["Add", "Sub", "Mul", "Div", "Max", "Min", "Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"],
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64])
def test_binary_broadcasts(op, dtype):
    check(op, Fed("n", 1, "m", dtype=dtype), fed([[-3], [2]], dtype))


@pytest.mark.parametrize("op", ["Sum", "Mean", "Max", "Min"])
def test_variadic(op):
    check(op, X, X, X)


@pytest.mark.parametrize("op", ["And", "Or", "Xor"])
def test_logic_and_bits(op):
    check(op, Fed("n", "m", dtype=bool), Fed("m", dtype=bool))
    check(f"Bitwise{op}", Fed("n", "m", dtype=np.int16), Fed("m", dtype=np.int16))


@pytest.mark.parametrize("direction", ["LEFT", "RIGHT"])
def test_bit_shift(direction):
    check("BitShift", fed([1, 129, 255], np.uint8), fed([7, 1, 0], np.uint8), direction=direction)


def test_old_broadcasting_starts_at_an_axis():
    y = run("Add", fed(np.zeros((2, 3, 2), np.float32)), np.float32([1, 2, 3]), opset=6, broadcast=1, axis=1)
    assert y.tolist() == [[[1, 1], [2, 2], [3, 3]]] * 2


def test_old_prelu_has_a_slope_for_each_channel():
    y = run("PRelu", fed(-np.ones((1, 2, 2), np.float32)), np.float32([2, 3]), opset=6)
    assert y.tolist() == [[[-2, -2], [-3, -3]]]


@pytest.mark.parametrize(
    ("base", "exponent"), [("float32", "int64"), ("int32", "float32"), ("int32", "int64")]
)
def test_pow_of_mixed_types(base, exponent):
    check("Pow", fed([1, -2, 3], base), fed([4, 3, 2], exponent))


@pytest.mark.parametrize("dtype", [np.int32, np.float32])
@pytest.mark.parametrize(("fmod", "expected"), [(0, [1, 2, -2, -1, 0]), (1, [1, -1, 1, -1, 0])])
def test_mod_signs(dtype, fmod, expected):
    y = run("Mod", fed([7, -7, 7, -7, 6], dtype), fed([3, 3, -3, -3, -3], dtype), opset=28, fmod=fmod)
    assert y.tolist() == expected


def test_special_values():
    check("IsNaN", SPECIAL)
    check("IsInf", SPECIAL)
    check("IsInf", SPECIAL, detect_negative=0)
    for op in ["Relu", "Sign", "Round"]:
        check(op, SPECIAL, oracle=specification)


def test_clip():
    check("Clip", X, opset=6, min=-0.5, max=0.25)
    check("Clip", X, None, fed(0.25, np.float32))
    check("Clip", Fed("m", dtype=np.int8), np.int8(-2))
    assert run("Clip", fed([0, 3, 9], np.float32), np.float32(5), np.float32(2)).tolist() == [2, 2, 2]


def test_softplus_and_mish_keep_their_tails():
    x = np.float32([-60, -20, -5, 0, 30, 100])
    softplus = np.logaddexp(0, x.astype(np.float64))
    np.testing.assert_allclose(run("Softplus", fed(x)), softplus, rtol=1e-5)
    np.testing.assert_allclose(run("Mish", fed(x)), x * np.tanh(softplus), rtol=1e-5)


def test_where():
    check("Where", Fed("n", 1, dtype=bool), Fed("m"), np.float32(2))


@pytest.mark.parametrize("to", ["BOOL", "INT8", "INT64", "FLOAT16", "DOUBLE"])
def test_cast(to):
    check("Cast", fed([-100.7, -0.1, 0, 0.1, 1.5, 126.9], np.float32), to=getattr(TensorProto, to))


@pytest.mark.parametrize("to", ["FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ"])
@pytest.mark.parametrize("saturate", [0, 1])
def test_cast_to_float8(to, saturate):
    x = fed([-np.inf, -1e6, -500, 0.3, 250, 60000, 1e6, np.inf, np.nan], np.float32)
    check(
        "Cast", x, opset=24, oracle=specification, tolerance=0, to=getattr(TensorProto, to), saturate=saturate
    )


@pytest.mark.parametrize(
    ("mode", "expected"),
    [("up", [0.5, 1, 2, 2, 2]), ("down", [0.25, 1, 1, 1, 1]), ("nearest", [0.25, 1, 1, 2, 2])],
)
def test_cast_to_powers_of_two(mode, expected):
    x = fed([0.3, 1, 1.4, 1.5, 1.9, 0, np.inf], np.float32)
    y = run("Cast", x, opset=24, to=TensorProto.FLOAT8E8M0, round_mode=mode)
    assert y.astype(np.float64).tolist() == [*expected, 2.0**-127, 2.0**127]


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
@pytest.mark.parametrize("to", ["INT4", "UINT4", "INT2", "UINT2"])
def test_cast_to_tiny_integers(to):
    x = fed(np.arange(-10, 18, 0.5), np.float32)
    check("Cast", x, opset=25, oracle=specification, to=getattr(TensorProto, to))


def test_cast_like():
    assert run("CastLike", X, np.zeros(1, ml_dtypes.bfloat16)).dtype == ml_dtypes.bfloat16
