"""The forms of BMP, PNM and TIFF that Pillow reads but does not write. test_files.py has the others."""

import struct

import numpy as np
import pytest

import ingot
from image_files import bmp_by_hand, by_pillow, distance, encoded, scene
from ingot import image

SIZE = 31, 20
PIXELS = scene(20, 31)
BYTES = np.random.default_rng(0).integers(0, 256, (20, 124), np.uint8)
COLOURS = np.random.default_rng(1).bytes(1024)
RUNS_OF_8 = b"\x09\x07\0\x05abcde\0\x11\xf0\0\0" * 20 + b"\0\1"
RUNS_OF_4 = b"\x09\x7a\0\x06abc\0\x10\xf0\0\0" * 20 + b"\0\1"
BGRX = 0xFF0000, 0xFF00, 0xFF, 0


def rows(length):
    return [row[:length].tobytes() for row in BYTES]


def as_text(samples, separator=" "):
    return "\n".join(separator.join(map(str, row.ravel())) for row in samples).encode() + b"\n"


FILES = {
    "from the top.bmp": bmp_by_hand(rows(93), (31, -20), 24),
    "a gap before the pixels.bmp": bmp_by_hand(rows(93), SIZE, 24, gap=10),
    "16 colours.bmp": bmp_by_hand(rows(16), SIZE, 4, COLOURS[:64]),
    "a short palette.bmp": bmp_by_hand(rows(31), SIZE, 8, COLOURS[:400]),
    "os2.bmp": bmp_by_hand(rows(31), SIZE, 8, COLOURS[:768], header=12),
    "555.bmp": bmp_by_hand(rows(62), SIZE, 16),
    "565.bmp": bmp_by_hand(rows(62), SIZE, 16, compression=3, masks=(0xF800, 0x7E0, 0x1F)),
    "version 5.bmp": bmp_by_hand(rows(124), SIZE, 32, compression=3, header=124, masks=BGRX),
    "rgba.bmp": bmp_by_hand(rows(124), SIZE, 32, compression=3, header=108, masks=(*BGRX[2::-1], 0xFF << 24)),
    "runs of 8.bmp": bmp_by_hand(RUNS_OF_8, SIZE, 8, COLOURS, compression=1),
    "runs of 4.bmp": bmp_by_hand(RUNS_OF_4, SIZE, 4, COLOURS[:64], compression=2),
    "bits as text.pnm": b"P1\n31 20\n" + as_text(BYTES[:, :31] % 2, ""),
    "grey as text.pnm": b"P2\r\n# made by hand\r\n31 20\r\n15\r\n" + as_text(BYTES[:, :31] % 16),
    "colour as text.pnm": b"P3 31 # wide\n20 255\n" + as_text(PIXELS),
    "100 levels.pnm": b"P5 31 20 100\n" + (BYTES[:, :31] % 101).tobytes(),
    "10 bits.pnm": b"P6 31 20 1023\n" + (PIXELS.astype(int) * 4 + 1).astype(">u2").tobytes(),
}


@pytest.mark.parametrize("name", FILES)
def test_the_pixels_are_pillows(name, tmp_path):
    (path := tmp_path / name).write_bytes(FILES[name])
    expected = by_pillow(FILES[name])
    assert np.array_equal(image.decode(path), expected)
    assert np.array_equal(image.decode(path, crop=(3, 5, 17, 9)), expected[5:14, 3:20])
    with pytest.raises(ingot.InputError, match="truncated"):
        image.decode(FILES[name][:-20], crop=(0, 0, 2, 2))


def test_runs_that_pass_over_pixels_leave_the_first_colour():
    data = bmp_by_hand(b"\1\1\0\2\1\1\1\1\0\1", (3, 3), 8, b"\x09\x09\x09\0\x50\x50\x50\0", compression=1)
    assert image.decode(data)[..., 0].tolist() == [[9, 9, 9], [9, 9, 80], [80, 9, 9]]


def tiff_by_hand(pieces, tags):
    """Each tag has 16-bit values. The pieces are strips, or tiles if the tags give their width."""
    starts = np.cumsum([8, *map(len, pieces)]).tolist()
    offsets, counts = (324, 325) if 322 in tags else (273, 279)
    tags = {
        256: [31],
        257: [20],
        262: [2],
        **tags,
        offsets: starts[:-1],
        counts: [len(piece) for piece in pieces],
    }
    body, entries = b"".join(pieces), b""
    for tag, values in sorted(tags.items()):
        packed = struct.pack(f"<{len(values)}H", *values)
        if len(packed) > 4:
            body, packed = body + packed, struct.pack("<I", 8 + len(body))
        entries += struct.pack("<HHI4s", tag, 3, len(values), packed)
    return (
        b"II*\0" + struct.pack("<I", 8 + len(body)) + body + struct.pack("<H", len(tags)) + entries + bytes(4)
    )


PADDED = np.pad(PIXELS, [(0, 12), (0, 1), (0, 0)])
RGB = {258: [8] * 3, 277: [3]}
TIFFS = {
    "tiles": (
        [PADDED[y:, x:][:16, :16].tobytes() for y in (0, 16) for x in (0, 16)],
        RGB | {322: [16], 323: [16]},
    ),
    "planes": ([PIXELS[..., channel].tobytes() for channel in range(3)], RGB | {284: [2]}),
    "16 bits": ([(PIXELS.astype("<u2") * 257).tobytes()], {258: [16] * 3, 277: [3]}),
    "strips": ([PIXELS[y : y + 6].tobytes() for y in range(0, 20, 6)], RGB | {278: [6]}),
}


@pytest.mark.parametrize("kind", TIFFS)
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_tiff_in_any_layout_and_orientation(kind, orientation, tmp_path):
    pieces, tags = TIFFS[kind]
    (path := tmp_path / "a.tif").write_bytes(tiff_by_hand(pieces, tags | {274: [orientation]}))
    expected = by_pillow(encoded(PIXELS, "PNG", orientation=orientation))
    assert np.array_equal(image.decode(path), expected)
    assert np.array_equal(image.decode(path, crop=(3, 7, 15, 12)), expected[7:19, 3:18])
    assert np.array_equal(image.decode(path, exif=False), PIXELS)


def test_inks_and_multiplied_alpha_in_a_tiff():
    samples = np.dstack([PIXELS // 2, BYTES[:, :31] | 128]).tobytes()
    for tags in {262: [5]}, {338: [1]}:
        data = tiff_by_hand([samples], {258: [8] * 4, 277: [4]} | tags)
        assert distance(image.decode(data), by_pillow(data)) <= 1


def test_sixteen_bits_of_grey_are_scaled():
    grey = PIXELS[..., 2].astype(np.uint16) * 257
    for format in "TIFF", "PPM":
        assert np.array_equal(image.decode(encoded(grey, format))[..., 1], PIXELS[..., 2])


def test_tiffs_that_are_refused():
    with pytest.raises(ingot.UnsupportedError, match="floating-point"):
        image.decode(encoded(PIXELS[..., 0].astype(np.float32), "TIFF"))
    with pytest.raises(ingot.UnsupportedError, match="CIELAB"):
        image.decode(tiff_by_hand([bytes(PIXELS.size)], RGB | {262: [8]}))
    with pytest.raises(ingot.LimitError, match="tiles"):
        image.decode(tiff_by_hand([bytes(8)], RGB | {322: [65520], 323: [65520]}))
    with pytest.raises(ingot.LimitError, match="60000 x 60000"):
        image.decode(tiff_by_hand([bytes(8)], RGB | {256: [60000], 257: [60000], 259: [8]}))
    with pytest.raises(ingot.InputError, match="damaged TIFF"):
        image.decode(encoded(PIXELS, "TIFF", compression="tiff_lzw")[:500])
