import io
import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from simtrip.data.decode import Unreadable, decode, is_image
from simtrip.data.preprocessing import Preprocessing, choose_preprocessing

read = Preprocessing().read


def noise(*shape, top=256, dtype=np.uint8):
    return np.random.default_rng(0).integers(0, top, shape).astype(dtype)


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def tiff(array, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, array, **options)
    return file.getvalue()


@pytest.mark.parametrize("kind", ["PNG", "BMP", "TIFF", "WEBP", "JPEG2000"])
def test_a_file_its_bytes_a_pil_image_and_arrays_give_the_same_pixels(tmp_path, kind):
    pixels = noise(20, 30, 3, top=25)
    path = tmp_path / "image"
    path.write_bytes(saved(Image.fromarray(pixels), kind, lossless=True))
    opaque = np.dstack([pixels, np.full((20, 30), 255, np.uint8)])
    with Image.open(path) as image:
        for source in (path, path.read_bytes(), image, pixels, pixels / 255, opaque):
            np.testing.assert_array_equal(read(source), pixels)
    assert (decode(path).format, decode(path).size) == (kind, (30, 20))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_undone_as_pillow_undoes_it(orientation):
    image, exif = Image.fromarray(noise(16, 24, 3)), Image.Exif()
    exif[274] = orientation
    for kind in ("JPEG", "PNG", "TIFF"):
        data = saved(image, kind, exif=exif)
        expected = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
        np.testing.assert_array_equal(read(data), expected)
        np.testing.assert_array_equal(read(Image.open(io.BytesIO(data))), expected)
        assert decode(data, at_least=4).size == expected.size


def test_a_jpeg_is_decoded_no_larger_than_needed():
    picture = decode(saved(Image.new("RGB", (768, 768)), "JPEG"), at_least=190)
    assert (picture.pixels.shape, picture.size) == ((192, 192, 3), (768, 768))


@pytest.mark.parametrize("suffix", [".png", ".jp2", ".tif"])
def test_16_bit_colour_keeps_its_depth(suffix):
    pixels = noise(40, 40, 3, top=4096, dtype=np.uint16)
    options = [cv2.IMWRITE_JPEG2000_COMPRESSION_X1000, 1000] if suffix == ".jp2" else []
    data = cv2.imencode(suffix, pixels[..., ::-1], options)[1].tobytes()
    np.testing.assert_array_equal(decode(data).pixels, pixels)


def test_transparency_is_shown_over_white():
    image = Image.fromarray(noise(9, 9, 4))
    expected = Image.alpha_composite(Image.new("RGBA", (9, 9), "white"), image).convert("RGB")
    np.testing.assert_allclose(read(saved(image, "PNG")), expected, atol=1)


@pytest.mark.parametrize("kind", ["TIFF", "PNG", "GIF"])
def test_the_middle_frame_stands_for_several(kind):
    first, *rest = (Image.new("L", (20, 20), 40 * n) for n in range(5))
    data = saved(first, kind, save_all=True, append_images=rest)
    assert decode(data).frames == 5
    assert (read(data) == 80).all()


@pytest.mark.parametrize(
    ("axes", "options"),
    [
        ((0, 1, 2), {}),
        ((2, 0, 1), {}),
        ((0, 1, 2), {"photometric": "minisblack", "planarconfig": "contig"}),
        ((2, 0, 1), {"photometric": "minisblack", "planarconfig": "separate"}),
        ((2, 0, 1), {"imagej": True}),
        ((2, 0, 1), {"ome": True, "metadata": {"axes": "CYX"}}),
    ],
)
def test_every_tiff_layout_gives_the_same_bands(axes, options):
    pixels = noise(20, 30, 6, top=9000, dtype=np.uint16)
    data = tiff(pixels.transpose(axes), **options)
    np.testing.assert_array_equal(decode(data).pixels, pixels)
    assert choose_preprocessing([data]).channels == 6


def test_a_hyperstack_gives_all_channels_of_its_middle_slice():
    stack = noise(3, 5, 2, 20, 30)
    picture = decode(tiff(stack, imagej=True, metadata={"axes": "TZCYX"}))
    np.testing.assert_array_equal(picture.pixels, stack[1, 2].transpose(1, 2, 0))
    assert picture.frames == 15


def test_unnamed_pages_are_frames_when_their_number_varies():
    stacks = [noise(count, 20, 20) for count in (5, 6, 7, 9)]
    shown = choose_preprocessing([tiff(stack) for stack in stacks]).show(tiff(stacks[0]))
    np.testing.assert_array_equal(shown.pixels[..., 0], stacks[0][2])
    assert shown.frames == 5


def test_a_fourth_band_is_transparency_only_if_it_looks_like_it():
    measured = noise(20, 20, 4)
    opaque = np.dstack([measured[..., :3], np.full((20, 20), 255, np.uint8)])
    four = choose_preprocessing([tiff(measured)] * 3 + [tiff(opaque)])
    np.testing.assert_array_equal(four.read(tiff(measured)), measured)
    np.testing.assert_array_equal(four.read(tiff(opaque)), opaque)
    assert choose_preprocessing([tiff(opaque)]).channels == 3
    with pytest.raises(Unreadable, match="4 bands"):
        read(tiff(measured))


@pytest.mark.parametrize("side", [9_000, 10_000, 100_000])
def test_a_huge_image_is_refused_from_its_header(side):
    data = bytearray(saved(Image.new("L", (1, 1)), "PNG"))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    file = io.BytesIO(tiff(noise(8, 8), metadata=None))
    with tifffile.TiffFile(file) as opened:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            opened.pages[0].tags[tag].overwrite(side)
    for source in (bytes(data), file.getvalue()):
        with pytest.raises(Unreadable, match=r"past the limit.*tiles"):
            decode(source)


def test_an_unknown_tiff_compression_is_named():
    file = io.BytesIO(tiff(noise(8, 8)))
    with tifffile.TiffFile(file) as opened:
        opened.pages[0].tags["Compression"].overwrite(34661)
    with pytest.raises(Unreadable, match="JBIG"):
        decode(file.getvalue())


def test_bad_input_is_unreadable(tmp_path):
    whole = [saved(Image.fromarray(noise(64, 64, 3)), kind) for kind in ("JPEG", "PNG", "TIFF", "WEBP")]
    arrays = [np.zeros(5), np.zeros((0, 4)), np.zeros((3, 32, 32)), np.array([["a"]])]
    for source in (b"", b"text", tmp_path / "absent.png", *(data[:-900] for data in whole), *arrays):
        with pytest.raises(Unreadable):
            decode(source)


def test_images_are_known_by_suffix_or_dicom_magic(tmp_path):
    for name in ("1.2.840.5", "IM0001", "DICOMDIR"):
        (tmp_path / name).write_bytes(bytes(128) + b"DICM")
    for name in ("a.JPG", "b.Tiff", "notes.txt", "README"):
        (tmp_path / name).touch()
    assert {p.name for p in tmp_path.iterdir() if is_image(p)} == {"1.2.840.5", "IM0001", "a.JPG", "b.Tiff"}


def test_reading_a_jpeg_imports_no_heavy_library(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "a.jpg")
    script = """
import pathlib, sys
from simtrip.data import cache, preprocessing
assert len(cache.load_pixels([pathlib.Path(sys.argv[1])], preprocessing.Preprocessing(), 8).pixels) == 1
print(*{"torch", "pandas", "scipy", "pydicom", "tifffile"} & set(sys.modules))
"""
    assert not subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.jpg"]).strip()
