"""The n-gram language model of docs/explain.md. `python word2vec.py FILE` saves it."""

import sys

import numpy as np
import onnx
from onnx import helper, numpy_helper

WORDS, EMBEDDING, HIDDEN = 2073, 32, 256
INPUTS = ["first", "second", "third", "fourth"]


def node(op, inputs, output, name, **attributes):
    return helper.make_node(op, inputs, [output], name, **attributes)


def build():
    """Four word ids look up one table, and predict the next word through one hidden layer."""
    nodes = [node("Gather", ["table", word], f"{word}_vector", f"/embed/{word}") for word in INPUTS]
    nodes += [
        node("Concat", [f"{word}_vector" for word in INPUTS], "context", "/embed/Concat", axis=1),
        node("Gemm", ["context", "hidden.weight", "hidden.bias"], "sums", "/hidden/Gemm"),
        node("Sigmoid", ["sums"], "hidden", "/hidden/Sigmoid"),
        node("Gemm", ["hidden", "predict.weight", "predict.bias"], "logits", "/predict/Gemm"),
        node("Softmax", ["logits"], "next_word", "/predict/Softmax"),
    ]
    shapes = {
        "table": (WORDS, EMBEDDING),
        "hidden.weight": (len(INPUTS) * EMBEDDING, HIDDEN),
        "hidden.bias": (HIDDEN,),
        "predict.weight": (HIDDEN, WORDS),
        "predict.bias": (WORDS,),
    }
    random = np.random.default_rng(0)
    graph = helper.make_graph(
        nodes,
        "word2vec",
        [helper.make_tensor_value_info(word, onnx.TensorProto.INT64, ["batch"]) for word in INPUTS],
        [helper.make_tensor_value_info("next_word", onnx.TensorProto.FLOAT, ["batch", WORDS])],
        [
            numpy_helper.from_array(random.normal(0, 0.1, shape).astype(np.float32), name)
            for name, shape in shapes.items()
        ],
    )
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 18)])


if __name__ == "__main__":
    onnx.save(build(), sys.argv[1])
