"""The folders that the manual's export commands make, from the same trained weights, but with no PyTorch."""

import json
import shutil

import ml_dtypes  # noqa: F401, with which NumPy reads bfloat16
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

import graphs
from ingot_bench import decoder_models


def weights_of(repository):
    stored = load_file(hf_hub_download(repository, "model.safetensors"))
    return {name: array.astype(np.float32) for name, array in stored.items()}


def copy_files(repository, names, folder):
    folder.mkdir()
    for name in names:
        shutil.copyfile(hf_hub_download(repository, name), folder / name)


def resnet(repository, folder):
    """As optimum exports it: each batch norm is folded into its convolution."""
    copy_files(repository, ["config.json", "preprocessor_config.json"], folder)
    trained, nodes, weights = weights_of(repository), [], {}

    def add(operator, module, *inputs, **attributes):
        name = f"{module}/{operator}"
        nodes.append(graphs.node(operator, inputs, [f"{name}_output_0"], name=name, **attributes))
        return nodes[-1].output[0]

    def conv(x, module, stride, relu=True):
        path = module.strip("/").replace("/layer/layer.", "/layer.").replace("/", ".")
        parts = "weight", "bias", "running_mean", "running_var"
        gain, shift, mean, variance = (trained[f"{path}.normalization.{part}"] for part in parts)
        scale, filters = gain / np.sqrt(variance + np.float32(1e-5)), trained[f"{path}.convolution.weight"]
        folded = {
            f"{path}.weight": filters * scale[:, None, None, None],
            f"{path}.bias": shift - mean * scale,
        }
        weights.update(folded)
        window = {"strides": [stride] * 2, "pads": [filters.shape[-1] // 2] * 4}
        x = add("Conv", f"{module}/convolution", x, *folded, **window)
        return add("Relu", f"{module}/activation", x) if relu else x

    x = conv("pixel_values", "/resnet/embedder/embedder", 2)
    x = add("MaxPool", "/resnet/embedder/pooler", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, depth in enumerate(json.loads((folder / "config.json").read_text())["depths"]):
        for layer in range(depth):
            module, stride = f"/resnet/encoder/stages.{stage}/layers.{layer}", 2 if stage and not layer else 1
            y = conv(conv(x, f"{module}/layer/layer.0", 1), f"{module}/layer/layer.1", stride)
            y = conv(y, f"{module}/layer/layer.2", 1, relu=False)
            x = x if layer else conv(x, f"{module}/shortcut", stride, relu=False)
            x = add("Relu", f"{module}/activation", add("Add", module, y, x))
    x = add("Flatten", "/classifier/classifier.0", add("GlobalAveragePool", "/resnet/pooler", x))
    head = {name: trained[name] for name in ("classifier.1.weight", "classifier.1.bias")}
    add("Gemm", "/classifier/classifier.1", x, *head, transB=1)
    nodes[-1].output[0] = "logits"
    images = {"pixel_values": (np.float32, ["batch_size", "num_channels", "height", "width"])}
    graphs.save(graphs.build(nodes, images, ["logits"], weights | head), folder)


def in_4_bits(name, matrix):
    """A block's weight of the largest magnitude becomes -8, as in ONNX Runtime's quantiser."""
    blocks = matrix.reshape(len(matrix), -1, decoder_models.BLOCK)
    scales = np.take_along_axis(blocks, np.abs(blocks).argmax(2)[..., None], 2) / np.float32(-8)
    codes = np.clip(np.rint(blocks / np.where(scales, scales, 1)) + 8, 0, 15).astype(np.uint8)
    nibbles = codes[..., ::2] | codes[..., 1::2] << 4
    return {f"{name}.MatMul.weight_Q4": nibbles, f"{name}.MatMul.weight_scales": scales[..., 0]}


def smollm2(repository, folder):
    """As onnxruntime-genai's builder exports it in 4 bits."""
    copy_files(repository, ["tokenizer.json", "tokenizer_config.json"], folder)
    trained, sizes = weights_of(repository), decoder_models.SMOLLM2_SIZES
    weights = {name: array for name, array in trained.items() if name.endswith("_layernorm.weight")}
    weights[f"model.layers.{sizes.layers}.final_norm_layernorm.weight"] = trained["model.norm.weight"]
    weights |= in_4_bits("lm_head", trained["model.embed_tokens.weight"])
    parts = {
        "attn.qkv_proj": [f"self_attn.{letter}_proj" for letter in "qkv"],
        "attn.o_proj": ["self_attn.o_proj"],
    }
    for layer in (f"model.layers.{number}" for number in range(sizes.layers)):
        for name in sizes.layer_matrices:
            rows = [trained[f"{layer}.{part}.weight"] for part in parts.get(name, [name])]
            weights |= in_4_bits(f"{layer}.{name}", np.concatenate(rows))
    decoder_models.write_llama(sizes, weights, folder)


BY_REPOSITORY = {"microsoft/resnet-50": resnet, "HuggingFaceTB/SmolLM2-135M-Instruct": smollm2}
