import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw

from simtrip.analysis.shortcuts import find_shortcuts, tells_label
from simtrip.data.cache import Loaded, Pixels
from simtrip.data.preprocessing import cropped

LABELS = ["benign", "tumour"] * 40


def backgrounds(count=80, channels=3, seed=0):
    noise = np.random.default_rng(seed).integers(60, 160, (count, 12, 12, channels), np.uint8)
    return np.stack([np.atleast_3d(cv2.resize(image, (96, 96))) for image in noise])


def found(images, labels=LABELS, sizes=None, formats=None):
    count = len(images)
    sizes = np.full((count, 2), 96) if sizes is None else np.array(sizes)
    loaded = Loaded(Pixels.from_array(images), np.arange(count), {}, [], sizes, formats or ["PNG"] * count)
    return {shortcut.cue: shortcut for shortcut in find_shortcuts(labels, np.arange(count), loaded)}


def captioned(images, texts, at):
    pictures = [Image.fromarray(image) for image in images]
    for picture, text in zip(pictures, texts, strict=True):
        ImageDraw.Draw(picture).text(at, text, fill="white", font_size=9)
    return np.stack(pictures)


@pytest.mark.parametrize("seed", range(5))
def test_thirty_unrelated_labels_raise_no_alarm(seed):
    random = np.random.default_rng(seed)
    sizes, formats = random.integers(90, 99, (30, 2)), random.choice(["PNG", "JPEG"], 30).tolist()
    assert not found(backgrounds(30, seed=seed), LABELS[:30], sizes, formats)


def test_size_and_file_type_are_found():
    shortcuts = found(backgrounds(), sizes=[(96, 96), (128, 96)] * 40, formats=["PNG", "JPEG"] * 40)
    assert set(shortcuts) == {"image size", "file type"}
    assert shortcuts["file type"].sentence().startswith("File type alone tells benign (100%), tumour (100%)")


@pytest.mark.parametrize("channels", [2, 3, 6])
def test_a_tint_is_found_and_gets_no_crop(channels):
    images = backgrounds(channels=channels)
    images[::2, ..., -1] += 30
    assert {cue: shortcut.crop for cue, shortcut in found(images).items()} == {"mean colour": None}


def test_a_texture_that_fills_the_image_gets_no_crop():
    images = backgrounds()
    images[::2] = images[::2] + np.random.default_rng(1).choice([-50, 50], images[::2].shape)
    assert found(images)["the border"].crop is None


@pytest.mark.parametrize("at", [(2, 1), (62, 83)])
def test_the_proposed_crop_removes_a_caption_and_little_else(at):
    clean = backgrounds()
    marked = captioned(clean, LABELS, at)
    left, top, right, bottom = crop = found(marked)["the border"].crop
    assert all(np.array_equal(cropped(a, crop), cropped(b, crop)) for a, b in zip(clean, marked, strict=True))
    assert (right - left) * (bottom - top) > 0.8


def test_a_bar_on_one_class_is_cropped_and_its_subject_is_not():
    images = backgrounds()
    images[::2, :, -9:] = 0
    images[::2, 30:60, 30:60] = 255
    assert found(images)["the border"].crop == pytest.approx((0, 0, 0.88, 1), abs=0.025)


def test_a_caption_that_every_class_has_is_no_shortcut():
    assert not found(captioned(backgrounds(), ["St Mary"] * 80, (2, 1)))


def test_a_site_with_most_of_the_positives_tells_the_label():
    labels, sites = ["ill"] * 100 + ["well"] * 100, ["A"] * 90 + ["B"] * 100 + ["A"] * 10
    shortcut = tells_label(sites, labels, np.arange(200), "site")
    assert shortcut.scores == pytest.approx({"ill": 0.9, "well": 0.9})
    assert tells_label(["A", "B"] * 100, labels, np.arange(200)) is None


def test_a_site_is_suspect_in_a_small_study_too():
    assert tells_label(["A"] * 11 + ["B"] * 12 + ["A"], ["ill"] * 12 + ["well"] * 12, np.arange(24))


def test_many_images_of_a_few_patients_are_little_evidence():
    patients = np.arange(10).repeat(50)
    labels = ["ill" if patient < 5 else "well" for patient in patients]
    assert tells_label(labels, labels, patients) is None
    assert tells_label(labels, labels, np.arange(500)) is not None
