"""Layers whose weights take less than float32, in each way that models store them."""

import ml_dtypes
import numpy as np
import onnx

import graphs
from graphs import normal

DEPTH, COLUMNS, BLOCK, CHANNELS = 160, 72, 32, 24


def codes(*shape, dtype=np.uint8, seed=0):
    limits = ml_dtypes.iinfo(dtype)
    return np.random.default_rng(seed).integers(limits.min, limits.max + 1, shape).astype(dtype)


def scales(*shape, seed=0):
    return np.float32(0.01 + 0.01 * np.random.default_rng(seed).random(shape))


_BLOCKS = DEPTH // BLOCK
_SIZES = f"K = {DEPTH}, N = {COLUMNS}, block_size = {BLOCK}"
_WINDOW = "<pads = [1, 0, 1, 2], strides = [1, 2]>"
_BYTES = {"step": np.float32(1 / 32), "middle": np.uint8(120)}

# Each gives `y` from the rows `x`, the `image` or the `ids`.
LAYERS = {
    "float16": (
        "h = Cast <to = 10> (x)  p = MatMul (h, w)  y = Cast <to = 1> (p)",
        {"w": np.float16(normal(DEPTH, COLUMNS))},
    ),
    "merged bfloat16": (
        """a = Cast <to = 1> (u)  b = Cast <to = 1> (w)  p = MatMul (x, a)  q = MatMul (x, b)
        s = Transpose (p)  t = Transpose (q)  y = Sub (s, t)""",
        {name: normal(DEPTH, 64, seed=ord(name)).astype(ml_dtypes.bfloat16) for name in "uw"},
    ),
    "shared table": (
        "t = Cast <to = 1> (w)  e = Gather (t, ids)  y = Gemm <transB = 1> (e, t)",
        {"w": np.float16(normal(COLUMNS, DEPTH, seed=3))},
    ),
    "float16 filters": (
        f"f = Cast <to = 1> (w)  y = Conv {_WINDOW} (image, f)",
        {"w": np.float16(normal(40, CHANNELS, 3, 2))},
    ),
    "grouped 8-bit filters": (
        "f = DequantizeLinear <axis = 0> (w, s)  y = Conv <group = 12> (image, f)",
        {"w": codes(120, 2, 4, 5, dtype=np.int8), "s": scales(120)},
    ),
    "MatMulNBits": (
        f"p = com.microsoft.MatMulNBits <{_SIZES}, bits = 4> (x, w, s, z)  y = Tanh (p)",
        {"w": codes(COLUMNS, _BLOCKS, BLOCK // 2), "s": scales(COLUMNS * _BLOCKS), "z": codes(COLUMNS * 3)},
    ),
    "MatMulBnb4": (
        f"y = com.microsoft.MatMulBnb4 <{_SIZES}, quant_type = 1> (x, w, s)",
        {"w": codes(COLUMNS * DEPTH // 2, seed=1), "s": scales(COLUMNS * _BLOCKS, seed=1)},
    ),
    "int4": (
        f"f = DequantizeLinear <axis = 0, block_size = {BLOCK}> (w, s)  y = MatMul (x, f)",
        {"w": codes(DEPTH, COLUMNS, dtype=ml_dtypes.int4), "s": scales(_BLOCKS, COLUMNS, seed=2)},
    ),
    "8-bit table": (
        "t = DequantizeLinear <axis = 0> (w, s)  y = Gather (t, ids)",
        {"w": codes(COLUMNS, DEPTH, dtype=np.int8, seed=2), "s": scales(COLUMNS, seed=3)},
    ),
    "MatMulInteger": (
        "q = QuantizeLinear (x, step, middle)  y = MatMulInteger (q, w, middle, z)",
        {"w": codes(DEPTH, COLUMNS, dtype=np.int8, seed=3), "z": codes(COLUMNS, dtype=np.int8), **_BYTES},
    ),
    "QDQ": (
        f"""q = QuantizeLinear (image, step, middle)  d = DequantizeLinear (q, step, middle)
        m = MaxPool <kernel_shape = [2, 2]> (d)  f = DequantizeLinear <axis = 0> (w, s, z)
        c = Conv {_WINDOW} (m, f)  y = Relu (c)""",
        {"w": codes(40, CHANNELS, 3, 2, seed=4), "s": scales(40), "z": codes(40, seed=5), **_BYTES},
    ),
}


def model(names=tuple(LAYERS)):
    """The layers side by side. Each output is called after its layer."""
    ports = f"(float[rows, {DEPTH}] x, float[1, {CHANNELS}, 6, 7] image, int64[3] ids) => (y)"
    whole = None
    for name in names:
        text, weights = LAYERS[name]
        part = graphs.parse(f"{ports} {{ {text} }}", **weights)
        part.graph.CopyFrom(onnx.compose.add_prefix_graph(part.graph, f"{name}/", rename_inputs=False))
        if whole is None:
            whole = part
            continue
        for field in "node", "initializer", "output":
            getattr(whole.graph, field).extend(getattr(part.graph, field))
    del whole.opset_import[:]
    whole.opset_import.extend(
        [onnx.helper.make_opsetid("", 21), onnx.helper.make_opsetid("com.microsoft", 1)]
    )
    return whole


def feeds(rows):
    return {"x": normal(rows, DEPTH), "image": normal(1, CHANNELS, 6, 7), "ids": np.array([5, -1, 0])}


def stored_bytes(names=tuple(LAYERS)):
    return sum(len(tensor.raw_data) for tensor in model(names).graph.initializer)
