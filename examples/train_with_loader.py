"""Trains a small network with PyTorch, fed by ingot.image.Loader.

    python examples/train_with_loader.py [FOLDER]

FOLDER has a folder of photos for each class. Without it, the example draws pictures of three patterns.
"""

import argparse
import random
import tempfile
from pathlib import Path

import torch
from PIL import Image, ImageDraw
from torch import nn
from torch.utils.data import SubsetRandomSampler

from ingot import image

SIDE = 32
PREPARATION = {
    "size": (SIDE, SIDE),
    "mean": 0.5,
    "std": 0.25,
    "on_error": "skip",
    "convert": torch.from_dlpack,
}


def draw_patterns(folder: Path, count: int = 100) -> None:
    for name, (width, height) in {"bars": (4, 50), "dots": (7, 7), "lines": (50, 4)}.items():
        (folder / name).mkdir()
        for i in range(count):
            picture = Image.new("RGB", (128, 96), tuple(random.choices(range(100), k=3)))
            for _ in range(25):
                x, y = random.randrange(-20, 128), random.randrange(-20, 96)
                colour = tuple(random.choices(range(130, 256), k=3))
                ImageDraw.Draw(picture).ellipse((x, y, x + width, y + height), colour)
            picture.save(folder / name / f"{i}.jpg")


def make_network(classes: int) -> nn.Module:
    layers = []
    for before, after in ((3, 16), (16, 32), (32, 32)):
        layers += [nn.Conv2d(before, after, 3, stride=2, padding=1), nn.BatchNorm2d(after), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, classes))


def train(folder: Path, epochs: int) -> None:
    photos = image.Folder(folder)
    order = random.sample(range(len(photos)), len(photos))
    held, rest = order[: len(photos) // 5], order[len(photos) // 5 :]
    testing = image.Loader(photos, 64, crop="center", resize=SIDE + 4, sampler=held, **PREPARATION)
    training = image.Loader(
        photos, 16, crop="random", flip=True, sampler=SubsetRandomSampler(rest), **PREPARATION
    )

    network = make_network(len(photos.classes))
    optimizer = torch.optim.AdamW(network.parameters(), 3e-3)
    for epoch in range(epochs):
        network.train()
        for images, labels in training:  # each pass has a new order and new crops
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(images), labels).backward()
            optimizer.step()

        network.eval()
        with torch.no_grad():
            hits = [network(images).argmax(1) == labels for images, labels in testing]
        print(f"epoch {epoch}: {torch.cat(hits).float().mean():.0%} of the held-out photos are right")
    for error in training.errors + testing.errors:
        print("skipped", error)


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains a small network on folders of photos.")
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--epochs", type=int, default=5)
    options = parser.parse_args()
    random.seed(0)
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        if not options.folder:
            draw_patterns(Path(scratch))
        train(options.folder or Path(scratch), options.epochs)


if __name__ == "__main__":
    main()
