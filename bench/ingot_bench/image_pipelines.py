"""The ways from files to a network's input that are compared. Each runs on one thread."""

import math
import random
from collections.abc import Callable
from pathlib import Path

import numpy as np

from .catalogue import IMAGE_SIDE
from .inputs import IMAGENET_MEAN, IMAGENET_RESIZE, IMAGENET_STD

SIZE = (IMAGE_SIDE, IMAGE_SIDE)
NORMAL = {"mean": IMAGENET_MEAN.tolist(), "std": IMAGENET_STD.tolist()}
SCALE = (1 / (255 * IMAGENET_STD))[:, None, None]
BIAS = (-IMAGENET_MEAN / IMAGENET_STD)[:, None, None]

Pass = Callable[[], object]  # over all the files, with new crops each time


def with_ingot(files: list[Path], fast: bool = False) -> Pass:
    from ingot import image

    loader = image.Loader(files, 16, SIZE, "random", flip=True, fast=fast, threads=1, **NORMAL)
    return lambda: sum(map(len, loader))


def with_torchvision(files: list[Path]) -> Pass:
    """As torchvision advises for speed: tensors, resized as uint8. The peers do not stack a batch."""
    import torch
    from torchvision.io import decode_image
    from torchvision.transforms import v2

    torch.set_num_threads(1)
    steps = v2.Compose(
        [
            v2.RandomResizedCrop(SIZE, antialias=True),
            v2.RandomHorizontalFlip(),
            v2.ToDtype(torch.float32, scale=True),
            v2.Normalize(**NORMAL, inplace=True),
        ]
    )
    return lambda: sum(len(steps(decode_image(str(file), mode="RGB"))) for file in files)


def with_pillow(files: list[Path], draft: bool = False) -> Pass:
    """`draft` lets the decoder scale down, as fast=True does."""
    from PIL import Image

    def prepare(file: Path) -> np.ndarray:
        with Image.open(file) as photo:
            full_width, full_height = photo.size
            left, top, width, height = _random_crop(*photo.size)
            if draft:
                photo.draft("RGB", (full_width * IMAGE_SIDE // width, full_height * IMAGE_SIDE // height))
            box = [edge * photo.width // full_width for edge in (left, top, left + width, top + height)]
            pixels = photo.crop(box).convert("RGB").resize(SIZE, Image.Resampling.BILINEAR)
        return _normalise(_random_flip(np.asarray(pixels)))

    return lambda: sum(len(prepare(file)) for file in files)


def with_opencv(files: list[Path]) -> Pass:
    """Its linear resize is not antialiased, so it does less than the others."""
    import cv2

    cv2.setNumThreads(1)

    def prepare(file: Path) -> np.ndarray:
        pixels = cv2.imread(str(file), cv2.IMREAD_COLOR_RGB)
        left, top, width, height = _random_crop(pixels.shape[1], pixels.shape[0])
        return _normalise(_random_flip(cv2.resize(pixels[top : top + height, left : left + width], SIZE)))

    return lambda: sum(len(prepare(file)) for file in files)


def center_with_pillow(file: Path) -> np.ndarray:
    """As torchvision's Resize and CenterCrop."""
    from PIL import Image, ImageOps

    with Image.open(file) as photo:
        ImageOps.exif_transpose(photo, in_place=True)
        sides = [side * IMAGENET_RESIZE // min(photo.size) for side in photo.size]
        resized = photo.convert("RGB").resize(sides, Image.Resampling.BILINEAR)
    left, top = (round((side - IMAGE_SIDE) / 2) for side in sides)
    return _normalise(np.asarray(resized)[top : top + IMAGE_SIDE, left : left + IMAGE_SIDE])


def _random_crop(width: int, height: int) -> tuple[int, int, int, int]:
    for _ in range(10):
        area = width * height * random.uniform(0.08, 1)
        aspect = (4 / 3) ** random.uniform(-1, 1)
        across, down = round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))
        if 0 < across <= width and 0 < down <= height:
            return random.randint(0, width - across), random.randint(0, height - down), across, down
    side = min(width, height)
    return (width - side) // 2, (height - side) // 2, side, side


def _random_flip(pixels: np.ndarray) -> np.ndarray:
    return pixels[:, ::-1] if random.random() < 0.5 else pixels


def _normalise(pixels: np.ndarray) -> np.ndarray:
    planes = pixels.transpose(2, 0, 1).astype(np.float32, order="C")
    planes *= SCALE
    planes += BIAS
    return planes
