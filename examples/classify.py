"""Classifies a digit: python examples/classify.py"""

from pathlib import Path

import numpy as np

import ingot

folder = Path(__file__).parent / "digits"
model = ingot.load(folder / "digits.onnx")
probabilities = model.run({"image": np.load(folder / "seven.npy")})["probabilities"][0]
print(f"It is a {probabilities.argmax()}, with probability {probabilities.max():.4f}")
