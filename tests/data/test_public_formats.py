"""The public test files of pydicom, Pillow, PngSuite and Dave Perrett."""

import numpy as np
import pytest

from simtrip.data.decode import Unreadable, decode, is_image
from simtrip.data.preprocessing import Preprocessing

read = Preprocessing().read


@pytest.fixture
def files(shared):
    def matching(pattern):
        found = sorted((shared / "image-formats").glob(pattern))
        assert found
        return found

    return matching


def distance(first, second):
    return np.abs(read(first, 64).astype(int) - read(second, 64)).mean()


def test_every_file_gives_a_picture_with_contrast(files):
    for path in files("*/*"):
        assert is_image(path) != path.name.startswith(("LICENSE", "README")), path
        if is_image(path) and path.stem != "rtplan":
            pixels = read(path)
            assert (pixels.dtype, pixels.shape[2]) == (np.uint8, 3)
            assert np.ptp(pixels) > 100, path


def test_a_plan_is_refused_for_having_no_pixels(files):
    with pytest.raises(Unreadable, match="no pixels"):
        decode(*files("dicom/rtplan.dcm"))


@pytest.mark.parametrize("pattern", ["dicom/MR_small*", "dicom/693_*", "dicom/color-p*", "tiff/16bit.[cd]*"])
def test_encodings_of_one_image_give_the_same_pixels(files, pattern):
    first, *others = map(read, files(pattern))
    assert others
    assert all(np.array_equal(first, other) for other in others)


def test_bone_is_bright_in_monochrome1(files):
    chest, leg = (read(path, 100)[..., 0] for path in files("dicom/RG*"))
    assert chest[60:80, 48:55].mean() > chest[30:45, 25:35].mean() + 30
    assert leg[80:90, 47:55].mean() > leg[80:90, 66:70].mean() + 30


def test_frames_are_counted(files):
    expected = {"emri_small": 10, "rtdose": 15, "examples_ybr_color": 30, "SC_rgb_rle_2frame": 2}
    expected |= {"g4-multi": 3, "multipage": 3, "sugarshack": 2, "tiff_strip_planar_raw_with_overviews": 1}
    assert {name: decode(*files(f"*/{name}.*")).frames for name in expected} == expected


def test_all_orientations_come_upright(files):
    first, *others = files("exif_orientation/*.jpg")
    assert all(distance(first, other) < 2 and decode(other, 1).size == (1800, 1200) for other in others)


def test_interlaced_files_equal_their_plain_twins(files):
    for path in files("pngsuite/basi*"):
        np.testing.assert_array_equal(read(path), read(path.with_name(path.name.replace("basi", "basn"))))


def test_16_bit_files_keep_their_ramps(files):
    for path in files("pngsuite/basn[02]?16.png"):
        np.testing.assert_allclose(read(path), np.broadcast_to(decode(path).pixels / 257, (32, 32, 3)), atol=1)
        assert decode(path).pixels.dtype == np.uint16


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("hopper.Lab.tif", "hopper_lzw.tif"),
        ("hopper.webp", "hopper_bigtiff.tif"),
        ("hopper_gray_4bpp.tif", "hopper_gray.jpg"),
        ("pil_sample_cmyk.jpg", "pil_sample_rgb.jpg"),
        ("SC_rgb_jpeg_dcmtk.dcm", "SC_rgb.dcm"),
        ("SC_rgb_rle_16bit.dcm", "SC_rgb.dcm"),
    ],
)
def test_other_colour_spaces_give_true_colours(files, name, reference):
    assert distance(*files(f"*/{name}"), *files(f"*/{reference}")) < 10
