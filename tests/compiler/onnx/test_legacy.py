"""The experiments of ONNX's first opsets, and files that ONNX Runtime saved in its own layout."""

import pytest

import graphs
import ingot
from one_node import Fed, check, model_of, run

IMAGE = Fed("n", 3, "m", "k")


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("Affine", {"alpha": 0.5, "beta": -2.0}),
        ("ImageScaler", {"scale": 0.25, "bias": [1.0, -2.0, 3.0]}),
        ("Crop", {"border": [1, 2, 0, 3]}),
        ("Crop", {"border": [2, 1, 0, 0], "scale": [5, 3]}),
    ],
)
def test_experiments(op, attributes):
    check(op, IMAGE, opset=8, **attributes)


@pytest.mark.parametrize("attributes", [{"border": [4, 0, 4, 0]}, {"border": [0] * 4, "scale": [8, 1]}])
def test_a_crop_past_the_image(attributes):
    with pytest.raises(ingot.InputError, match="'tested'"):
        run("Crop", IMAGE, opset=8, **attributes)


def test_a_file_in_onnx_runtimes_layout_is_refused_with_advice():
    with pytest.raises(ingot.UnsupportedError, match="use the original model"):
        graphs.load(model_of("com.microsoft.nchwc.ReorderInput", IMAGE))
