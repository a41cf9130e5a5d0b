"""Trains the demo's digit classifier on digits that this script draws, and writes its files.

    pip install torch onnx numpy pillow
    python train.py

Writes digits.onnx, labels.txt, and one unseen sample as seven.npy and seven.txt, beside itself.
"""

from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import nn

SIDE = 28
OVERSAMPLING = 4  # strokes are drawn this much larger, then averaged down for smooth edges
TRAINING_SAMPLES = 20_000
TEST_SAMPLES = 2_000
EPOCHS = 3
BATCH = 64
LABELS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]

Stroke = list[tuple[float, float]]


def arc(x: float, y: float, width: float, height: float, start: int, end: int) -> Stroke:
    """Part of an ellipse round (x, y) with these radii; degrees run clockwise from the right."""
    angles = np.radians(np.linspace(start, end, 16))
    return list(zip(x + width * np.cos(angles), y + height * np.sin(angles), strict=True))


# Each digit's styles, each a list of pen strokes. Both axes run from -1 to 1, and y points down.
STYLES: list[list[list[Stroke]]] = [
    [[arc(0, 0, 0.6, 1, 0, 360)]],
    [
        [[(0, -1), (0, 1)]],
        [[(-0.4, -0.5), (0.1, -1), (0.1, 1)]],
        [[(-0.4, -0.6), (0, -1), (0, 1)], [(-0.4, 1), (0.4, 1)]],
    ],
    [[[*arc(0, -0.5, 0.55, 0.5, 180, 400), (-0.6, 1), (0.65, 1)]]],
    [
        [arc(0, -0.55, 0.5, 0.45, 200, 450) + arc(0, 0.45, 0.6, 0.55, 270, 520)],
        [[(-0.5, -1), (0.5, -1), *arc(0, 0.4, 0.6, 0.6, 260, 520)]],
    ],
    [
        [[(0.3, 1), (0.3, -1), (-0.7, 0.35), (0.7, 0.35)]],
        [[(-0.45, -1), (-0.6, 0.15), (0.65, 0.15)], [(0.4, -0.9), (0.35, 1)]],
    ],
    [[[(0.55, -1), (-0.4, -1), *arc(-0.05, 0.4, 0.65, 0.6, 225, 510)]]],
    [[arc(0.25, 0.3, 0.8, 1.3, 285, 175) + arc(0, 0.45, 0.55, 0.55, 180, -180)]],
    [
        [[(-0.65, -1), (0.65, -1), (-0.2, 1)]],
        [[(-0.65, -1), (0.65, -1), (-0.2, 1)], [(-0.25, 0), (0.65, 0)]],
    ],
    [[arc(0, -0.55, 0.47, 0.45, 0, 360), arc(0, 0.45, 0.58, 0.55, 0, 360)]],
    [
        [[*arc(0, -0.5, 0.55, 0.5, 0, 360), (0.3, 1)]],
        [arc(0, -0.45, 0.55, 0.55, 0, 360) + arc(-0.1, 0.2, 0.65, 0.8, 0, 130)],
    ],
]


def draw(digit: int, random: np.random.Generator) -> np.ndarray:
    """One [1, 28, 28] image, ink 1 on paper 0, with a random wobble, slant, size and pen."""
    styles = STYLES[digit]
    frequency = random.normal(0, 1.8, (2, 2))
    phase = random.uniform(0, 2 * np.pi, 2)
    slant = np.eye(2) + random.normal(0, 0.13, (2, 2))
    size = random.uniform(7, 10)
    centre = SIDE / 2 + random.uniform(-2, 2, 2)
    pen_width = round(random.uniform(1.2, 3.2) * OVERSAMPLING)

    canvas = Image.new("L", (SIDE * OVERSAMPLING, SIDE * OVERSAMPLING))
    pen = ImageDraw.Draw(canvas)
    for stroke in styles[random.integers(len(styles))]:
        points = np.array(stroke, dtype=float)
        points += 0.12 * np.sin(points @ frequency + phase)
        points = (points @ slant * size + centre) * OVERSAMPLING
        pen.line([(x, y) for x, y in points], fill=255, width=pen_width, joint="curve")
    pixels = np.asarray(canvas.reduce(OVERSAMPLING)) / 255
    pixels = np.clip(pixels + random.normal(0, 0.02, pixels.shape), 0, 1)
    return pixels.astype(np.float32)[None]


def make_set(count: int, seed: int) -> tuple[torch.Tensor, torch.Tensor]:
    random = np.random.default_rng(seed)
    digits = np.arange(count) % len(LABELS)
    images = np.stack([draw(digit, random) for digit in digits])
    return torch.from_numpy(images), torch.from_numpy(digits)


def make_network() -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs in [(1, 16), (16, 32), (32, 48)]:
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(48 * 3 * 3, len(LABELS)))


def train(network: nn.Module, images: torch.Tensor, digits: torch.Tensor) -> None:
    batches = [rows for _ in range(EPOCHS) for rows in torch.randperm(len(images)).split(BATCH)]
    optimizer = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=len(batches))
    for rows in batches:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(network(images[rows]), digits[rows], label_smoothing=0.02)
        loss.backward()
        optimizer.step()
        schedule.step()
    network.eval()


def save(network: nn.Module, path: Path) -> None:
    torch.onnx.export(
        nn.Sequential(*network.children(), nn.Softmax(dim=1)).eval(),
        (torch.zeros(2, 1, SIDE, SIDE),),
        path,
        dynamo=False,
        opset_version=17,
        do_constant_folding=False,  # leaves the batch norms in the file, for Ingot to fold
        input_names=["image"],
        output_names=["probabilities"],
        dynamic_axes={"image": {0: "batch"}, "probabilities": {0: "batch"}},
    )


def text_art(image: np.ndarray) -> str:
    """Two rows of pixels make one line, since a character is about twice as tall as it is wide."""
    shades = " .:+*#"
    rows = image.reshape(SIDE // 2, 2, SIDE).mean(axis=1)
    lines = ["".join(shades[round(value * (len(shades) - 1))] for value in row) for row in rows]
    return "\n".join(line.rstrip() for line in lines).strip("\n") + "\n"


def picture(image: np.ndarray) -> Image.Image:
    """Eight times the model's size, so that it has to be resized."""
    small = Image.fromarray(np.round(image[0] * 255).astype(np.uint8))
    return small.resize((SIDE * 8, SIDE * 8), Image.Resampling.NEAREST)


def main() -> None:
    folder = Path(__file__).parent
    torch.set_num_threads(1)
    torch.manual_seed(0)
    network = make_network()
    train(network, *make_set(TRAINING_SAMPLES, seed=0))

    images, digits = make_set(TEST_SAMPLES, seed=1)
    with torch.no_grad():
        right = int((network(images).argmax(dim=1) == digits).sum())
    print(f"{right} of {TEST_SAMPLES} unseen drawings are read correctly")

    seven = images[LABELS.index("seven")].numpy()
    save(network, folder / "digits.onnx")
    np.save(folder / "seven.npy", seven[None])
    picture(seven).save(folder / "seven.png")
    (folder / "seven.txt").write_text(text_art(seven))
    (folder / "labels.txt").write_text("\n".join(LABELS) + "\n")


if __name__ == "__main__":
    main()
