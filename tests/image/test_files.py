"""Files as people have them, sound and damaged, and raw frames. test_jpeg_regions.c has the rarer JPEGs."""

import contextlib
import io
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from PIL import Image

import ingot
from image_files import (
    bmp_by_hand,
    by_pillow,
    distance,
    encoded,
    png_by_hand,
    png_chunk,
    random_crop,
    scene,
    upright,
)
from ingot import image

PIXELS = scene(75, 101)
WITH_ALPHA = np.dstack([PIXELS, scene(75, 101, 1)[..., 2] | 1])
FILES = {
    "jpeg 4:4:4": encoded(PIXELS, subsampling=0),
    "jpeg 4:2:2": encoded(PIXELS, subsampling=1),
    "jpeg 4:2:0": encoded(PIXELS, subsampling=2, optimize=True),
    "jpeg progressive": encoded(PIXELS, progressive=True),
    "jpeg restarts": encoded(PIXELS, restart_marker_rows=1),
    "jpeg grey": encoded(PIXELS, mode="L"),
    "jpeg cmyk": encoded(WITH_ALPHA, mode="CMYK"),
    "png": encoded(PIXELS, "PNG"),
    "png grey": encoded(PIXELS, "PNG", "L"),
    "png one bit": encoded(PIXELS, "PNG", "1"),
    "png palette": encoded(PIXELS, "PNG", "P"),
    "png small palette": encoded(PIXELS, "PNG", "P", bits=4, transparency=3),
    "png colour key": encoded(PIXELS, "PNG", transparency=(255, 0, 0)),
    "png alpha": encoded(WITH_ALPHA, "PNG"),
    "png grey alpha": encoded(WITH_ALPHA, "PNG", "LA"),
    "png interlaced": png_by_hand(PIXELS, interlaced=True),
    "webp lossy": encoded(PIXELS, "WEBP"),
    "webp lossless": encoded(PIXELS, "WEBP", lossless=True),
    "webp alpha": encoded(WITH_ALPHA, "WEBP"),
    "webp animated": encoded(PIXELS, "WEBP", save_all=True, append_images=[Image.fromarray(255 - PIXELS)]),
    **{f"bmp {mode}": encoded(WITH_ALPHA, "BMP", mode) for mode in ("1", "L", "P", "RGB", "RGBA")},
    **{f"pnm {mode}": encoded(PIXELS, "PPM", mode) for mode in ("1", "L", "RGB")},
    **{f"tiff {mode}": encoded(WITH_ALPHA, "TIFF", mode) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")},
    "tiff big": encoded(PIXELS, "TIFF", big_tiff=True),
    **{
        f"tiff packed by {how}": encoded(PIXELS, "TIFF", mode, compression=how, strip_size=5000)
        for how, mode in [
            ("tiff_lzw", "RGB"),
            ("tiff_adobe_deflate", "P"),
            ("packbits", "L"),
            ("group4", "1"),
            ("jpeg", "RGB"),
        ]
    },
}


@pytest.fixture(autouse=True)
def nothing_is_printed(capfd):
    yield
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("kind", FILES)
def test_every_crop_has_the_pixels_of_a_full_decode(kind):
    data = FILES[kind]
    whole = image.decode(data)
    assert np.array_equal(whole, by_pillow(data))
    random = np.random.default_rng(0)
    for _ in range(30):
        crop = left, top, width, height = random_crop(random, 75, 101)
        assert np.array_equal(
            image.decode(data, crop=crop), whole[top : top + height, left : left + width]
        ), crop


@pytest.mark.parametrize("kind", FILES)
def test_trailing_bytes_are_ignored(kind):
    assert np.array_equal(image.decode(FILES[kind] + b"\0\xff\xd8 more" * 9), image.decode(FILES[kind]))


@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_sixteen_bits_keep_their_high_byte(channels, interlaced):
    samples = np.random.default_rng(0).integers(0, 2**16, (13, 3, channels), np.uint16)
    expected = samples[..., [0, 1, 2] if channels > 2 else [0, 0, 0]] >> 8
    assert np.array_equal(image.decode(png_by_hand(samples, interlaced)), expected)


def test_a_first_frame_that_is_smaller_than_its_canvas():
    first = np.zeros((40, 50, 4), np.uint8)
    first[10:30, 20:44] = np.dstack([PIXELS[:20, :24], np.full((20, 24), 255)])
    others = [Image.fromarray(WITH_ALPHA[:40, :50])]
    data = encoded(first, "WEBP", save_all=True, append_images=others, lossless=True)
    assert np.array_equal(image.decode(data), first[..., :3])
    for left, top in [(0, 0), (15, 5), (40, 25), (45, 35)]:
        assert np.array_equal(image.decode(data, crop=(left, top, 5, 5)), first[top:, left:][:5, :5, :3])


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("orientation", range(10))
def test_orientations(format, orientation):
    data = encoded(PIXELS, format, orientation=orientation)
    assert np.array_equal(image.decode(data), by_pillow(data))
    assert np.array_equal(image.decode(data, exif=False), Image.open(io.BytesIO(data)))


def test_exif_in_either_byte_order_and_after_the_pixels():
    for order, mark in (("<", b"II"), (">", b"MM")):
        tiff = mark + struct.pack(f"{order}HIH HHIHH I", 42, 8, 1, 0x112, 3, 1, 6, 0, 0)
        late = FILES["png"][:-12] + png_chunk(b"eXIf", tiff) + FILES["png"][-12:]
        assert np.array_equal(image.decode(late), np.rot90(PIXELS, -1))
        for length in range(8, 18):
            assert image.place(encoded(PIXELS, exif=b"Exif\0\0" + tiff[:length])).size == (75, 101)


def xmp(orientation, as_element=False):
    said = (
        f"><tiff:Orientation>{orientation}</tiff:Orientation>"
        if as_element
        else f' tiff:Orientation="{orientation}">'
    )
    return f"<x:xmpmeta><rdf:Description{said}</rdf:Description></x:xmpmeta>".encode()


@pytest.mark.parametrize("format", ["JPEG", "WEBP"])
@pytest.mark.parametrize("as_element", [False, True])
def test_xmp_gives_the_orientation_unless_exif_does(format, as_element):
    other_tags = Image.Exif()
    other_tags[0x10F] = "a maker"
    for options, turns in [
        ({}, -1),
        ({"exif": other_tags}, -1),
        ({"orientation": 1}, 0),
        ({"orientation": 3}, 2),
    ]:
        data = encoded(PIXELS, format, xmp=xmp(6, as_element), **options)
        assert np.array_equal(image.decode(data), np.rot90(image.decode(data, exif=False), turns))
        assert np.array_equal(image.decode(data), by_pillow(data))


def test_xmp_in_a_tiff():
    assert np.array_equal(image.decode(encoded(PIXELS, "TIFF", tiffinfo={700: xmp(6)})), np.rot90(PIXELS, -1))


EXIF = b"Exif\0\0II" + struct.pack("<HIH HHIHH I", 42, 8, 1, 0x112, 3, 1, 6, 0, 0)
RAW_PROFILE = f"\nexif\n{len(EXIF):8}\n{EXIF[:9].hex()}\n{EXIF[9:].hex().upper()}\n".encode()


@pytest.mark.parametrize("place", [33, -12], ids=["before the pixels", "after them"])
@pytest.mark.parametrize(
    ("keyword", "text"), [(b"Raw profile type exif", RAW_PROFILE), (b"XML:com.adobe.xmp", xmp(6))]
)
def test_an_orientation_in_the_text_of_a_png(keyword, text, place):
    for name, rest in [
        (b"tEXt", text),
        (b"zTXt", b"\0" + zlib.compress(text)),
        (b"iTXt", b"\0\0en\0word\0" + text),
        (b"iTXt", b"\1\0\0\0" + zlib.compress(text)),
    ]:
        data = FILES["png"][:place] + png_chunk(name, keyword + b"\0" + rest) + FILES["png"][place:]
        assert np.array_equal(image.decode(data), np.rot90(PIXELS, -1))
        assert np.array_equal(image.decode(data), by_pillow(data))


def test_exif_that_is_spread_over_two_segments():
    parts = EXIF[:20], EXIF[:6] + EXIF[20:]
    segments = b"".join(b"\xff\xe1" + struct.pack(">H", len(part) + 2) + part for part in parts)
    data = b"\xff\xd8" + segments + FILES["jpeg 4:4:4"][2:]
    assert np.array_equal(image.decode(data), np.rot90(by_pillow(FILES["jpeg 4:4:4"]), -1))


@pytest.mark.parametrize("kind", [kind for kind in FILES if kind.startswith(("jpeg", "png"))])
def test_whole_pixels_need_no_trailer(kind):
    data, trailer = FILES[kind], 2 if kind.startswith("jpeg") else 12
    expected = by_pillow(data)
    for ending in b"", bytes(trailer), bytes(4096), data[-trailer:-1]:
        assert np.array_equal(image.decode(data[:-trailer] + ending), expected)
        assert np.array_equal(
            image.decode(data[:-trailer] + ending, crop=(9, 20, 30, 8)), expected[20:28, 9:39]
        )


def test_a_jpeg_whose_own_data_ends_in_zeros_needs_no_trailer():
    data = encoded(np.vstack([PIXELS[:16], np.full((400, 101, 3), 255, np.uint8)]), optimize=True)
    assert bytes(20) in data[-24:]
    for ending in b"", b"\0\0":
        assert np.array_equal(image.decode(data[:-2] + ending), by_pillow(data))


@pytest.mark.parametrize("kind", ["jpeg 4:2:0", "jpeg 4:4:4", "jpeg progressive", "jpeg restarts", "png"])
def test_an_unfinished_download_is_not_taken_for_a_missing_trailer(kind):
    data = FILES[kind]
    cuts = [data[:length].ljust(len(data) * 3, b"\0") for length in (len(data) // 2, len(data) - 60)]
    if kind == "jpeg progressive":
        cuts.append(data[: data.rindex(b"\xff\xc4")])
    for cut in cuts:
        with pytest.raises(ingot.InputError, match="damaged"):
            image.decode(cut, crop=(0, 0, 4, 4))


@pytest.mark.parametrize("options", [{}, {"subsampling": 0}, {"quality": 95}, {"optimize": True}])
def test_zeros_in_place_of_a_jpegs_last_bytes_are_not_taken_for_pixels(options):
    data = encoded(PIXELS, **options)
    for missing in range(100, 500):  # more than the colours of the last block
        with pytest.raises(ingot.InputError, match="truncated"):
            image.decode(data[:-missing] + bytes(missing))


def test_harmless_quirks_are_passed_over():
    jpeg, png = FILES["jpeg 4:2:0"], FILES["png"]
    tables = jpeg.index(b"\xff\xdb")
    for quirky in (jpeg[:tables] + b"junk" + jpeg[tables:], jpeg[:-2] + b"\0\0\0\xff\xff\xff\xd9"):
        assert np.array_equal(image.decode(quirky), image.decode(jpeg))
    bad_profile = (
        png[:33] + png_chunk(b"iCCP", b"x\0\0junk") + png_chunk(b"tEXt", b"a\0b")[:-1] + b"!" + png[33:]
    )
    assert np.array_equal(image.decode(bad_profile), PIXELS)


def test_the_first_exif_segment_is_found_among_very_many_others():
    turned, other = encoded(PIXELS, orientation=6), encoded(PIXELS, orientation=3)
    first, second = (data[data.index(b"\xff\xe1") : data.index(b"\xff\xdb")] for data in (turned, other))
    crowded = turned.replace(first, b"\xff\xe1\0\2" * 10**6 + b"\xff\xe1\0\0" + first + second)
    assert np.array_equal(image.decode(crowded), by_pillow(turned))
    for length in range(2, len(first)):
        with pytest.raises(ingot.InputError, match="truncated"):
            image.place(b"\xff\xd8" + first[:length])


def test_a_scan_that_claims_no_coefficients_is_read_as_the_library_reads_it():
    jpeg = bytearray(FILES["jpeg restarts"])
    jpeg[jpeg.index(b"\xff\xda") + 12] = 0
    crop = (30, 40, 50, 20)
    assert np.array_equal(image.decode(jpeg, crop=crop), by_pillow(FILES["jpeg restarts"], crop=crop))


def test_a_motion_jpeg_frame_has_no_huffman_tables():
    jpeg = FILES["jpeg 4:2:2"]
    bare = jpeg[: jpeg.index(b"\xff\xc4")] + jpeg[jpeg.index(b"\xff\xda") :]
    assert np.array_equal(image.decode(bare), image.decode(jpeg))


def test_the_contents_decide_the_format_and_a_folder_is_searched_in_any_case(tmp_path):
    names = ["a.JPG", "b é.jpeg", "sub/c.Png", "sub/d.webp", "sub/e.BMP", "sub/f.tif", "sub/g.pgm"]
    for name in [*names, "notes.txt", "._a.JPG", ".thumbnails/e.jpg"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(FILES["png"])
    assert image.find(tmp_path) == [tmp_path / name for name in names]
    (batch,) = image.Loader(tmp_path, size=(75, 101), crop=None, dtype="uint8", layout="NHWC")
    assert np.array_equal(batch.images, [PIXELS] * len(names))
    with pytest.raises(ingot.FileError, match="absent"):
        image.find(tmp_path / "absent")


@pytest.mark.parametrize("kind", [kind for kind in FILES if "packed" not in kind])
def test_a_truncated_file_is_named_wherever_the_crop_lies(kind, tmp_path):
    data, path = FILES[kind], tmp_path / "cut.jpg"
    for length in (len(data) // 2, len(data) - 13, *[20] * ("tiff" not in kind)):
        path.write_bytes(data[:length])
        with pytest.raises(ingot.InputError, match=r"cut\.jpg: damaged \w+: the file is truncated"):
            image.decode(path, crop=(0, 0, 4, 4))


@pytest.mark.parametrize("kind", ["jpeg 4:2:0", "jpeg progressive", "jpeg restarts", "png", "png interlaced"])
def test_a_hole_in_the_middle_is_found(kind):
    data = FILES[kind]
    with pytest.raises(ingot.InputError, match="damaged"):
        image.decode(data[: len(data) // 2] + data[len(data) * 3 // 4 :])


@pytest.mark.parametrize("kind", FILES)
def test_changed_bytes_give_an_image_or_an_error(kind):
    random = np.random.default_rng(1)
    for index in range(60):
        data = np.frombuffer(FILES[kind], np.uint8).copy()
        data[random.integers(0, len(data) if index % 2 else min(700, len(data)), 3)] = random.integers(
            0, 256, 3
        )
        with contextlib.suppress(ingot.InputError, ingot.LimitError, ingot.UnsupportedError):
            result = image.decode(data, 9, "random", fast=index % 3 == 0, index=index, max_pixels=10**6)
            assert result.shape == (9, 9, 3)


def test_what_is_no_image(tmp_path):
    for data, error, message in [
        (b"", ingot.InputError, "empty"),
        (b"<html>Not found</html>", ingot.InputError, "not a JPEG, PNG or WebP"),
        (tmp_path / "absent.jpg", ingot.FileError, "absent.jpg"),
        (tmp_path, ingot.FileError, "folder"),
        (42, ingot.InputError, "int"),
    ]:
        with pytest.raises(error, match=message):
            image.decode(data)


@pytest.mark.parametrize(("format", "name"), [("GIF", "GIF"), ("JPEG2000", "JPEG 2000")])
def test_another_format_is_refused_by_name(format, name):
    with pytest.raises(ingot.UnsupportedError, match=name):
        image.decode(encoded(PIXELS, format))


def test_too_many_pixels_are_refused_from_the_header():
    jpeg = FILES["jpeg progressive"]
    at = jpeg.index(b"\xff\xc2") + 5
    claims = [jpeg[:at] + struct.pack(">HH", 16384, 16385) + jpeg[at + 4 :]]
    claims += [png_by_hand(PIXELS, claimed_size=size) for size in [(16385, 16384), (2**31 - 1, 2**31 - 1)]]
    claims += [bmp_by_hand(b"\0\1", (13378, 13378), 8, bytes(8), 1), b"P4 13378 13378 "]
    lossless = b"\x2f" + struct.pack("<I", 16382 | 16382 << 14) + b"\x88\x88\x08" + bytes(8)
    claims.append(b"RIFF" + struct.pack("<I", 28) + b"WEBPVP8L" + struct.pack("<I", 16) + lossless)
    for data in claims:
        with pytest.raises(ingot.LimitError, match=str(2 * Image.MAX_IMAGE_PIXELS)):
            image.decode(data, 8)
    assert image.place(png_by_hand(PIXELS, claimed_size=(13377, 13377))).size == (13377, 13377)
    assert image.place(claims[0], max_pixels=2**29).size == (16384, 16385)
    for data in (jpeg, FILES["png"], FILES["webp lossy"], PIXELS):
        assert image.decode(data, max_pixels=75 * 101).shape == PIXELS.shape
        with pytest.raises(ingot.LimitError, match="101 x 75"):
            image.decode(data, max_pixels=75 * 101 - 1)


def test_endless_scans_are_refused():
    jpeg = encoded(np.zeros((8, 8), np.uint8), progressive=True)
    with pytest.raises(ingot.LimitError, match="scans"):
        image.decode(jpeg[:-2] + jpeg[jpeg.rindex(b"\xff\xda") : -2] * 300 + jpeg[-2:])


@pytest.mark.unsanitized
def test_a_baseline_jpeg_is_never_held_whole(tmp_path):
    for orientation in (1, 6):
        path = tmp_path / f"{orientation}.jpg"
        path.write_bytes(encoded(np.zeros((3000, 4000), np.uint8), orientation=orientation))
    script = """if True:
        import re, pathlib, sys, ingot
        peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
        before = peak()
        for path in ingot.image.find(sys.argv[1]):
            ingot.image.decode(path, 224)
        print(peak() - before)"""
    kilobytes = int(subprocess.check_output([sys.executable, "-c", script, tmp_path]))
    assert kilobytes < 6000  # as RGB it takes 36,000


def test_rgb_and_bgr_frames_with_any_strides():
    expected = image.decode(FILES["png"], (33, 40), (5, 7, 80, 60))
    wide = np.zeros((160, 130, 3), np.uint8)
    wide[3:153:2, 10:111] = PIXELS
    for frame in (
        PIXELS,
        wide[3:153:2, 10:111],
        PIXELS[::-1].copy()[::-1],
        np.asfortranarray(PIXELS),
        image.Frame(PIXELS[..., ::-1].copy(), "bgr"),
        image.Frame(upright(FILES["png"])),
    ):
        assert np.array_equal(image.decode(frame, (33, 40), (5, 7, 80, 60)), expected)


@pytest.mark.parametrize(("height", "width"), [(40, 66), (41, 65)])
def test_nv12_is_limited_range_bt601(height, width):
    random = np.random.default_rng(0)
    luma = random.integers(16, 256, (height, width + 7), np.uint8)[:, :width]
    chroma = random.integers(0, 256, ((height + 1) // 2, (width + 1) // 2, 2), np.uint8)
    u, v = np.moveaxis(chroma.repeat(2, 0).repeat(2, 1)[:height, :width] - 128.0, 2, 0) * 255 / 224
    y = (luma - 16.0) * 255 / 219
    red, blue = y + 1.402 * v, y + 1.772 * u
    expected = np.dstack([red, (y - 0.299 * red - 0.114 * blue) / 0.587, blue]).clip(0, 255)
    frames = [image.Frame(luma, "nv12", chroma)]
    if height % 2 == 0:
        frames.append(image.Frame(np.vstack([luma, chroma.reshape(-1, width)]), "nv12"))
    for frame in frames:
        assert distance(image.decode(frame), expected) < 0.51
        assert distance(image.decode(frame, crop=(3, 5, 40, 30)), expected[5:35, 3:43]) < 0.51


@pytest.mark.parametrize(
    "frame",
    [
        PIXELS.astype(np.float32),
        WITH_ALPHA,
        PIXELS[:0],
        image.Frame(PIXELS[:74, :, 0], "nv12"),
        image.Frame(PIXELS[..., 0], "nv12", PIXELS[:10, :, 0]),
    ],
)
def test_a_frame_of_the_wrong_form_is_refused(frame):
    with pytest.raises(ingot.InputError):
        image.decode(frame)
