"""BitCast, Pack, Unpack and DequantizePacked."""

import ml_dtypes
import numpy as np
import pytest
from onnx.helper import np_dtype_to_tensor_dtype
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS

import ingot
from one_node import Fed, check, fed, run, specification


def bit_cast(x, dtype):
    return run("BitCast", fed(x), to=np_dtype_to_tensor_dtype(np.dtype(dtype)), opset=26)


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
def test_every_half_keeps_its_bits(half):
    bits = np.arange(2**16, dtype=np.uint16)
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


@pytest.mark.parametrize("name", GGUF_FORMATS)
def test_gguf_formats_are_exact_or_refused(name):
    elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
    blocks = fed(np.random.default_rng(0).integers(0, 256, 200 * size), np.uint8)
    settings = {"format": name, "shape": [100, 2 * elements], "opset": 29}
    if name.startswith(("gguf:iq1", "gguf:iq2", "gguf:iq3")):
        with pytest.raises(ingot.UnsupportedError, match=name):
            run("DequantizePacked", blocks, **settings)
        return
    with np.errstate(invalid="ignore", over="ignore"):
        check("DequantizePacked", blocks, oracle=specification, tolerance=0, sizes=[{}], **settings)


def test_too_few_bytes_for_the_blocks():
    with pytest.raises(ingot.Error, match=r"'tested'.*take 18 bytes, but there are 7"):
        run("DequantizePacked", Fed("m", dtype=np.uint8), format="gguf:q4_0", shape=[32], opset=29)
