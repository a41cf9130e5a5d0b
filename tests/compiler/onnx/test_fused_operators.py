"""The operators that ONNX Runtime's optimiser writes."""

import numpy as np
import pytest

import graphs
import ingot
from one_node import Fed, check, fed, feeds_of, model_of, run

TOKENS = Fed("n", "m", 8)
SCALE, SHIFT, BIAS = (graphs.normal(8, seed=seed) for seed in range(3))


@pytest.mark.parametrize("skip", [TOKENS, Fed(1, "m", 8), Fed("m", 8)])
@pytest.mark.parametrize(
    ("op", "parameters"),
    [("SkipLayerNormalization", [SCALE, SHIFT, BIAS]), ("SkipSimplifiedLayerNormalization", [SCALE, BIAS])],
)
def test_skip_layer_normalization(skip, op, parameters):
    check(f"com.microsoft.{op}", TOKENS, skip, parameters[0], epsilon=0.1)
    model = model_of(f"com.microsoft.{op}", TOKENS, skip, *parameters, outputs=4)
    model.graph.node[0].output[1:3] = ["", ""]
    del model.graph.output[1:3]
    graphs.check(model, feeds_of([TOKENS, skip]), jit=False)


def test_simplified_layer_normalization():
    check("SimplifiedLayerNormalization", TOKENS, SCALE, epsilon=1e-6, outputs=2)


@pytest.mark.parametrize("op", ["LayerNormalization", "SimplifiedLayerNormalization"])
def test_a_stash_type_of_zero_is_the_default(op):
    check(op, TOKENS, SCALE, stash_type=0)


@pytest.mark.parametrize("negative", [0, 1, 8])
def test_a_negative_id_is_an_error(negative):
    ids, table = fed([[0, 1]], np.int32), graphs.normal(2, 8)
    inputs = [ids, ids, table, table, table, SCALE, SHIFT, None, ids]
    inputs[negative] = fed([[0, -1]], np.int32)
    with pytest.raises(ingot.Error, match=r"tested.*negative"):
        run("com.microsoft.EmbedLayerNormalization", *inputs)


@pytest.mark.parametrize("places", [None, fed([[2, 1, 0], [4, 4, 3]], np.int32)])
def test_embed_layer_normalization(places):
    ids, segments, mask = (
        fed(rows, np.int32)
        for rows in ([[1, 9, 4], [0, 2, 2]], [[0, 0, 1], [1, 0, 0]], [[1, 1, 1], [1, 0, 0]])
    )
    words, positions, kinds = graphs.normal(10, 8), graphs.normal(5, 8), graphs.normal(2, 8)
    op = "com.microsoft.EmbedLayerNormalization"
    check(op, ids, segments, words, positions, kinds, SCALE, SHIFT, mask, places, outputs=3)
    check(op, ids, None, words, positions, None, SCALE, SHIFT, None, places, outputs=2)


@pytest.mark.parametrize(
    ("op", "bias"),
    [("Gelu", []), ("FastGelu", []), ("FastGelu", [BIAS]), ("BiasGelu", [BIAS]), ("QuickGelu", [])],
)
def test_gelu(op, bias):
    check(f"com.microsoft.{op}", TOKENS, *bias)


def test_fused_matmul():
    op = "com.microsoft.FusedMatMul"
    check(op, Fed("n", "k", "m"), Fed(5, "k"), transA=1, transB=1, alpha=0.3)
    check(op, Fed("m", "n", 2, "k"), Fed(5, "n", 2, "k"), transBatchA=1, transBatchB=1, transB=1)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [("Relu", []), ("Tanh", []), ("Sigmoid", []), ("LeakyRelu", [0.2]), ("HardSigmoid", [0.3, 0.4])],
)
def test_fused_activations(name, parameters):
    listed = {"activation_params": parameters} if parameters else {}
    conv = [Fed("n", 3, "m", "k"), graphs.normal(8, 3, 3, 3), BIAS, Fed("n", 8, "m", "k")]
    check("com.microsoft.FusedConv", *conv, pads=[1, 1, 1, 1], activation=name, **listed)
    named = dict(zip(["activation_alpha", "activation_beta"], parameters, strict=False))
    gemm = [Fed("m", 5), graphs.normal(8, 5), BIAS]
    check("com.microsoft.FusedGemm", *gemm, transB=1, alpha=0.5, activation=name, **named)


def test_fused_clip():
    conv = [Fed("n", 3, "m", "k"), graphs.normal(8, 3, 1, 1)]
    check("com.microsoft.FusedConv", *conv, activation="Clip", activation_params=[0.0, 1.5])


@pytest.mark.parametrize(
    ("name", "message"), [("Cos", "'Cos' is not"), ("ScaledTanh", "'alpha' of ScaledTanh")]
)
def test_an_activation_that_is_unknown_or_incomplete_is_refused_by_name(name, message):
    with pytest.raises(ingot.Error, match=message):
        run("com.microsoft.FusedGemm", Fed(2, 2), Fed(2, 2), activation=name)
