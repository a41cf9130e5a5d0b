"""Exports or converts one model of the catalogue: `python -m ingot_bench.export NAME FILE [BASE_FILE]`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import onnx

from . import inputs
from .accuracy import Tensors
from .catalogue import IMAGE_SIDE, MODELS, SMOLLM2_CONCAT, Model

if TYPE_CHECKING:
    from .networks import Network

TORCHSCRIPT_OPSET = 17  # the first with LayerNormalization
CALIBRATION_BATCH = 4
CALIBRATION_TOKENS = 128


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


def _quantize_blocks(path: str, base_path: str) -> None:
    """Symmetric blocks of 32, whose products may quantise their input, as onnxruntime-genai writes them."""
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(base_path, block_size=32, is_symmetric=True, accuracy_level=4)
    quantizer.process()
    quantizer.model.save_model_to_file(path)


def quantize(model: Model, path: str, base_path: str) -> None:
    """Weights of ±127 with a scale for each channel, and uint8 activations."""
    from onnxruntime import quantization

    if model.origin == "int4":
        _quantize_blocks(path, base_path)
        return
    weights = {"per_channel": True, "weight_type": quantization.QuantType.QInt8}
    if model.origin == "dynamic":
        quantization.quantize_dynamic(base_path, path, op_types_to_quantize=["MatMul", "Gather"], **weights)
        return
    size = IMAGE_SIDE if model.task == "image" else CALIBRATION_TOKENS
    feeds = [inputs.seeded(model.task, inputs.read_signature(Path(base_path)), CALIBRATION_BATCH, size)]

    class Calibration(quantization.CalibrationDataReader):
        def get_next(self) -> Tensors | None:
            return feeds.pop() if feeds else None

    # This folds batch norms and the exporter's Identity nodes, as ONNX Runtime advises.
    quantization.quant_pre_process(base_path, path, skip_symbolic_shape=True)
    forms = {"qdq": quantization.QuantFormat.QDQ, "qoperator": quantization.QuantFormat.QOperator}
    quantization.quantize_static(
        path,
        path,
        Calibration(),
        quant_format=forms[model.origin],
        op_types_to_quantize=None if model.task == "image" else ["MatMul"],
        activation_type=quantization.QuantType.QUInt8,
        **weights,
    )


if __name__ == "__main__":
    chosen = (MODELS | {SMOLLM2_CONCAT.name: SMOLLM2_CONCAT})[sys.argv[1]]
    make = export if not chosen.base else quantize if chosen.precision == "int8" else convert
    make(chosen, *sys.argv[2:])
