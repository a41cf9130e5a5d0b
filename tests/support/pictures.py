"""Small pictures, and models that show what they were fed, for the tests of models that take images."""

import io

import numpy as np
from PIL import Image

import graphs

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def picture(height=45, width=60, seed=0):
    """Smooth, and different for each seed."""
    coarse = np.random.default_rng(seed).integers(0, 256, (6, 7, 3), np.uint8)
    return Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC)


def encoded(image, form="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, form, **options)
    return buffer.getvalue()


def mirror(shape="n, 3, 24, 32", element="float"):
    """A model whose output `y` is its input `x`."""
    return graphs.parse(f"({element}[{shape}] x) => ({element}[{shape}] y) {{ y = Identity (x) }}")


def colour_model(batch="n"):
    """Its three classes are the means of red, green and blue."""
    return graphs.parse(
        f"(float[{batch}, 3, 8, 8] x) => (float[{batch}, 3] y) {{ y = ReduceMean <keepdims = 0> (x, axes) }}",
        axes=np.array([2, 3]),
    )


def centre(image, short_side, height, width, resample=Image.Resampling.BILINEAR, halve=round):
    """Pillow's resize of the short side, and then the middle."""
    shorter = min(image.size)
    resized = image.resize([short_side * side // shorter for side in image.size], resample)
    left, top = halve((resized.width - width) / 2), halve((resized.height - height) / 2)
    return resized.crop((left, top, left + width, top + height))


def assert_shows(planes, image, mean=0, std=1, levels=2):
    """Normalised [channels, height, width] holds that picture, within some levels of 255."""
    pixels = (np.moveaxis(planes, 0, -1).astype(np.float64) * std + mean) * 255
    np.testing.assert_allclose(pixels, np.atleast_3d(np.asarray(image)), atol=levels + 0.01, rtol=0)
