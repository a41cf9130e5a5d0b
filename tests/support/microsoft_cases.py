"""Seeded random nodes of each com.microsoft operator, which vary every attribute and optional input."""

import random
from dataclasses import dataclass, field

import ml_dtypes
import numpy as np
from onnx import TensorProto

import graphs

DOMAIN = "com.microsoft"


@dataclass
class Case:
    op: str
    inputs: list  # arrays, and None for one that is left out
    attributes: dict = field(default_factory=dict)  # likewise
    outputs: tuple = (True,)  # whether each is there
    fed: tuple = ()  # the numbers of the inputs that are not initializers

    def __post_init__(self):
        self.attributes = {name: value for name, value in self.attributes.items() if value is not None}

    @property
    def feeds(self):
        return {f"x{i}": self.inputs[i] for i in self.fed}

    @property
    def model(self):
        names = ["" if value is None else f"x{i}" for i, value in enumerate(self.inputs)]
        results = [f"y{i}" if there else "" for i, there in enumerate(self.outputs)]
        for listed in (names, results):
            while not listed[-1]:
                listed.pop()
        node = graphs.node(self.op, names, results, name="tested", domain=DOMAIN)
        node.attribute.extend(graphs.helper.make_attribute(*pair) for pair in self.attributes.items())
        weights = {name: self.inputs[i] for i, name in enumerate(names) if name and i not in self.fed}
        model = graphs.build([node], self.feeds, list(filter(None, results)), weights)
        model.opset_import.add(domain=DOMAIN, version=1)
        if self.op == "MultiHeadAttention":  # ONNX Runtime does not infer the type of 'qk'
            for port in model.graph.output:
                port.type.tensor_type.elem_type = TensorProto.FLOAT
        return model

    def __str__(self):
        inputs = [None if x is None else x.tolist() if x.size < 7 else x.shape for x in self.inputs]
        return f"{self.op} {self.attributes} of {inputs}, with outputs {self.outputs}"


class Draw:
    """The choices that make one case."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(self.random.getrandbits(32))

    def of(self, *choices):
        return self.random.choice(choices)

    def maybe(self, value):
        return self.of(value, None)

    def flag(self):
        return self.of(None, 0, 1, 1)

    def outputs(self, optional):
        return (True, *(self.of(False, True) for _ in range(optional)))

    def normal(self, *shape):
        return np.asarray(self.numbers.standard_normal(shape), np.float32)

    def below(self, end, *shape, dtype=np.int32, low=0):
        return np.asarray(self.numbers.integers(low, end, shape), dtype)

    def codes(self, dtype, *shape):
        return self.below(np.iinfo(dtype).max + 1, *shape, dtype=dtype, low=np.iinfo(dtype).min)

    # On some processors ONNX Runtime adds pairs of products in 16 bits, so weights stay within 7.
    def weights(self, dtype, *shape):
        return self.codes(dtype, *shape) // dtype(2)

    def scale(self, *shape, size=0.02):
        return np.asarray(size * self.numbers.uniform(1, 2, shape), np.float32)

    def byte(self):
        return self.of(np.uint8, np.int8)

    def steps(self, dtype, size=0.02, optional=True):
        """A scale and a zero point."""
        zero = self.codes(dtype)
        return [self.scale(size=size), self.maybe(zero) if optional else zero]

    def quantized(self, dtype, *shape, optional=True):
        return [self.codes(dtype, *shape), *self.steps(dtype, optional=optional)]


# ---- Attention ----


def masking(draw, batch, queries, keys, has_starts):
    """A padding mask, and what it adds to scores.

    A row that is all padding would keep three digits of its scores under the default of -10000.
    """
    penalty = draw.of(None, -3.0, -30.0)
    ends = draw.below(keys + 2, batch, low=penalty is None)
    starts = draw.below(keys if penalty else 1, batch)
    flags = draw.of(draw.below(3, batch, keys, low=-1), draw.below(2, batch, queries, keys))
    flags[..., 0] = flags[..., 0] if penalty else 1
    totals = draw.below(keys, 2 * batch + 2)
    return draw.of(
        None, ends, np.concatenate([ends, draw.of(totals, starts if has_starts else totals)]), flags, flags
    ), penalty


def attention_settings(draw, heads, penalty):
    settings = {"num_heads": heads, "unidirectional": draw.of(None, 0, 1, 1, 2), "mask_filter_value": penalty}
    return settings | {"scale": draw.of(None, 0.0, 0.3)}


def score_bias(draw, batch, heads, queries, keys):
    return draw.maybe(draw.normal(draw.of(1, batch), draw.of(1, heads), queries, keys))


def attention(draw):
    batch, heads, queries, kept = draw.of(1, 2, 3), draw.of(1, 2), draw.of(1, 2, 5), draw.of(None, None, 0, 3)
    keys, present = queries + (kept or 0), kept is not None or draw.of(False, True)
    sizes = draw.of(None, [8, 8, 8], None if present else [4, 4, 6])
    width, (mask, penalty) = sum(sizes or [8] * 3), masking(draw, batch, queries, keys, has_starts=True)
    inputs = [draw.normal(batch, queries, 6), draw.normal(6, width) / 2, draw.maybe(draw.normal(width)), mask]
    if kept is None:
        inputs += [None, score_bias(draw, batch, heads, queries, keys)]
    else:
        inputs += [draw.normal(2, batch, heads, kept, 8 // heads), None]
    settings = attention_settings(draw, heads, penalty) | {"qkv_hidden_sizes": sizes}
    settings |= {"rotary_embedding_dim": draw.maybe(32), "do_rotary": draw.maybe(0)}
    settings |= {"past_present_share_buffer": draw.maybe(0)}
    return Case("Attention", [*inputs, draw.maybe(np.int32([kept or 0]))], settings, (True, present))


def multi_head_attention(draw):
    batch, heads, queries, added = draw.of(1, 2, 3), draw.of(1, 2), draw.of(1, 1, 2, 5), draw.of(1, 2, 5)
    form = draw.of("plain", "plain", "split", "past", "past", "shared")
    kept, size = (
        (draw.of(0, 3), 4) if form in ("past", "shared") else (0, 4 if form == "split" else draw.of(4, 6))
    )
    added = queries if form == "shared" else added
    pair = [(batch, heads, added, n) if form == "split" else (batch, added, heads * n) for n in (4, size)]
    mask, penalty = masking(draw, batch, queries, kept + added, has_starts=False)
    inputs = [draw.normal(batch, queries, heads * 4), *(draw.normal(*shape) for shape in pair)]
    inputs += [draw.maybe(draw.normal(heads * (8 + size))), mask]
    inputs += [score_bias(draw, batch, heads, queries, kept + added)]
    if form == "past":
        inputs += [*draw.normal(2, batch, heads, kept, 4)]
    elif form == "shared":
        inputs += [*draw.normal(2, batch, heads, 9, 4), np.int32([kept])]
    present = form == "shared" or draw.of(False, True, True)
    outputs = (True, present, present, draw.of(False, True))
    return Case("MultiHeadAttention", inputs, attention_settings(draw, heads, penalty), outputs)


def grouped_step(draw, batch, queries, kept, form):
    """The inputs 'seqlens_k' and 'query_seqlens'."""
    if form == "padded":
        real = draw.below(queries + 1, batch, low=kept == 0)
        return np.int32([kept, min(kept, 1)][:batch]) + real - 1, real
    return np.int32([kept + queries - 1, draw.below(kept + queries)][:batch]), None


def group_query_attention(draw):
    queries, kept = draw.of(1, 1, 3, 5), draw.of(0, 0, 4)
    form = draw.of("plain", "plain", "packed", "padded", "borrowed")
    batch = 1 if kept and queries > 1 and form != "padded" else draw.of(1, 2)
    (heads, key_heads), total, size = draw.of((2, 2), (4, 2), (3, 1)), kept + queries, draw.of(16, 32)
    added = 0 if form == "borrowed" else queries
    inputs = [draw.normal(batch, queries, heads * size), *draw.normal(2, batch, added, key_heads * size)]
    inputs = [np.concatenate(inputs, axis=2), None, None] if form == "packed" else inputs
    room = draw.of(total + 2, total - added, None if not kept and form in ("plain", "packed") else total)
    inputs += [None, None] if room is None else [*draw.normal(2, batch, key_heads, room, size)]
    last, real = grouped_step(draw, batch, queries, kept, form)
    inputs += [last.reshape(draw.of((batch,), (batch, 1))), np.int32(draw.of(total, [total]))]
    rotary = draw.of(None, 0, 1, 1, 1, 2)
    inputs += [*draw.normal(2, 20, draw.of(8, size // 2))] if rotary else [None, None]
    inputs += [draw.maybe(draw.below(12, batch, queries, dtype=np.int64))]
    inputs += [
        score_bias(draw, batch, heads, queries, total),
        draw.maybe(draw.normal(heads)),
        *[None] * 4,
        real,
    ]
    causal, scores = draw.of(None, None, 1, int(form == "padded")), draw.of(None, None, 1, 2)
    settings = {
        "num_heads": heads,
        "kv_num_heads": key_heads,
        "scale": draw.of(None, 0.0, 0.3),
        "softcap": draw.of(None, 0.0, 2.0),
        "causal": causal,
        "local_window_size": draw.of(None, -1, *([] if causal == 0 else [0, 1, 2, 2, 9])),
        "do_rotary": rotary,
        "rotary_interleaved": draw.of(None, 0, 1, 2),
        "smooth_softmax": draw.of(None, -1, 0, 1),
        "qk_output": scores,
        "k_quant_type": draw.maybe("NONE"),
        "v_quant_type": draw.maybe("NONE"),
        "kv_cache_bit_width": draw.maybe(0),
        "sliding_window_cache": draw.maybe(0),
    }
    settings |= {f"{name}_norm_epsilon": draw.maybe(0.5) for name in ("q", "k", "qk")}
    present = bool(scores) or form == "padded" or draw.of(False, True, True, True)
    return Case("GroupQueryAttention", inputs, settings, (True, present, present, bool(scores)))


def rotary_embedding(draw):
    batch, heads, length, size = draw.of(1, 2), draw.of(1, 2, 4), draw.of(1, 3), draw.of(4, 8)
    x = draw.normal(*draw.of((batch, length, heads * size), (batch, heads, length, size)))
    turned = draw.of(None, 0, size, size // 2)
    places = draw.below(6, *draw.of((), (1,), (batch, length)), dtype=np.int64)
    caches = draw.normal(2, 9, draw.of(size, turned or size) // 2)
    settings = {
        "num_heads": heads if turned else draw.of(heads, 0, None),
        "rotary_embedding_dim": turned,
        "interleaved": draw.of(None, 0, 1, 1, 2),
        "scale": draw.of(None, 1.0, 0.5),
        "is_packed_batching": draw.flag(),
    }
    return Case("RotaryEmbedding", [x, places, *caches], settings)


# ---- Normalisations and activations ----


def embed_layer_normalization(draw):
    shape, segments = (draw.of(1, 3), draw.of(1, 4)), draw.of(False, True)
    inputs = [draw.below(9, *shape), draw.below(2, *shape) if segments else None]
    inputs += [
        draw.normal(9, 8),
        draw.normal(5, 8),
        draw.normal(2, 8) if segments else None,
        *draw.normal(2, 8),
    ]
    inputs += [draw.maybe(draw.below(3, *shape)), draw.maybe(draw.below(5, draw.of(1, shape[0]), shape[1]))]
    settings = {"epsilon": draw.maybe(0.1), "mask_index_type": draw.flag()}
    outputs = (True, settings["mask_index_type"] != 0 or draw.of(False, True), draw.of(False, True))
    return Case("EmbedLayerNormalization", inputs, settings, outputs)


def skip_layer_normalization(draw, op, optional):
    shape = draw.of((2, 3, 8), (1, 1, 8), (3, 8))
    skip = draw.normal(*draw.of(shape, shape[-2:], (1, *shape[1:]) if len(shape) == 3 else shape))
    inputs = [
        draw.normal(*shape),
        skip,
        draw.normal(8),
        *(draw.maybe(draw.normal(8)) for _ in range(optional)),
    ]
    return Case(op, inputs, {"epsilon": draw.maybe(0.1)}, draw.outputs(3))


def tokens(draw):
    return draw.normal(*draw.of((8,), (3, 8), (2, 1, 8), (0, 8))) * 3


# ---- Products ----


def window(draw, axes, dilated):
    """A kernel's shape, and the attributes that place it."""
    kernel = [draw.of(1, 2, 3) for _ in range(axes)]
    mode = draw.of(None, None, "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    same = "SAME" in (mode or "")
    settings = {"auto_pad": mode, "strides": draw.maybe([draw.of(1, 2, 3, 6) for _ in kernel])}
    if mode in (None, "NOTSET"):
        settings["pads"] = draw.maybe([int(draw.below(size)) for size in kernel * 2])
    if dilated and not same:
        settings["dilations"] = draw.maybe([draw.of(1, 2) for _ in kernel])
    return kernel, settings


def convolution(draw):
    """The shapes of the input and the weights, and the attributes."""
    axes, group = draw.of(1, 2, 2, 3), draw.of(None, 1, 2, 4)
    kernel, settings = window(draw, axes, dilated=True)
    image = (draw.of(1, 2), 4, *(draw.of(5, 6) for _ in kernel))
    return (
        image,
        (8, 4 // (group or 1), *kernel),
        settings | {"group": group, "kernel_shape": draw.maybe(kernel)},
    )


def fused_conv(draw):
    image, filters, settings = convolution(draw)
    inputs = [draw.normal(*image), draw.normal(*filters) / 2, draw.maybe(draw.normal(8))]
    if draw.of(False, True):
        (plain,) = graphs.reference(Case("FusedConv", inputs, settings).model, {}).values()
        inputs.append(draw.normal(*plain.shape))
    listed = {"LeakyRelu": [0.2], "Clip": [-0.5, 1.0], "HardSigmoid": [0.3, 0.4]}
    name = draw.of(None, "Relu", "Tanh", "Sigmoid", "HardSwish", *listed)
    return Case("FusedConv", inputs, settings | {"activation": name, "activation_params": listed.get(name)})


GEMM_ACTIVATIONS = {
    **dict.fromkeys(["Relu", "Sigmoid", "Softplus", "Softsign", "Tanh"], ()),
    **dict.fromkeys(["Celu", "Elu", "LeakyRelu", "ThresholdedRelu"], ("alpha",)),
    **dict.fromkeys(["HardSigmoid", "ParametricSoftplus", "ScaledTanh"], ("alpha", "beta")),
    "Selu": ("alpha", "gamma"),
}


def gemm_shapes(draw):
    (rows, columns), settings = (
        (draw.of(1, 3, 4), draw.of(1, 4)),
        {"transA": draw.flag(), "transB": draw.flag()},
    )
    left, right = (
        (rows, 6)[:: -1 if settings["transA"] else 1],
        (6, columns)[:: -1 if settings["transB"] else 1],
    )
    bias = draw.of((), (columns,), (1, columns), (rows, 1), (rows, columns))
    return left, right, bias, columns, settings | {"alpha": draw.maybe(0.5)}


def fused_gemm(draw):
    left, right, bias, _, settings = gemm_shapes(draw)
    name = draw.of(*GEMM_ACTIVATIONS)
    settings |= {f"activation_{parameter}": draw.of(0.3, 1.4) for parameter in GEMM_ACTIVATIONS[name]}
    inputs = [draw.normal(*left), draw.normal(*right), draw.maybe(draw.normal(*bias))]
    return Case("FusedGemm", inputs, settings | {"activation": name, "beta": draw.of(None, 0.0, 2.0)})


def fused_matmul(draw):
    settings, inputs, batch = {"alpha": draw.maybe(0.3)}, [], draw.of((), (2,), (2, 3))
    moves = [draw.flag() if batch else draw.maybe(0) for _ in range(2)]
    for side, matrix, moved in zip("AB", [(4, 5), (5, 3)], moves, strict=True):
        turned = draw.flag()
        rows, columns = matrix[:: -1 if turned else 1]
        shape = draw.of((*batch, rows, columns), *([] if any(moves) else [(rows, columns), (5,)]))
        inputs.append(draw.normal(*((rows, *batch, columns) if moved else shape)))
        settings |= {f"trans{side}": turned, f"transBatch{side}": moved}
    return Case("FusedMatMul", inputs, settings)


# ---- Quantised operators ----


def linear(draw, op, make):
    dtype, axis = draw.of(np.uint8, np.int8, np.uint16, np.int16), draw.of(None, 0, 1, -1)
    shape = draw.of((), (1,), ((2, 3, 4)[1 if axis is None else axis],))
    inputs = [make(dtype), draw.scale(*shape), draw.maybe(draw.codes(dtype, *shape))]
    return Case(op, inputs, {"axis": axis})


def matmul_weights(draw):
    """Quantised weights with a scale and zero point, and the shape of what they multiply."""
    dtype, batch = draw.byte(), draw.of((), (), (2,))
    shape = draw.of((), (1,), (*batch, 1, 4) if batch else (4,))
    weights = [draw.weights(dtype, *batch, 6, 4), draw.scale(*shape), draw.maybe(draw.weights(dtype, *shape))]
    return draw.of((4, 6), (2, 3, 6), (6,)), weights


def dynamic_quantize_matmul(draw):
    left, weights = matmul_weights(draw)
    return Case("DynamicQuantizeMatMul", [draw.normal(*left), *weights, draw.maybe(draw.normal(4))])


def matmul_integer_to_float(draw):
    left, (weights, scale, zero) = matmul_weights(draw)
    x, own_scale, own_zero = draw.quantized(draw.of(np.uint8, weights.dtype.type), *left)
    scales, bias = [own_scale, scale], draw.maybe(draw.normal(4))
    if bias is None and len(left) > 1:
        scales[0] = draw.of(own_scale, draw.scale(*left[:-1], 1))
    draw.random.shuffle(scales)
    return Case("MatMulIntegerToFloat", [x, weights, *scales, own_zero, zero, bias])


def qgemm(draw):
    left, right, bias, columns, settings = gemm_shapes(draw)
    dtype, shape = draw.byte(), draw.of((), (columns,))
    other = draw.of(np.int8, dtype)
    inputs = [*draw.quantized(dtype, *left, optional=False), draw.weights(other, *right), draw.scale(*shape)]
    inputs += [draw.weights(other, *shape), draw.maybe(draw.below(9000, *bias, low=-9000))]
    return Case("QGemm", inputs + draw.of([], draw.steps(dtype, 0.2, optional=False)), settings)


def gather_block_quantized(draw):
    shape, block, bits = [5, draw.of(32, 48), draw.of(16, 40)], draw.of(16, 32), draw.of(None, 2, 4, 8)
    dtype = draw.of(np.uint8, ml_dtypes.int4, ml_dtypes.uint4)
    gathered, quantised = (0, -1) if dtype == np.uint8 else (draw.of(0, 1, -1), draw.of(0, 1, 2))
    blocks = list(shape)
    blocks[quantised] = -(-shape[quantised] // block)
    stored, zeros = list(shape), list(blocks)
    if dtype == np.uint8:
        stored[-1], zeros[-1] = (-(-size * (bits or 4) // 8) for size in (shape[-1], blocks[-1]))
    size = shape[gathered]
    indices = draw.below(
        size + 2, *draw.of((), (3,), (2, 4)), dtype=draw.of(np.int32, np.int64), low=-size - 2
    )
    inputs = [
        draw.codes(np.uint8, *stored).astype(dtype),
        indices,
        draw.scale(*blocks).astype(draw.of(np.float32, np.float16)),
    ]
    inputs += [draw.maybe(draw.codes(np.uint8, *zeros).astype(dtype))]
    settings = {"block_size": block, "gather_axis": gathered, "quantize_axis": quantised}
    return Case("GatherBlockQuantized", inputs, settings | {"bits": bits if dtype == np.uint8 else None})


def matmul_bnb4(draw):
    block, depth = draw.of(16, 64), draw.of(7, 40, 224)
    inputs = [draw.normal(*draw.of((), (1,), (2, 3)), depth)]
    inputs += [draw.codes(np.uint8, -(-21 * depth // 2)), draw.scale(-(-21 * depth // block))]
    settings = {"K": depth, "N": 21, "block_size": block, "quant_type": draw.of(0, 1)}
    return Case("MatMulBnb4", inputs, settings | {"transB": draw.maybe(1), "training_mode": draw.maybe(0)})


def matmul_n_bits(draw):
    bits, block, depth = draw.of(None, 2, 4, 8), draw.of(16, 32), draw.of(16, 40, 64)
    blocks, width = -(-depth // block), bits or 4
    zero = draw.of(None, draw.codes(np.uint8, 21, -(-blocks * width // 8)), draw.normal(21, blocks) + 2)
    flat = draw.of(lambda x: x, lambda x: x if x is None else x.ravel())
    inputs = [draw.normal(*draw.of((depth,), (1, depth), (2, 3, depth)))]
    inputs += [draw.codes(np.uint8, 21, blocks, block * width // 8), flat(draw.scale(21, blocks)), flat(zero)]
    inputs += [draw.of(None, None, draw.below(blocks, depth)), draw.maybe(draw.normal(21))]
    settings = {"K": depth, "N": 21, "bits": bits, "block_size": block, "weight_prepacked": draw.maybe(0)}
    return Case("MatMulNBits", inputs, settings | {"accuracy_level": draw.flag()})


def lstm_weights(draw, dtype, directions, rows, hidden):
    """Weights, and their scale and zero point. ONNX Runtime takes only one zero point for all the columns."""
    shape = draw.of((directions,), (directions, 4 * hidden))
    zero = draw.weights(dtype, directions) if len(shape) == 1 else draw.weights(dtype) * (dtype == np.uint8)
    weights = draw.weights(dtype, directions, rows, 4 * hidden)
    return weights, [draw.scale(*shape, size=0.004), np.full(shape, zero, dtype)]


def dynamic_quantize_lstm(draw):
    direction = draw.of(None, "forward", "reverse", "bidirectional", "bidirectional")
    directions = 1 + (direction == "bidirectional")
    steps, batch, features, hidden = draw.of(1, 2, 5), draw.of(1, 2, 3), draw.of(3, 8), draw.of(1, 4, 19)
    dtype = draw.byte()
    w, w_steps = lstm_weights(draw, dtype, directions, features, hidden)
    r, r_steps = lstm_weights(draw, dtype, directions, hidden, hidden)
    outputs = draw.of((True,), (True, True, True), (False, True), (False, True, True), (True, False, True))
    # With no first output, ONNX Runtime takes a range over unwritten memory for a sequence of no steps.
    lengths = draw.below(steps + 1, batch, low=not outputs[0])
    inputs = [draw.normal(steps, batch, features), w, r, draw.maybe(draw.normal(directions, 8 * hidden))]
    inputs += [draw.maybe(lengths), *(draw.maybe(draw.normal(directions, batch, hidden)) for _ in range(2))]
    inputs += [draw.maybe(draw.normal(directions, 3 * hidden)), *w_steps, *r_steps]
    settings = {"direction": direction, "hidden_size": hidden}
    settings |= {"clip": draw.maybe(0.8), "input_forget": draw.flag()}
    if draw.of(False, False, True):
        settings["activations"] = ["HardSigmoid", "Softsign", "Tanh"] * directions
        settings |= {"activation_alpha": [0.3] * directions, "activation_beta": [0.4] * directions}
    return Case("DynamicQuantizeLSTM", inputs, settings, outputs)


def qattention(draw):
    batch, heads, queries, kept = draw.of(1, 2, 3), draw.of(1, 2), draw.of(1, 2, 5), draw.of(None, None, 0, 3)
    mask, penalty = masking(draw, batch, queries, queries + (kept or 0), has_starts=True)
    x, scale, zero = draw.quantized(np.uint8, batch, queries, 8)
    dtype, shapes = draw.byte(), [draw.of((), (1,), (24,)) for _ in range(2)]
    inputs = [x, draw.weights(dtype, 8, 24), draw.normal(24), scale / 4, draw.scale(*shapes[0], size=0.004)]
    inputs += [mask, zero, draw.maybe(draw.weights(dtype, *shapes[1]))]
    inputs += [None if kept is None else draw.normal(2, batch, heads, kept, 8 // heads)]
    settings = attention_settings(draw, heads, penalty)
    settings |= {"do_rotary": draw.maybe(0), "past_present_share_buffer": draw.maybe(0)}
    return Case("QAttention", inputs, settings, (True, kept is not None or draw.of(False, True)))


def qembed_layer_normalization(draw):
    shape, segments, dtype = (draw.of(1, 3), draw.of(1, 4)), draw.of(False, True), draw.byte()
    tables = [draw.quantized(dtype, *size, optional=False) for size in [(9, 8), (5, 8), (2, 8), (8,), (8,)]]
    tables[2] = tables[2] if segments else [None] * 3
    codes, scales, zeros = zip(*tables, strict=True)
    inputs = [draw.below(9, *shape), draw.below(2, *shape) if segments else None, *codes]
    inputs += [draw.maybe(draw.below(3, *shape)), *scales, *zeros]
    return Case("QEmbedLayerNormalization", inputs, {"epsilon": draw.maybe(0.1)}, (True, True))


def channels_moved(draw, inputs, settings):
    last = draw.flag()
    x = np.ascontiguousarray(np.moveaxis(inputs[0], 1, -1)) if last else inputs[0]
    return [x, *inputs[1:]], settings | {"channels_last": last}


def qlinear_conv(draw):
    image, filters, settings = convolution(draw)
    dtype, shape = draw.byte(), draw.of((), (8,))
    other = draw.of(np.int8, dtype)
    inputs = [
        *draw.quantized(dtype, *image, optional=False),
        draw.weights(other, *filters),
        draw.scale(*shape),
    ]
    inputs += [np.full(shape, draw.weights(other)), *draw.steps(dtype, 0.3, optional=False)]
    return Case("QLinearConv", *channels_moved(draw, [*inputs, draw.maybe(draw.below(9000, 8))], settings))


def qlinear_unary(draw, *shape, optional=True):
    dtype = draw.byte()
    return [*draw.quantized(dtype, *shape, optional=optional), *draw.steps(dtype, optional=optional)]


def qlinear_average_pool(draw):
    kernel, settings = window(draw, draw.of(1, 2, 2, 3), dilated=False)
    inputs = qlinear_unary(draw, 2, 3, *(draw.of(size, 5, 6) for size in kernel))
    settings |= {"kernel_shape": kernel, "ceil_mode": draw.flag(), "count_include_pad": draw.flag()}
    return Case("QLinearAveragePool", *channels_moved(draw, inputs, settings))


def qlinear_global_average_pool(draw):
    inputs = qlinear_unary(draw, *draw.of((2, 3, 7), (2, 3, 4, 5), (1, 3, 2, 1, 2)), optional=False)
    return Case("QLinearGlobalAveragePool", *channels_moved(draw, inputs, {}))


def qlinear_softmax(draw):
    dtype = draw.byte()
    inputs = [
        *draw.quantized(dtype, 2, 3, 4),
        np.array(1 / 256, np.float32),
        np.array(np.iinfo(dtype).min, dtype),
    ]
    return Case("QLinearSoftmax", inputs, {"axis": draw.of(None, 0, 1, -1, -2), "opset": draw.of(1, 12, 13)})


def qlinear_binary(draw, op):
    dtype, shapes = draw.byte(), [draw.of((2, 3, 4), (3, 1), (4,), ()) for _ in range(2)]
    inputs = [value for shape in shapes for value in draw.quantized(dtype, *shape)]
    return Case(op, inputs + draw.steps(dtype, 0.04))


def qlinear_where(draw):
    dtype, shapes = draw.byte(), [draw.of((2, 3, 4), (3, 1), (4,), ()) for _ in range(3)]
    inputs = [value for shape in shapes[1:] for value in draw.quantized(dtype, *shape, optional=False)]
    return Case("QLinearWhere", [draw.normal(*shapes[0]) > 0, *inputs, *draw.steps(dtype, optional=False)])


def qlinear_concat(draw):
    dtype, axis = draw.byte(), draw.of(0, 1, -1)
    inputs = draw.steps(dtype, optional=False)
    for _ in range(draw.of(1, 2, 3)):
        shape = [2, 3, 4]
        shape[axis] = draw.of(0, 1, 3)
        inputs += draw.quantized(dtype, *shape, optional=False)
    return Case("QLinearConcat", inputs, {"axis": axis})


# ---- Mixtures of experts ----

EXPERTS, HIDDEN, INNER = 4, 32, 64


def routing(draw):
    """The first two inputs, the attributes, and the number of the first layer's outputs."""
    x = draw.normal(*draw.of((1,), (5,), (2, 3)), HIDDEN)
    activation = draw.of(None, "relu", "gelu", "silu", "identity", "swiglu", "swiglu")
    attributes = {
        "k": draw.of(1, 2, 4),
        "activation_type": activation,
        "normalize_routing_weights": draw.flag(),
    }
    attributes |= {"use_sparse_mixer": draw.maybe(0), "swiglu_limit_after_activation": draw.maybe(0)}
    if activation == "swiglu":
        attributes |= {"swiglu_fusion": 1, "swiglu_limit": draw.maybe(1.5)}
        attributes |= {"activation_alpha": draw.maybe(1.7), "activation_beta": draw.maybe(1.0)}
    scores = draw.normal(x.size // HIDDEN, EXPERTS)
    return [x, draw.of(scores, np.round(scores))], attributes, INNER * (1 + (activation == "swiglu"))


def moe(draw):
    inputs, attributes, width = routing(draw)
    for rows, columns in ((width, HIDDEN), (HIDDEN, INNER)):
        inputs += [draw.normal(EXPERTS, rows, columns) / 6, draw.maybe(draw.normal(EXPERTS, rows))]
    return Case("MoE", inputs, attributes)


def qmoe(draw):
    inputs, attributes, width = routing(draw)
    bits = draw.of(2, 4, 8)
    block = None if bits == 8 else draw.maybe(16)  # with 8 bits in blocks, ONNX Runtime quantises the input
    zeros, has_zeros = [], draw.of(False, True)
    for rows, columns in ((width, HIDDEN), (HIDDEN, INNER)):
        *shape, last = (EXPERTS, rows, columns // block) if block else (EXPERTS, rows)
        inputs += [draw.codes(np.uint8, EXPERTS, rows, columns * bits // 8)]
        inputs += [draw.scale(*shape, last, size=0.5 / 2**bits), draw.maybe(draw.normal(EXPERTS, rows))]
        zeros += [draw.codes(np.uint8, *shape, -(-last * bits // 8)) if has_zeros else None]
    inputs += [None] * 3 + zeros + [None, draw.maybe(draw.scale(*inputs[1].shape))]
    attributes |= {"expert_weight_bits": bits, "block_size": block, "quant_type": draw.maybe("int")}
    attributes |= {f"fc{layer}_expert_weight_bits": draw.maybe(bits) for layer in (1, 2, 3)}
    return Case(
        "QMoE", inputs, attributes | {"weights_prepacked": draw.maybe(0), "accuracy_level": draw.maybe(0)}
    )


# ---- Twins of standard operators, and text ----


def causal_conv_with_state(draw):
    dilation = draw.of(None, 2)
    state = draw.normal(2, 4, 2 * (dilation or 1))
    inputs = [draw.normal(2, 4, 5), draw.normal(4, 1, 3), draw.maybe(draw.normal(4)), draw.maybe(state)]
    unused = (
        "channels_last input_channel_offset input_channels state_length state_update_capacity state_window"
    )
    attributes = {"dilation": dilation, "activation": draw.maybe("silu"), "ndim": draw.maybe(1)}
    attributes |= {"state_channels_last": draw.maybe(-1)} | {name: draw.maybe(0) for name in unused.split()}
    return Case("CausalConvWithState", inputs, attributes, (True, True))


def linear_attention(draw):
    rule, heads = draw.of("linear", "gated", "delta", "gated_delta"), draw.of(2, 4)
    inputs = [draw.normal(2, 3, heads * 4), draw.normal(2, 3, 8) / 2, draw.normal(2, 3, 6)]
    inputs += [draw.maybe(draw.normal(2, 2, 4, 3))]
    inputs += [-draw.scale(2, 3, draw.of(2, 8), size=0.3) if "gated" in rule else None]
    inputs += [draw.scale(2, 3, draw.of(1, 2), size=0.3) if "delta" in rule else None]
    attributes = {"q_num_heads": heads, "kv_num_heads": 2, "update_rule": rule, "scale": draw.maybe(0.3)}
    attributes |= {"chunk_size": draw.maybe(2), "state_window": draw.maybe(0)}
    return Case("LinearAttention", inputs, attributes, (True, True))


def grid_sample(draw):
    attributes = {"mode": draw.of(None, "bilinear", "nearest", "bicubic"), "align_corners": draw.flag()}
    attributes["padding_mode"] = draw.of(None, "border", "reflection")
    return Case("GridSample", [draw.normal(2, 3, 4, 5), np.tanh(draw.normal(2, 3, 2, 2))], attributes)


def pad(draw):
    inputs = [
        draw.normal(3, 4),
        draw.below(3, *draw.of((4,), (1, 4)), dtype=np.int64),
        draw.maybe(draw.normal(1)),
    ]
    return Case("Pad", inputs, {"mode": draw.of(None, "reflect", "edge")})


def tokenizer(draw):
    texts = np.array(["The naïve cat, a_b 42\n", "", "é x", "ab  abc"], object).reshape(draw.of((4,), (2, 2)))
    expression = draw.of("[a-zA-Z0-9_]+", r"\b\w\w+\b", "a|ab|abc", "[^ ]+", ".")
    least = 1 if expression == "." else draw.of(1, 2)
    return Case(
        "Tokenizer", [texts], {"tokenexp": expression, "mincharnum": least, "mark": 0, "pad_value": "#"}
    )


MAKERS = {
    "CausalConvWithState": causal_conv_with_state,
    "ExpandDims": lambda draw: Case("ExpandDims", [draw.normal(2, 3), draw.below(3, low=-3)]),
    "GatherND": lambda draw: Case("GatherND", [draw.normal(3, 4, 2), draw.below(3, 5, draw.of(1, 2))]),
    "GridSample": grid_sample,
    "LinearAttention": linear_attention,
    "MoE": moe,
    "Pad": pad,
    "QMoE": qmoe,
    "Range": lambda draw: Case("Range", [draw.below(3), draw.below(12), draw.maybe(draw.below(4, low=1))]),
    "Tokenizer": tokenizer,
    "Trilu": lambda draw: Case(
        "Trilu",
        [draw.normal(2, 3, 4), draw.maybe(draw.below(3, low=-2, dtype=np.int64))],
        {"upper": draw.flag()},
    ),
    "Unique": lambda draw: Case("Unique", [draw.below(5, 9, dtype=np.float32)], outputs=(True,) * 3),
    "Attention": attention,
    "BiasGelu": lambda draw: Case("BiasGelu", [tokens(draw), draw.normal(8)]),
    "DequantizeLinear": lambda draw: linear(
        draw, "DequantizeLinear", lambda dtype: draw.codes(dtype, 2, 3, 4)
    ),
    "DynamicQuantizeLSTM": dynamic_quantize_lstm,
    "DynamicQuantizeMatMul": dynamic_quantize_matmul,
    "EmbedLayerNormalization": embed_layer_normalization,
    "FastGelu": lambda draw: Case("FastGelu", [tokens(draw), draw.maybe(draw.normal(8))]),
    "FusedConv": fused_conv,
    "FusedGemm": fused_gemm,
    "FusedMatMul": fused_matmul,
    "GatherBlockQuantized": gather_block_quantized,
    "Gelu": lambda draw: Case("Gelu", [tokens(draw)]),
    "GroupQueryAttention": group_query_attention,
    "MatMulIntegerToFloat": matmul_integer_to_float,
    "MatMulBnb4": matmul_bnb4,
    "MatMulNBits": matmul_n_bits,
    "MultiHeadAttention": multi_head_attention,
    "QAttention": qattention,
    "QEmbedLayerNormalization": qembed_layer_normalization,
    "QGemm": qgemm,
    "QLinearAdd": lambda draw: qlinear_binary(draw, "QLinearAdd"),
    "QLinearAveragePool": qlinear_average_pool,
    "QLinearConcat": qlinear_concat,
    "QLinearConv": qlinear_conv,
    "QLinearGlobalAveragePool": qlinear_global_average_pool,
    "QLinearLeakyRelu": lambda draw: Case(
        "QLinearLeakyRelu", qlinear_unary(draw, 3, 9), {"alpha": draw.maybe(0.3)}
    ),
    "QLinearMul": lambda draw: qlinear_binary(draw, "QLinearMul"),
    "QLinearSigmoid": lambda draw: Case("QLinearSigmoid", qlinear_unary(draw, 3, 9)),
    "QLinearSoftmax": qlinear_softmax,
    "QLinearWhere": qlinear_where,
    "QuantizeLinear": lambda draw: linear(draw, "QuantizeLinear", lambda _: draw.normal(2, 3, 4)),
    "QuickGelu": lambda draw: Case("QuickGelu", [tokens(draw)], {"alpha": draw.of(None, 1.0, -0.5)}),
    "RotaryEmbedding": rotary_embedding,
    "SkipLayerNormalization": lambda draw: skip_layer_normalization(draw, "SkipLayerNormalization", 2),
    "SkipSimplifiedLayerNormalization": lambda draw: skip_layer_normalization(
        draw, "SkipSimplifiedLayerNormalization", 1
    ),
}


def case_of(op, seed):
    draw = Draw(f"{op} {seed}")
    case = MAKERS[op](draw)
    case.inputs = [None if value is None else np.asarray(value) for value in case.inputs]
    # ONNX Runtime cannot be fed 4-bit arrays.
    given = [i for i, value in enumerate(case.inputs) if value is not None and value.dtype.kind != "V"]
    case.fed = tuple(draw.of(given, given[:1], [i for i in given if draw.of(False, True)]))
    return case
