"""Images for tests, and what Pillow makes of them."""

import io
import struct
import zlib

import numpy as np
from PIL import Image, ImageOps

FILTERS = {
    "bilinear": Image.Resampling.BILINEAR,
    "bicubic": Image.Resampling.BICUBIC,
    "nearest": Image.Resampling.NEAREST,
}
ADAM7 = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)]


def scene(height=90, width=120, seed=0):
    """Gradients, noise, and hard edges that make a cubic filter overshoot."""
    random = np.random.default_rng(seed)
    y, x = np.mgrid[:height, :width]
    pixels = np.dstack([x * 255 // width, y * 255 // height, random.integers(0, 256, (height, width))])
    blocks = random.integers(0, 2, (height // 3 + 1, width // 5 + 1, 3))[y // 3, x // 5] * 255
    return np.where(((x // 16 + y // 16) % 2)[..., None], pixels, blocks).astype(np.uint8)


def encoded(pixels, format="JPEG", mode=None, orientation=None, **options):
    picture = Image.fromarray(pixels).convert(mode) if mode else Image.fromarray(pixels)
    if orientation is not None:
        options["exif"] = Image.Exif()
        options["exif"][0x112] = orientation
    file = io.BytesIO()
    picture.save(file, format, **options)
    return file.getvalue()


def upright(data):
    picture = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    return (picture.convert("RGBA") if picture.has_transparency_data else picture).convert("RGB")


def by_pillow(data, size=None, crop=None, interpolation="bilinear"):
    picture = upright(data)
    if crop is not None:
        left, top, width, height = crop
        picture = picture.crop((left, top, left + width, top + height))
    return np.asarray(picture.resize(size[::-1], FILTERS[interpolation]) if size else picture)


def distance(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(np.float64) - b).max()


def random_crop(random, height, width):
    left, top = int(random.integers(width)), int(random.integers(height))
    return left, top, int(random.integers(width - left)) + 1, int(random.integers(height - top)) + 1


def png_chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def png_by_hand(samples, interlaced=False, claimed_size=None):
    """What Pillow cannot write: 16 bits of colour, and interlacing. `samples` has 1 to 4 channels."""
    height, width, channels = samples.shape
    stored = samples.astype(samples.dtype.newbyteorder(">"))
    passes = [stored[y::down, x::across] for x, y, across, down in ADAM7] if interlaced else [stored]
    rows = b"".join(b"\0" + row.tobytes() for each in passes if each.size for row in each)
    kind = [0, 4, 2, 6][channels - 1]
    header = struct.pack(
        ">IIBBBBB", *claimed_size or (width, height), 8 * samples.itemsize, kind, 0, 0, interlaced
    )
    chunks = [(b"IHDR", header), (b"IDAT", zlib.compress(rows)), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(png_chunk(*chunk) for chunk in chunks)


def bmp_by_hand(rows, size, bits, colours=b"", compression=0, header=40, masks=(), gap=0):
    """What Pillow cannot write. `rows` is the bytes of each row as stored, or all the coded runs."""
    data = rows if isinstance(rows, bytes) else b"".join(row + bytes(-len(row) % 4) for row in rows)
    if header == 12:
        info = struct.pack("<IHHHH", 12, *size, 1, bits)
    else:
        info = struct.pack("<IiiHHIIiiII", header, *size, 1, bits, compression, 0, 0, 0, len(colours) // 4, 0)
    front = (info + struct.pack(f"<{len(masks)}I", *masks)).ljust(header, b"\0") + colours + bytes(gap)
    return b"BM" + struct.pack("<III", 14 + len(front) + len(data), 0, 14 + len(front)) + front + data
