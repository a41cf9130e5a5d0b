"""A small model for the benchmark to run."""

import numpy as np
import onnx
import pytest


@pytest.fixture
def classifier(tmp_path):
    """An image model with eight classes, stored where the benchmark looks for ResNet-18."""
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        classifier (float[batch, 3, 224, 224] input) => (float[batch, 8] logits) {
            means = ReduceMean <axes = [2, 3], keepdims = 0> (input)
            logits = MatMul (means, weights)
        }
    """)
    weights = np.random.default_rng(0).standard_normal((3, 8), np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "weights"))
    path = tmp_path / "resnet18-torchscript" / "model.onnx"
    path.parent.mkdir()
    onnx.save(model, path)
    return path
