"""BitCast, Pack and Unpack."""

import ml_dtypes
import numpy as np
import pytest
from onnx.helper import np_dtype_to_tensor_dtype

import ingot
from one_node import Fed, check, fed, run, specification


def bit_cast(x, dtype):
    return run("BitCast", fed(x), to=np_dtype_to_tensor_dtype(np.dtype(dtype)), opset=26)


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
def test_every_half_but_nan_keeps_its_bits(half):
    bits = np.arange(2**16, dtype=np.uint16)
    with np.errstate(invalid="ignore"):
        bits = bits[~np.isnan(bits.view(half))]
    np.testing.assert_array_equal(bit_cast(bits.view(half), np.uint16), bits)
    np.testing.assert_array_equal(bit_cast(bits, half).view(np.uint16), bits)


def test_narrow_types():
    assert bit_cast(np.array([-8, -1, 7], ml_dtypes.int4), ml_dtypes.uint4).tolist() == [8, 15, 7]
    assert bit_cast(np.array([8, 15, 7], ml_dtypes.uint4), ml_dtypes.int4).tolist() == [-8, -1, 7]
    assert bit_cast(np.array([True, False]), np.uint8).tolist() == [1, 0]
    with pytest.raises(ingot.Error, match="bits of int32 cannot be read as int64"):
        bit_cast(np.zeros(2, np.int32), np.int64)


@pytest.mark.parametrize("word", [2, 12])
@pytest.mark.parametrize("form", [{"bits": 3}, {"radix": 3, "group_size": 5}, {"radix": 5, "group_size": 27}])
@pytest.mark.parametrize("count", [0, 1, 100])
def test_pack_and_unpack(word, form, count):
    codes = np.random.default_rng(0).integers(0, form.get("radix", 8), (count, 3), np.uint8)
    settings = form | {"axis": 0, "opset": 29}
    check("Pack", fed(codes), output_type=word, oracle=specification, **settings)
    words = run("Pack", fed(codes), output_type=word, **settings)
    np.testing.assert_array_equal(run("Unpack", fed(words), fed(count), **settings), codes)


def test_codes_that_do_not_fit():
    with pytest.raises(ingot.Error, match=r"'tested'.*code 4 is not below the radix"):
        run("Pack", fed([4], np.uint8), bits=2, opset=29)
    with pytest.raises(ingot.Error, match=r"'tested'.*take 25 words, but there are 2"):
        run("Unpack", Fed(2, dtype=np.uint8), fed(100), bits=2, opset=29)
