"""What the models are fed: seeded tensors and signals, photos and sentences."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from . import BenchError, downloads, signals
from .accuracy import Tensors
from .catalogue import IMAGE_SIDE, Size, Task

PHOTO_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp"}
IMAGENET_RESIZE = 256
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_STD = np.array([0.229, 0.224, 0.225], np.float32)
WORD_TOKENS = (1000, 30000)  # ordinary words in both BERT's vocabulary and GPT-2's
PHONEMES = (1, 130)  # Piper's identifiers
ENCODED_LENGTH = 100  # of the encoder's result that a decoder attends to
CACHE_PREFIX = "past_key_values"
RECORDING_RATE = 16000
STATE_WIDTH = 128
WINDOW_SECONDS = 0.036  # 32 ms of new sound, after 4 ms of the last window
STEP_SECONDS = 0.032


@dataclass(frozen=True)
class Port:
    dtype: np.dtype
    shape: list[int | str]  # sizes and symbols


Signature = dict[str, Port]


def read_signature(path: Path) -> Signature:
    graph = onnx.load(path, load_external_data=False).graph
    types = {value.name: value.type.tensor_type for value in graph.input}
    return {
        name: Port(
            onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type),
            [dim.dim_param or dim.dim_value for dim in tensor.shape.dim],
        )
        for name, tensor in types.items()
    }


def symbol_sizes(signature: Signature, feeds: Tensors) -> dict[str, int]:
    """Paddle's "?" is no symbol: it stands for several sizes at once."""
    return {
        symbol: size
        for name, port in signature.items()
        for symbol, size in zip(port.shape, feeds[name].shape, strict=True)
        if isinstance(symbol, str) and symbol != "?"
    }


def seeded(task: Task, signature: Signature, batch: int, size: Size) -> Tensors:
    """A model with no batch axis gets one item whatever `batch` is."""
    random = np.random.default_rng(np.hstack([batch, size]))
    height, width = np.broadcast_to(size, 2).tolist()
    match task:
        case "image" | "scene":
            return _only_feed(signature, random.standard_normal((batch, 3, height, width), np.float32))
        case "detector":
            return _only_feed(signature, signals.patches(random, height, width))
        case "page" | "line":
            return _only_feed(signature, [signals.printed_text(random, height, width) for _ in range(batch)])
        case "encoder" | "decoder":
            tokens = random.integers(*WORD_TOKENS, (batch, size), np.int64)
            return _text_feeds(signature, tokens, np.ones_like(tokens))
        case "generator":
            return generator_feeds(signature, batch, tokens=1, past=size)
        case "spectrogram":
            (port,) = signature.values()
            return _only_feed(signature, random.uniform(-1, 1, (batch, port.shape[1], size)))
        case "voice":
            return {
                "input": random.integers(*PHONEMES, (batch, size), np.int64),
                "input_lengths": np.linspace(size, size / 2, batch).round().astype(np.int64),
                "scales": np.float32([0, 1, 0]),  # of the noise, the length, and the durations' noise
            }
        case "stream":
            return stream_feeds(batch, rate=size, steps=1)[0]
        case "recording":
            state = np.zeros((1, 1, STATE_WIDTH), np.float32)
            return {"input": _windows(random, RECORDING_RATE, size), "h": state, "c": state}
        case "vector":
            return _only_feed(signature, random.standard_normal((batch, size)))


def generator_feeds(signature: Signature, batch: int, tokens: int, past: int) -> Tensors:
    random = np.random.default_rng([batch, tokens, past])
    sizes = {"batch": batch, "sequence": tokens, "past": past, "total": past + tokens}
    sizes["encoded"] = ENCODED_LENGTH + batch
    feeds = {}
    for name, port in signature.items():
        shape = [sizes.get(dim, dim) for dim in port.shape]
        if name == "input_ids":
            feeds[name] = random.integers(*WORD_TOKENS, shape, np.int64)
        elif name == "attention_mask":
            feeds[name] = np.ones(shape, np.int64)
        else:
            feeds[name] = 0.25 * random.standard_normal(shape, np.float32)
    return feeds


def stream_feeds(batch: int, rate: int, steps: int) -> list[Tensors]:
    """Consecutive windows of sound, each with the initial state."""
    random = np.random.default_rng([batch, rate])
    windows = np.stack([_windows(random, rate, steps) for _ in range(batch)], axis=1)
    state = np.zeros((2, batch, STATE_WIDTH), np.float32)
    return [{"input": window, "state": state, "sr": np.array(rate, np.int64)} for window in windows]


def list_photos(folder: Path) -> list[Path]:
    files = sorted(file for file in folder.iterdir() if file.suffix.lower() in PHOTO_SUFFIXES)
    if not files:
        raise BenchError(f"{folder} holds no JPEG, PNG or WebP file")
    return files


def photos(signature: Signature, files: list[Path]) -> Tensors:
    return _only_feed(signature, [_prepare_photo(file) for file in files])


def sentences(signature: Signature, source: str, texts: list[str]) -> Tensors:
    """Tokenises with the tokenizer of the hub's model `source`, and pads to the longest text."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(downloads.from_hub(source, "tokenizer.json")))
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


def _windows(random: np.random.Generator, rate: int, count: int) -> np.ndarray:
    length, step = round(WINDOW_SECONDS * rate), round(STEP_SECONDS * rate)
    sound = signals.vowels(random, rate, length + (count - 1) * step)
    return np.lib.stride_tricks.sliding_window_view(sound, length)[::step].astype(np.float32, order="C")


def _only_feed(signature: Signature, values: np.ndarray | list[np.ndarray]) -> Tensors:
    ((name, port),) = signature.items()
    return {name: np.ascontiguousarray(values, port.dtype)}


def _text_feeds(signature: Signature, tokens: np.ndarray, mask: np.ndarray) -> Tensors:
    feeds = {"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(tokens)}
    return {name: feeds[name].astype(port.dtype) for name, port in signature.items()}
