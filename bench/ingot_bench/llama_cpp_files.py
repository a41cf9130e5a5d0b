"""llama.cpp, built for this processor, and GGUF files that hold the weights of the ONNX files."""

import os
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnx

from . import store
from .decoder_models import BLOCK, EPSILON, POSITIONS, ROPE_BASE, Sizes

VERSION = "0.3.38"
LEFT_OUT = ["COMMON", "TESTS", "TOOLS", "EXAMPLES", "SERVER", "APP"]


def _build(home: Path) -> None:
    """`pip install` would also compile the tools' common library, which takes as long as all the rest."""
    run = partial(store.run_to_make, home.name)
    with tempfile.TemporaryDirectory() as scratch:
        download = [sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary=llama-cpp-python"]
        run(*download, "--dest", scratch, f"llama-cpp-python=={VERSION}")
        source = Path(scratch, f"llama_cpp_python-{VERSION}")
        shutil.unpack_archive(f"{source}.tar.gz", scratch)
        vendored, build = source / "vendor" / "llama.cpp", source / "build"
        settings = ["CMAKE_BUILD_TYPE=Release", "GGML_NATIVE=ON", "BUILD_SHARED_LIBS=ON"]
        settings += ["CMAKE_BUILD_RPATH_USE_ORIGIN=ON", *(f"LLAMA_BUILD_{part}=OFF" for part in LEFT_OUT)]
        run("cmake", "-S", vendored, "-B", build, *(f"-D{setting}" for setting in settings))
        run("cmake", "--build", build, "--target", "llama", "--parallel", str(len(os.sched_getaffinity(0))))
        shutil.move(source / "llama_cpp", home)
        shutil.move(build / "bin", home / "llama_cpp" / "lib")
        shutil.move(vendored / "gguf-py" / "gguf", home)


def gguf_path(onnx_path: Path) -> Path:
    return onnx_path.parent / "gguf" / "model.gguf"


def prepare(onnx_path: Path, sizes: Sizes, folder: Path) -> None:
    """Makes the GGUF file, and lets this process and those that it starts import `llama_cpp`."""
    sys.path.insert(0, str(store.made(folder / f"llama-cpp-python-{VERSION}", _build)))
    path = gguf_path(onnx_path)
    store.made(path.parent, lambda draft: _convert(onnx_path, sizes, draft / path.name))


def q4_0_rows(nibbles: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """A byte of MatMulNBits holds two neighbours, and one of Q4_0 two weights half a block apart."""
    first, second = nibbles[..., : BLOCK // 4], nibbles[..., BLOCK // 4 :]
    blocks = np.empty((*nibbles.shape[:2], 2 + BLOCK // 2), np.uint8)
    blocks[..., :2] = scales.astype(np.float16).reshape(*nibbles.shape[:2], 1).view(np.uint8)
    blocks[..., 2::2] = (first & 0x0F) | (second << 4)
    blocks[..., 3::2] = (first >> 4) | (second & 0xF0)
    return blocks.reshape(len(blocks), -1)


def _convert(onnx_path: Path, sizes: Sizes, path: Path) -> None:
    import gguf

    weights = {
        tensor.name: tensor for tensor in onnx.load(onnx_path, load_external_data=False).graph.initializer
    }
    writer = gguf.GGUFWriter(path, "llama")

    def read(name: str) -> np.ndarray:
        return onnx.numpy_helper.to_array(weights[name], str(onnx_path.parent))

    def rows(name: str) -> np.ndarray:
        name += ".MatMul.weight"
        return read(name).T if name in weights else q4_0_rows(read(f"{name}_Q4"), read(f"{name}_scales"))

    def add(name: str, tensor: np.ndarray) -> None:
        kind = gguf.GGMLQuantizationType.Q4_0 if tensor.dtype == np.uint8 else None
        writer.add_tensor(f"{name}.weight", np.ascontiguousarray(tensor), raw_dtype=kind)

    def add_norm(name: str, source: str) -> None:
        add(name, read(f"{source}_layernorm.weight").astype(np.float32))

    def paired(matrix: np.ndarray) -> np.ndarray:
        """llama.cpp rotates neighbours, where the ONNX file rotates the two halves of a head."""
        halves = matrix.reshape(-1, 2, sizes.head_size // 2, matrix.shape[1])
        return halves.swapaxes(1, 2).reshape(matrix.shape)

    writer.add_tokenizer_model("none")
    writer.add_vocab_size(sizes.vocabulary)
    writer.add_context_length(POSITIONS)
    writer.add_block_count(sizes.layers)
    writer.add_embedding_length(sizes.hidden)
    writer.add_feed_forward_length(sizes.intermediate)
    writer.add_head_count(sizes.heads)
    writer.add_head_count_kv(sizes.kv_heads)
    writer.add_rope_freq_base(ROPE_BASE)
    writer.add_layer_norm_rms_eps(EPSILON)
    add("token_embd", rows("lm_head"))
    add_norm("output_norm", f"model.layers.{sizes.layers}.final_norm")
    for layer in range(sizes.layers):
        source, block = f"model.layers.{layer}", f"blk.{layer}"
        cuts = [sizes.hidden, sizes.hidden + sizes.kv_heads * sizes.head_size]
        query, key, value = np.split(rows(f"{source}.attn.qkv_proj"), cuts)
        add_norm(f"{block}.attn_norm", f"{source}.input")
        add(f"{block}.attn_q", paired(query))
        add(f"{block}.attn_k", paired(key))
        add(f"{block}.attn_v", value)
        add(f"{block}.attn_output", rows(f"{source}.attn.o_proj"))
        add_norm(f"{block}.ffn_norm", f"{source}.post_attention")
        for part in ("gate", "up", "down"):
            add(f"{block}.ffn_{part}", rows(f"{source}.mlp.{part}_proj"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
