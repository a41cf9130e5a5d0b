"""What is checked and raced: each is an ONNX file, its seeded inputs, and the same function in PyTorch."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import torch

from .. import bandwidth, inputs
from ..catalogue import IMAGE_SIDE, Model
from ..export import export
from .sanitizer import Case

ROWS = 131072  # 512 MiB a tensor: far beyond any L2, and long beside the cost of a call
FEW_ROWS = 300
TOKENS = 128
SMALL_BERT = {"num_hidden_layers": 1, "hidden_size": 64, "num_attention_heads": 2, "intermediate_size": 128}


@dataclass(frozen=True)
class Subject:
    case: Case
    function: Callable[..., object] | None = None  # takes the feeds in their order; None if it is not raced


def _rms_norm(x: torch.Tensor, z: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    r = x + z
    return r / torch.sqrt((r * r).mean(-1, keepdim=True) + 0.5) * v


def _rotary(x: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    first, second = x.chunk(2, 1)
    return x * v + torch.cat((-second, first), 1) * 0.5


# As a PyTorch user would write bandwidth.GRAPHS.
FORMULAS = {
    "add": lambda x, z: x + z,
    "residual + RMSNorm": _rms_norm,
    "layer norm": lambda x, v: torch.nn.functional.layer_norm(x, v.shape, v, eps=0.5),
    "scaled, masked softmax": lambda x, v: torch.softmax(x * 0.5 + v, -1),
    "rotary embedding": _rotary,
    "gated SiLU": lambda x, z: torch.nn.functional.silu(x) * z,
    "sum of squares over the outer axis": lambda x, z: (x - z).square().sum(0, keepdim=True),
}


def _memory_bound(name: str, folder: Path, small: bool) -> Subject:
    job = bandwidth.write_job(bandwidth.GRAPHS[name], folder, FEW_ROWS if small else ROWS)
    return Subject(Case(job.path, job.feeds), FORMULAS[name])


def _exported(model: Model, folder: Path, size: int) -> Subject:
    path = folder / "model.onnx"
    with warnings.catch_warnings(action="ignore"):  # the tracer's would break up the table
        network = export(model, str(path))
    feeds = inputs.seeded(model.task, inputs.read_signature(path), 1, size)
    return Subject(Case(path, {name: feeds[name] for name in network.inputs}), network.module.eval())


def _resnet(folder: Path, small: bool) -> Subject:
    source = "resnet18" if small else "resnet50"
    return _exported(Model(source, "torchscript", "image", "torchvision", source, False), folder, IMAGE_SIDE)


def _bert(folder: Path, small: bool) -> Subject:
    import transformers

    transformers.utils.logging.disable_progress_bar()
    torch.manual_seed(0)
    transformers.BertModel(transformers.BertConfig(**SMALL_BERT if small else {})).save_pretrained(folder)
    subject = _exported(Model("bert", "torchscript", "encoder", "transformers", str(folder)), folder, TOKENS)
    subject.function.model.pooler = None  # the export leaves it out, so PyTorch is not to pay for it
    return subject


def _saved(folder: Path, text: str, **weights: np.ndarray) -> Path:
    header = '<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>'
    model = onnx.parser.parse_model(f"{header} g {text}")
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(array, name) for name, array in weights.items()
    )
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def _narrow_weights(folder: Path, small: bool) -> Subject:
    """Few rows and many, for the thin kernel and the tiles."""
    random = np.random.default_rng(0)
    side = 128 if small else 1024
    layers = """{0}h = MatMul ({0}, wide)
        {0}q = QuantizeLinear ({0}, step)  {0}i = MatMulInteger ({0}q, bytes)
        {0}n = com.microsoft.MatMulNBits <K = {1}, N = {1}, block_size = 32, bits = 4> ({0}, codes, scales)"""
    text = f"""(float[m, {side}] a, float[n, {side}] b) =>
        (float[] ah, int32[] ai, float[] an, float[] bh, int32[] bi, float[] bn) {{
        wide = Cast <to = 1> (halves)  {layers.format("a", side)}  {layers.format("b", side)} }}"""
    path = _saved(
        folder,
        text,
        halves=np.float16(random.standard_normal((side, side))),
        bytes=random.integers(-128, 128, (side, side), np.int8),
        codes=random.integers(0, 256, (side, side // 32, 16), np.uint8),
        scales=random.random(side * side // 32, np.float32),
        step=np.array(1 / 32, np.float32),
    )
    rows = {"a": 3, "b": FEW_ROWS}
    return Subject(
        Case(path, {name: random.standard_normal((rows[name], side), np.float32) for name in rows})
    )


def _stream(folder: Path, small: bool) -> Subject:
    """Its cache outgrows its room twice."""
    text = """(float[1, 4, p, 64] past, float[1, 4, s, 64] x) => (float[] present, float[] y) {
        present = Concat <axis = 2> (past, x)  keys = Transpose <perm = [0, 1, 3, 2]> (present)
        y = MatMul (x, keys) }"""
    feeds = {"x": np.random.default_rng(0).standard_normal((1, 4, 20, 64), np.float32)}
    return Subject(Case(_saved(folder, text), feeds, steps=12))


def _image_operator(folder: Path, small: bool) -> Subject:
    side = 32 if small else IMAGE_SIDE
    shape = f"float[batch, 3, {side}, {side}]"
    path = _saved(folder, f"({shape} x) => ({shape} y) {{ y = Identity (x) }}")
    random = np.random.default_rng(0)
    frames = [
        random.integers(0, 256, (*random.integers(side // 2, 4 * side, 2), 3), np.uint8) for _ in range(8)
    ]
    preprocess = {"crop": "random", "flip": True, "interpolation": "bicubic", "mean": 0.45, "std": 0.225}
    return Subject(Case(path, {"x": frames}, preprocess))


NETWORKS = {"resnet50": _resnet, f"bert-base-{TOKENS}": _bert}
MAKERS: dict[str, Callable[[Path, bool], Subject]] = {
    **NETWORKS,
    **{name: partial(_memory_bound, name) for name in bandwidth.GRAPHS},
    "image operator": _image_operator,
    "narrow weights": _narrow_weights,
    "stream": _stream,
}
