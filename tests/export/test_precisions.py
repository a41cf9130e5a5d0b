"""Libraries of quantised models, and of float ones at a lower precision."""

import numpy as np
import pytest

import graphs
import ingot
from libraries import assert_identical, compile_model, network
from microsoft_cases import case_of
from quantized import Qdq


def quantized_network():
    g = Qdq(weights=np.uint8)
    x = g.input("n", 32, 16, 16)
    y = g.rounded(g.conv(x, 32, 1, 3, 3, group=32, pads=[1, 1, 1, 1]))
    y = g.rounded(g.op("Add", g.rounded(g.conv(y, 32, 32, 3, 3, pads=[1, 1, 1, 1])), x), 1 / 4)
    y = g.rounded(g.op("MaxPool", y, kernel_shape=[2, 2]), 1 / 4)
    y = g.rounded(g.op("Tanh", g.conv(y, 7, 32, 1, 1)))
    return g.model(g.op("MatMul", y, y)), g.feeds(n=2)


def test_a_quantised_model(tmp_path):
    model, feeds = quantized_network()
    opened = ingot.load_compiled(compile_model(model, tmp_path / "model.so"))
    assert_identical(opened.run(feeds), graphs.load(model).run(feeds))


@pytest.mark.parametrize("op", ["DynamicQuantizeLSTM", "QAttention", "QEmbedLayerNormalization"])
def test_a_fused_quantised_operator(op, tmp_path):
    case = case_of(op, 1)
    case.fed = (0,)
    opened = ingot.load_compiled(compile_model(case.model, tmp_path / "model.so"))
    assert_identical(opened.run(case.feeds), graphs.load(case.model).run(case.feeds))


@pytest.mark.parametrize("precision", ["int8", "bfloat16"])
def test_a_lower_precision(precision, tmp_path):
    model, feeds = network(), {"x": graphs.normal(2, 3, 12, 9)}
    try:
        library = compile_model(model, tmp_path / "model.so", precision=precision)
    except ingot.Error as error:
        assert precision == "bfloat16" and "needs AVX-512 BF16" in str(error)
        pytest.skip(str(error))
    assert_identical(
        ingot.load_compiled(library).run(feeds), graphs.load(model, precision=precision).run(feeds)
    )


def test_a_target_without_bfloat16_refuses_it(tmp_path):
    with pytest.raises(ingot.Error, match="needs AVX-512 BF16, which avx512-vnni lacks"):
        compile_model(network(), tmp_path / "model.so", precision="bfloat16", target="avx512-vnni")
