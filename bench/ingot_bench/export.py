"""Exports or converts one model of the catalogue: `python -m ingot_bench.export NAME FILE [BASE_FILE]`."""

import sys
from typing import TYPE_CHECKING

import onnx

from .catalogue import MODELS, Model

if TYPE_CHECKING:
    from .networks import Network

TORCHSCRIPT_OPSET = 17  # the first with LayerNormalization


def export(model: Model, path: str) -> "Network":
    import torch

    from .networks import BUILDERS, Adapter

    torch.set_num_threads(1)  # the seeded batch-norm statistics are then the same on any number of cores
    torch.manual_seed(0)
    network = BUILDERS[model.task](model)
    examples = tuple(example for example, _ in network.inputs.values())
    axes = {name: free for name, (_, free) in network.inputs.items()}
    if model.origin == "dynamo":
        shapes = tuple(axes.values())
        variadic = isinstance(network.module, Adapter)
        options = {"dynamo": True, "dynamic_shapes": (shapes,) if variadic else shapes}
    else:
        options = {
            "dynamo": False,
            "opset_version": TORCHSCRIPT_OPSET,
            "dynamic_axes": axes | network.outputs,
        }
    torch.onnx.export(
        network.module.eval(),
        examples,
        path,
        input_names=list(network.inputs),
        output_names=list(network.outputs),
        **options,
    )
    return network


def convert(model: Model, path: str, base_path: str) -> None:
    from onnxruntime.transformers import float16, onnx_model, optimizer

    if model.origin == "optimised":
        # Level 0 leaves out the rewrites that depend on this CPU.
        converted = optimizer.optimize_model(base_path, model_type="bert", opt_level=0)
    else:
        converted = onnx_model.OnnxModel(float16.convert_float_to_float16(onnx.load(base_path)))
    converted.save_model_to_file(path)


if __name__ == "__main__":
    chosen = MODELS[sys.argv[1]]
    (convert if chosen.base else export)(chosen, *sys.argv[2:])
