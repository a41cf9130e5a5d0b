"""Files as people have them, sound and damaged, and raw frames. test_jpeg_regions.c has the rarer JPEGs."""

import contextlib
import io
import struct
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import ingot
from image_files import by_pillow, distance, encoded, png_by_hand, png_chunk, random_crop, scene, upright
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
    names = ["a.JPG", "b é.jpeg", "sub/c.Png", "sub/d.webp"]
    for name in [*names, "notes.txt", "._a.JPG", ".thumbnails/e.jpg"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(FILES["png"])
    assert image.find(tmp_path) == [tmp_path / name for name in names]
    (batch,) = image.Loader(tmp_path, size=(75, 101), crop=None, dtype="uint8", layout="NHWC")
    assert np.array_equal(batch.images, [PIXELS] * 4)
    with pytest.raises(ingot.FileError, match="absent"):
        image.find(tmp_path / "absent")


@pytest.mark.parametrize("kind", FILES)
def test_a_truncated_file_is_named_wherever_the_crop_lies(kind, tmp_path):
    data, path = FILES[kind], tmp_path / "cut.jpg"
    for length in (20, len(data) // 2, len(data) - 13):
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


@pytest.mark.parametrize(
    ("format", "name"),
    [("BMP", "BMP"), ("GIF", "GIF"), ("TIFF", "TIFF"), ("PPM", "PNM"), ("JPEG2000", "JPEG 2000")],
)
def test_another_format_is_refused_by_name(format, name):
    with pytest.raises(ingot.UnsupportedError, match=name):
        image.decode(encoded(PIXELS, format))


def test_too_many_pixels_are_refused_from_the_header():
    jpeg = FILES["jpeg progressive"]
    at = jpeg.index(b"\xff\xc2") + 5
    claims = [jpeg[:at] + struct.pack(">HH", 16384, 16385) + jpeg[at + 4 :]]
    claims += [png_by_hand(PIXELS, claimed_size=size) for size in [(16385, 16384), (2**31 - 1, 2**31 - 1)]]
    for data in claims:
        with pytest.raises(ingot.LimitError, match=str(2**28)):
            image.decode(data, 8)
    assert image.place(png_by_hand(PIXELS, claimed_size=(16384, 16384))).size == (16384, 16384)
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
