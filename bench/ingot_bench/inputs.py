"""What the models are fed: seeded tensors, photos and sentences."""

from pathlib import Path

import numpy as np
import onnx

from . import BenchError
from .accuracy import Tensors
from .catalogue import IMAGE_SIDE, Task

# For each input of a model, the symbol that names each axis, or "" where the size is fixed.
Signature = dict[str, list[str]]

PHOTO_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp"}
IMAGENET_RESIZE = 256
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_STD = np.array([0.229, 0.224, 0.225], np.float32)
WORD_TOKENS = (1000, 30000)  # ordinary words in both BERT's vocabulary and GPT-2's


def read_signature(path: Path) -> Signature:
    graph = onnx.load(path, load_external_data=False).graph
    return {value.name: [dim.dim_param for dim in value.type.tensor_type.shape.dim] for value in graph.input}


def symbol_sizes(signature: Signature, feeds: Tensors) -> dict[str, int]:
    return {
        symbol: size
        for name, symbols in signature.items()
        for symbol, size in zip(symbols, feeds[name].shape, strict=True)
        if symbol
    }


def seeded(task: Task, signature: Signature, batch: int, size: int) -> Tensors:
    random = np.random.default_rng([batch, size])
    if task == "image":
        return _image_feeds(signature, random.standard_normal((batch, 3, size, size), np.float32))
    tokens = random.integers(*WORD_TOKENS, (batch, size), np.int64)
    return _text_feeds(signature, tokens, np.ones_like(tokens))


def list_photos(folder: Path) -> list[Path]:
    files = sorted(file for file in folder.iterdir() if file.suffix.lower() in PHOTO_SUFFIXES)
    if not files:
        raise BenchError(f"{folder} holds no JPEG, PNG or WebP file")
    return files


def photos(signature: Signature, files: list[Path]) -> Tensors:
    return _image_feeds(signature, np.stack([_prepare_photo(file) for file in files]))


def sentences(signature: Signature, source: str, texts: list[str]) -> Tensors:
    """Tokenises with the tokenizer of the hub's model `source`, and pads to the longest text."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_pretrained(source)
    tokenizer.enable_padding()
    encodings = tokenizer.encode_batch(texts)
    tokens = np.array([encoding.ids for encoding in encodings], np.int64)
    mask = np.array([encoding.attention_mask for encoding in encodings], np.int64)
    return _text_feeds(signature, tokens, mask)


def _prepare_photo(file: Path) -> np.ndarray:
    """ImageNet's preparation: the short side to 256, the central 224 square, then normalised."""
    from PIL import Image, ImageOps

    with Image.open(file) as photo:
        upright = ImageOps.exif_transpose(photo).convert("RGB")
    resized = ImageOps.cover(upright, (IMAGENET_RESIZE, IMAGENET_RESIZE), Image.Resampling.BICUBIC)
    left, top = ((side - IMAGE_SIDE) // 2 for side in resized.size)
    pixels = np.asarray(resized.crop((left, top, left + IMAGE_SIDE, top + IMAGE_SIDE)), np.float32)
    return ((pixels / 255 - IMAGENET_MEAN) / IMAGENET_STD).transpose(2, 0, 1)


def _image_feeds(signature: Signature, images: np.ndarray) -> Tensors:
    (name,) = signature
    return {name: np.ascontiguousarray(images)}


def _text_feeds(signature: Signature, tokens: np.ndarray, mask: np.ndarray) -> Tensors:
    feeds = {"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(tokens)}
    return {name: feeds[name] for name in signature}
