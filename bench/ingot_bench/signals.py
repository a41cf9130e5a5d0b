"""Seeded pictures, print and speech, for the models that find nothing in white noise."""

import numpy as np

WORDS = ["copper", "Ferry", "dawn", "4.50", "mould", "Weight", "1987", "forecast", "tap", "Monday", "quiz"]
LINE_PIXELS = 48
PATCH_PIXELS = [3, 11, 29, 71]
FORMANTS_HERTZ = [(730, 1090, 2440), (270, 2290, 3010), (530, 1840, 2480), (570, 840, 2410)]  # a, i, e, o
FORMANT_WIDTH_HERTZ = 90
SYLLABLE_SECONDS = 0.2


def patches(random: np.random.Generator, height: int, width: int) -> np.ndarray:
    """Coloured squares of several sizes, as [3, height, width] of unit variance."""
    rows, columns = np.ogrid[:height, :width]
    layers = [
        random.standard_normal((3, height // side + 1, width // side + 1))[:, rows // side, columns // side]
        for side in PATCH_PIXELS
    ]
    return (sum(layers) / np.sqrt(len(layers))).astype(np.float32)


def printed_text(random: np.random.Generator, height: int, width: int) -> np.ndarray:
    """Black words on white, as [3, height, width] from -1 to 1."""
    from PIL import Image, ImageDraw, ImageFont

    line = min(height, LINE_PIXELS)
    page = Image.new("RGB", (width, height), "white")
    font = ImageFont.load_default(size=line * 2 // 3)
    for top in range(0, height, line):
        words = " ".join(random.choice(WORDS, 1 + width // 64))
        ImageDraw.Draw(page).text((4, top + line // 8), words, fill="black", font=font)
    return np.asarray(page, np.float32).transpose(2, 0, 1) / 127.5 - 1


def vowels(random: np.random.Generator, rate: int, samples: int) -> np.ndarray:
    """The harmonics of a wavering pitch, shaped into a new vowel every syllable."""
    time = np.arange(samples) / rate
    pitch = random.uniform(110, 200) * (1 + 0.1 * np.sin(2 * np.pi * 3 * time))
    syllables = (time / SYLLABLE_SECONDS).astype(int)
    formants = random.choice(FORMANTS_HERTZ, syllables[-1] + 1)[syllables]
    harmonics = np.arange(1, 17)[:, None]
    distances = ((harmonics * pitch)[..., None] - formants) / FORMANT_WIDTH_HERTZ
    gains = (1 / (1 + distances**2)).sum(axis=2) / harmonics
    voiced = (gains * np.sin(harmonics * 2 * np.pi * np.cumsum(pitch) / rate)).sum(axis=0)
    loudness = 0.2 + np.abs(np.sin(np.pi * time / SYLLABLE_SECONDS))
    return 0.5 * loudness * voiced + 0.002 * random.standard_normal(samples)
