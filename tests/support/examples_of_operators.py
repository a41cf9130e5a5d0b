"""Small, sound models and inputs for each operator: the onnx package's tests, and what they leave out."""

from collections import defaultdict

import numpy as np
from onnx import TensorProto, numpy_helper

import graphs
import microsoft_cases
import one_node
from backend_cases import CASES, model_and_data, plain
from damage import Example
from graphs import normal

MOST_NODES, MOST_ELEMENTS = 4, 5000


def example(model, values):
    """Initializers join the values."""
    weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    values = {name: plain(value) for name, value in values.items()} | weights
    return Example(model, {k: np.asarray(v) if isinstance(v, np.generic) else v for k, v in values.items()})


def from_the_package():
    for case in CASES.values():
        model, data_sets = model_and_data(case)
        found = example(
            model, dict(zip([port.name for port in model.graph.input], data_sets[0][0], strict=False))
        )
        small = all(getattr(value, "size", 0) <= MOST_ELEMENTS for value in found.values.values())
        if small and len(model.graph.node) <= MOST_NODES:
            yield found


def single(op, *inputs, **settings):
    return example(one_node.model_of(op, *inputs, **settings), {})


def microsoft(op, *inputs, **settings):
    return single(f"com.microsoft.{op}", *inputs, **settings)


def codes(*shape):
    return np.uint8(np.abs(normal(*shape)) * 50)


def from_microsoft():
    tokens, past, row, table = normal(2, 3, 8), normal(2, 2, 5, 4), normal(8), normal(9, 2)
    ids, bias = np.int32([[1, 0, 1], [1, 1, 0]]), normal(1, 2, 3, 8)
    steps = [np.float32(0.1), np.uint8(3)]
    image, left, right = [codes(2, 3, 4, 5), *steps], [codes(2, 8), *steps], [codes(8, 3), *steps]
    mask, heads = np.int32([8, 5, 0, 1]), {"num_heads": 2}
    yield microsoft(
        "Attention", tokens, normal(8, 24), normal(24), mask, normal(2, 2, 2, 5, 4), bias, outputs=2, **heads
    )
    yield microsoft(
        "Attention", tokens, normal(8, 16), None, ids, qkv_hidden_sizes=[4, 4, 8], unidirectional=1, **heads
    )
    yield microsoft(
        "MultiHeadAttention", *[tokens] * 3, normal(24), mask, bias, past, past, outputs=3, **heads
    )
    yield microsoft("MultiHeadAttention", normal(2, 3, 2, 3, 4), unidirectional=1, **heads)
    grouped = [past, past, np.int32([7, 6]), np.int32(8), table, table, np.int64(ids), bias, normal(2)]
    heads |= {"kv_num_heads": 2, "do_rotary": 1, "outputs": 3}
    yield microsoft("GroupQueryAttention", *[tokens] * 3, *grouped, local_window_size=3, **heads)
    yield microsoft("GroupQueryAttention", normal(2, 3, 24), None, None, *grouped[:6], **heads)
    yield microsoft(
        "RotaryEmbedding", tokens, np.int64(ids), table, table, num_heads=2, rotary_embedding_dim=4
    )
    yield microsoft("RotaryEmbedding", tokens, np.int64([1]), table, table, interleaved=1)
    yield microsoft("EmbedLayerNormalization", ids, ids, *[normal(5, 8)] * 3, row, row, ids, ids, outputs=3)
    yield microsoft("SkipLayerNormalization", tokens, tokens, row, row, row, outputs=4)
    yield microsoft("SkipSimplifiedLayerNormalization", tokens, tokens, row, row)
    yield from (microsoft(op, tokens, row) for op in ("BiasGelu", "FastGelu"))
    yield from (microsoft(op, tokens) for op in ("Gelu", "QuickGelu"))
    yield microsoft(
        "FusedConv", past, normal(3, 2, 2, 2), normal(3), activation="Clip", activation_params=[0.0, 6.0]
    )
    yield microsoft("FusedGemm", table, normal(8, 2), row, transB=1, activation="Relu")
    yield microsoft("FusedMatMul", tokens, normal(4, 3, 8), transBatchA=1, transBatchB=1, transB=1)
    yield microsoft("QuantizeLinear", tokens, *steps)
    yield microsoft("DequantizeLinear", *image)
    yield microsoft("DynamicQuantizeMatMul", tokens, *right, normal(3))
    yield microsoft(
        "MatMulIntegerToFloat", left[0], right[0], normal(1), normal(3), codes(1), codes(3), normal(3)
    )
    projection = [
        codes(2, 3, 8),
        codes(8, 24),
        normal(24),
        steps[0],
        normal(24) / 99,
        mask,
        steps[1],
        codes(24),
    ]
    yield microsoft("QAttention", *projection, normal(2, 2, 2, 5, 4), num_heads=2, outputs=2)
    embeddings = [*[codes(5, 8)] * 3, codes(8), codes(8), ids, *[steps[0]] * 5, *[steps[1]] * 5]
    yield microsoft("QEmbedLayerNormalization", ids, ids, *embeddings, outputs=2)
    cell = [codes(1, 8, 8), codes(1, 2, 8), normal(1, 16), np.int32([2, 1, 0]), *[normal(1, 3, 2)] * 2]
    cell += [normal(1, 6), normal(1) / 99, codes(1), normal(1, 8) / 99, codes(1, 8)]
    yield microsoft("DynamicQuantizeLSTM", tokens, *cell, hidden_size=2, direction="reverse", outputs=3)
    yield microsoft("QGemm", *left, *right, np.int32([1, 2, 3]), *steps)
    packed = [codes(3, 2, 2), normal(3, 2), codes(3, 1), np.int32([0, 1] * 4), normal(3)]
    yield microsoft(
        "MatMulBnb4", normal(2, 128), codes(2560), normal(80), K=128, N=40, block_size=64, quant_type=1
    )
    yield microsoft("MatMulNBits", tokens, *packed, K=8, N=3, bits=4, block_size=4)
    yield microsoft(
        "MatMulNBits", normal(2, 128), codes(40, 4, 16), normal(40, 4), K=128, N=40, block_size=32
    )
    yield microsoft(
        "GatherBlockQuantized", codes(3, 16), np.int64([2, 0]), normal(3, 2), codes(3, 1), block_size=16
    )
    yield microsoft("QLinearConv", *image, codes(2, 5, 3, 3), *steps, *steps, channels_last=1)
    yield from (microsoft(f"QLinear{op}", *image, *image, *steps) for op in ("Add", "Mul"))
    yield from (microsoft(f"QLinear{op}", *image, *steps) for op in ("LeakyRelu", "Sigmoid"))
    yield microsoft("QLinearGlobalAveragePool", *image, *steps, channels_last=1)
    # An even number of taps would put a quarter of the averages on a tie.
    yield microsoft("QLinearAveragePool", *image, *steps, channels_last=1, kernel_shape=[3, 1])
    yield microsoft("QLinearReduceMean", *image, *steps, axes=[1])
    yield microsoft("QLinearConcat", *steps, *image, *image, axis=1)
    yield microsoft("QLinearWhere", normal(5) > 0, *image, *image, *steps)
    softmax = microsoft("QLinearSoftmax", *image, *steps)
    softmax.model.graph.node[0].attribute.add(name="opset", type="INT", i=13)
    yield softmax
    for op in ("MoE", "QMoE", "Tokenizer", "ExpandDims"):
        case = microsoft_cases.case_of(op, 0)
        yield example(case.model, case.feeds)


def from_ml():
    def ml(op, *inputs, **settings):
        return single(f"ai.onnx.ml.{op}", *inputs, **settings)

    rows, three, labels = normal(4, 3), [0.5, -1.0, 2.0], [7, 3, 9]
    yield ml("Scaler", rows, offset=three, scale=three)
    yield ml("Imputer", rows, imputed_value_floats=three)
    yield ml("Normalizer", rows, norm="L2")
    yield ml("FeatureVectorizer", rows, rows, inputdimensions=[2, 4])
    yield ml("CategoryMapper", np.int64([3, 4]), cats_int64s=labels, cats_strings=list("abc"))
    yield ml("OneHotEncoder", np.int64([3, 4]), cats_int64s=labels)
    yield ml("LinearRegressor", rows, coefficients=three, intercepts=[1.0])
    yield ml("LinearClassifier", rows, coefficients=three * 3, classlabels_ints=labels, outputs=2)
    vectors = {"support_vectors": three * 3, "kernel_type": "RBF", "kernel_params": three}
    yield ml("SVMRegressor", rows, n_supports=3, coefficients=three, rho=[1.0], **vectors)
    vectors |= {"vectors_per_class": [1, 1, 1], "rho": three, "prob_a": three, "prob_b": three}
    yield ml("SVMClassifier", rows, coefficients=three * 2, classlabels_ints=labels, outputs=2, **vectors)
    tree = {
        "nodes_treeids": [0] * 3,
        "nodes_nodeids": [0, 1, 2],
        "nodes_modes": ["BRANCH_LT", "LEAF", "LEAF"],
    }
    tree |= {"nodes_featureids": [2] * 3, "nodes_values": three}
    tree |= {"nodes_truenodeids": [1] * 3, "nodes_falsenodeids": [2] * 3}
    votes = {"treeids": [0] * 3, "nodeids": [1, 2, 2], "ids": [0, 1, 2], "weights": three}
    targets, classes = ({f"{side}_{name}": x for name, x in votes.items()} for side in ("target", "class"))
    yield ml("TreeEnsembleRegressor", rows, n_targets=3, **tree, **targets)
    yield ml("TreeEnsembleClassifier", rows, classlabels_int64s=labels, outputs=2, **tree, **classes)


def from_the_standard():
    image, window = normal(2, 6, 7, 5), {"strides": [1, 2], "dilations": [2, 1], "pads": [1, 0, 1, 1]}
    yield single("MaxRoiPool", image, np.float32([[1, 0, 0, 4, 3]]), pooled_shape=[2, 3], spatial_scale=0.5)
    yield single("Multinomial", normal(2, 3), sample_size=4, dtype=TensorProto.INT64)
    yield single("RandomNormalLike", image, seed=1.0)
    yield from (single(op, shape=[2, 3]) for op in ("RandomNormal", "RandomUniform"))
    yield single("SimplifiedLayerNormalization", image, normal(5), outputs=2)
    yield from (single(op, image) for op in ("Mish", "Optional"))
    yield from (single(op, image, opset=8) for op in ("Affine", "ImageScaler"))
    yield single("Crop", image, border=[1, 2, 0, 1], opset=8)
    yield from from_ml()
    # The package's windows have one or two channels, which leaves out most of the tuned algorithms.
    yield single("Conv", normal(1, 16, 9, 10), normal(32, 16, 3, 3), normal(32), pads=[1, 1, 1, 1])
    yield single("ConvTranspose", image, normal(6, 4, 3, 3), group=2, output_padding=[0, 1], **window)
    for x in (image, np.float64(image)):
        yield from (
            single("Conv", x, x[0, :, :, :, None][:, : 6 // g, :3], group=g, **window) for g in (1, 2, 6)
        )
        yield single("MaxPool", x, kernel_shape=[3, 2], ceil_mode=1, outputs=2, **window)
        yield single("AveragePool", x, kernel_shape=[3, 2], opset=19, **window)
    text = """(float[] x, int64[] parts, int64 i) => (float[] y, float[] z, int64 n) {
        cut = SplitToSequence <axis = 1> (x, parts)
        less = SequenceErase (cut, i)
        y = ConcatFromSequence <axis = 1, new_axis = 0> (less)
        none = SequenceEmpty ()
        one = SequenceInsert (none, x)
        n = SequenceLength (one)
        two = SequenceConstruct (x, y)
        z = SequenceAt (two, i)
    }"""
    yield example(graphs.parse(text), {"x": image, "parts": np.int64([1, 2, 3]), "i": np.int64(1)})


def by_operator():
    """Each operator's name, without its domain, and the examples that use it."""
    found = defaultdict(list)
    for made in (*from_the_package(), *from_the_standard(), *from_microsoft()):
        for name in sorted({node.op_type for node in made.model.graph.node}):
            found[name].append(made)
    return dict(sorted(found.items()))
