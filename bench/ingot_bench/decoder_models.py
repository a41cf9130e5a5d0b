"""The language models of `decoders`, and how their ONNX files are made."""

import json
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnx

from . import store
from .catalogue import SMOLLM2_CONCAT, Model

SMOLLM2 = SMOLLM2_CONCAT.source
BLOCK = 32  # weights to a scale
POSITIONS = 8192
ROPE_BASE = 100_000
EPSILON = 1e-5


@dataclass(frozen=True)
class Sizes:
    """Of a Llama whose embedding is its output layer."""

    layers: int
    heads: int
    kv_heads: int
    head_size: int
    intermediate: int
    vocabulary: int

    @property
    def hidden(self) -> int:
        return self.heads * self.head_size

    @property
    def layer_matrices(self) -> dict[str, tuple[int, int]]:
        """Their outputs and inputs, under onnxruntime-genai's names."""
        return {
            "attn.qkv_proj": ((self.heads + 2 * self.kv_heads) * self.head_size, self.hidden),
            "attn.o_proj": (self.hidden, self.hidden),
            "mlp.gate_proj": (self.intermediate, self.hidden),
            "mlp.up_proj": (self.intermediate, self.hidden),
            "mlp.down_proj": (self.hidden, self.intermediate),
        }

    @property
    def weights(self) -> int:
        in_layer = sum(outputs * inputs for outputs, inputs in self.layer_matrices.values())
        return self.layers * in_layer + self.vocabulary * self.hidden

    @property
    def cached_per_token(self) -> int:
        return 2 * self.layers * self.kv_heads * self.head_size


@dataclass(frozen=True)
class Decoder:
    sizes: Sizes
    weights: str  # int4, float16 or float32
    source: Callable[[Path], None] | Model  # what fills a folder for onnxruntime-genai, or another export
    trained: bool = True


def _export(precision: str, folder: Path) -> None:
    # For a CPU the builder writes float16 without GroupQueryAttention, and ONNX Runtime fails at a step.
    provider = "cuda" if precision == "fp16" else "cpu"
    builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-m", SMOLLM2, "-e", provider]
    with tempfile.TemporaryDirectory() as scratch:
        options = ["-p", precision, "-o", folder, "-c", scratch, "--extra_options", "hf_token=false"]
        store.run_to_make(folder.name, *builder, *options)


def _seeded_weights(sizes: Sizes) -> dict[str, np.ndarray]:
    random = np.random.default_rng(0)
    matrices = {"lm_head": (sizes.vocabulary, sizes.hidden)}
    norms = [f"model.layers.{sizes.layers}.final_norm"]
    for layer in range(sizes.layers):
        matrices |= {f"model.layers.{layer}.{name}": shape for name, shape in sizes.layer_matrices.items()}
        norms += [f"model.layers.{layer}.input", f"model.layers.{layer}.post_attention"]
    weights = {f"{name}_layernorm.weight": np.float32(random.uniform(0.5, 1, sizes.hidden)) for name in norms}
    for name, (outputs, inputs) in matrices.items():
        blocks = (outputs, inputs // BLOCK)
        nibbles = random.bit_generator.random_raw(outputs * inputs // 16).view(np.uint8)
        weights[f"{name}.MatMul.weight_Q4"] = nibbles.reshape(*blocks, BLOCK // 2)
        # Either sign, since the nibbles' mean is not their zero; and exact in GGUF's half precision.
        scales = random.uniform(-0.3, 0.3, blocks) / np.sqrt(inputs)
        weights[f"{name}.MatMul.weight_scales"] = scales.astype(np.float16).astype(np.float32)
    return weights


def _graph_text(sizes: Sizes) -> str:
    """The nodes that onnxruntime-genai's builder writes for a Llama in 4 bits."""

    def product(source: str, name: str, outputs: int, inputs: int) -> str:
        return f"""com.microsoft.MatMulNBits <K={inputs}, N={outputs}, bits=4, block_size={BLOCK},
            accuracy_level=4> ({source}, "{name}.MatMul.weight_Q4", "{name}.MatMul.weight_scales")"""

    def norm(result: str, total: str, residual: str, update: str, name: str) -> str:
        return f"""{result}, "", "", {total} = com.microsoft.SkipSimplifiedLayerNormalization
            <epsilon={EPSILON}> ({residual}, {update}, "model.layers.{name}_layernorm.weight")"""

    def layer(n: int) -> str:
        def project(source: str, name: str) -> str:
            return product(source, f"model.layers.{n}.{name}", *sizes.layer_matrices[name])

        following = f"{n + 1}.{'input' if n + 1 < sizes.layers else 'final_norm'}"
        return f"""qkv{n} = {project(f"normed{n}", "attn.qkv_proj")}
            attended{n}, "present.{n}.key", "present.{n}.value" = com.microsoft.GroupQueryAttention
                <num_heads={sizes.heads}, kv_num_heads={sizes.kv_heads}, do_rotary=1>
                (qkv{n}, "", "", "past_key_values.{n}.key", "past_key_values.{n}.value", last32, total32,
                cos_cache, sin_cache)
            mixed{n} = {project(f"attended{n}", "attn.o_proj")}
            {norm(f"inner{n}", f"middle{n}", f"x{n}", f"mixed{n}", f"{n}.post_attention")}
            gate{n} = {project(f"inner{n}", "mlp.gate_proj")}
            up{n} = {project(f"inner{n}", "mlp.up_proj")}
            sigmoid{n} = Sigmoid (gate{n})
            silu{n} = Mul (gate{n}, sigmoid{n})
            gated{n} = Mul (silu{n}, up{n})
            down{n} = {project(f"gated{n}", "mlp.down_proj")}
            {norm(f"normed{n + 1}", f"x{n + 1}", f"middle{n}", f"down{n}", following)}"""

    def caches(prefix: str, length: str) -> str:
        kind = f"float[batch, {sizes.kv_heads}, {length}, {sizes.head_size}]"
        parts = (f"{n}.{part}" for n in range(sizes.layers) for part in ("key", "value"))
        return ", ".join(f'{kind} "{prefix}.{part}"' for part in parts)

    return f"""<ir_version: 10, opset_import: ["": 22, "com.microsoft": 1]>
        decoder (int64[batch, new] input_ids, int64[batch, total] attention_mask,
            {caches("past_key_values", "past")})
        => (float[batch, new, {sizes.vocabulary}] logits, {caches("present", "total")})
        <int64[1] ones = {{1}}, int64 one = {{1}},
            int64[2] rows = {{{sizes.vocabulary}, {sizes.hidden // 2}}}>
        {{
            lengths = ReduceSum <keepdims=0> (attention_mask, ones)
            last = Sub (lengths, ones)
            last32 = Cast <to=6> (last)
            shape = Shape (attention_mask)
            length = Gather (shape, one)
            total32 = Cast <to=6> (length)
            table = Reshape ("lm_head.MatMul.weight_Q4", rows)
            x0 = com.microsoft.GatherBlockQuantized <bits=4, block_size={BLOCK}, gather_axis=0,
                quantize_axis=1> (table, input_ids, "lm_head.MatMul.weight_scales")
            normed0 = SimplifiedLayerNormalization <epsilon={EPSILON}, axis=-1>
                (x0, "model.layers.0.input_layernorm.weight")
            {" ".join(map(layer, range(sizes.layers)))}
            logits = {product(f"normed{sizes.layers}", "lm_head", sizes.vocabulary, sizes.hidden)}
        }}"""


def write_seeded(sizes: Sizes, folder: Path) -> None:
    """Random nibbles are written as they are, which takes seconds where quantising would take minutes."""
    write_llama(sizes, _seeded_weights(sizes), folder)


def write_llama(sizes: Sizes, weights: dict[str, np.ndarray], folder: Path) -> None:
    """The weights are in 4 bits, under onnxruntime-genai's names."""
    model = onnx.parser.parse_model(_graph_text(sizes))
    angles = np.outer(
        np.arange(POSITIONS), ROPE_BASE ** -(np.arange(0, sizes.head_size, 2) / sizes.head_size)
    )
    weights = weights | {"cos_cache": np.float32(np.cos(angles)), "sin_cache": np.float32(np.sin(angles))}
    model.graph.initializer.extend(onnx.numpy_helper.from_array(weights[name], name) for name in weights)
    path = folder / store.MODEL_FILE
    onnx.save(model, path, save_as_external_data=True, location=f"{path.name}.data")
    decoder = {
        "filename": path.name,
        "head_size": sizes.head_size,
        "hidden_size": sizes.hidden,
        "num_attention_heads": sizes.heads,
        "num_hidden_layers": sizes.layers,
        "num_key_value_heads": sizes.kv_heads,
    }
    tokens = {"vocab_size": sizes.vocabulary, "bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 2}
    config = {"model": {"type": "llama", "context_length": POSITIONS, "decoder": decoder, **tokens}}
    (folder / "genai_config.json").write_text(json.dumps(config))


SMOLLM2_SIZES = Sizes(layers=30, heads=9, kv_heads=3, head_size=64, intermediate=1536, vocabulary=49152)
_BILLION = Sizes(layers=22, heads=16, kv_heads=4, head_size=128, intermediate=5632, vocabulary=32000)
_OPTIMUM = Model("smollm2", "published", "generator", "hub", SMOLLM2, file="onnx/model.onnx")
DECODERS = {
    "smollm2-int4": Decoder(SMOLLM2_SIZES, "int4", partial(_export, "int4")),
    "smollm2-float32": Decoder(SMOLLM2_SIZES, "float32", partial(_export, "fp32")),
    "smollm2-float16": Decoder(SMOLLM2_SIZES, "float16", partial(_export, "fp16")),
    SMOLLM2_CONCAT.name: Decoder(SMOLLM2_SIZES, "float32", SMOLLM2_CONCAT),
    _OPTIMUM.name: Decoder(SMOLLM2_SIZES, "float32", _OPTIMUM),
    "billion-int4": Decoder(_BILLION, "int4", partial(write_seeded, _BILLION), trained=False),
}


def fetch(name: str, folder: Path) -> Path:
    source = DECODERS[name].source
    if isinstance(source, Model):
        return store.fetch(source, folder)
    return store.made(folder / name, source) / store.MODEL_FILE
