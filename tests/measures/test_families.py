import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_digits

from simtrip.data.pixels import Pixels
from simtrip.data.splits import join_groups
from simtrip.measures.copies import copies_within, fingerprints
from simtrip.measures.families import link_copies


def tissue(seed, side=128):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(side, side, 3)), (0, 0), 2)
    return (128 + 350 * noise).clip(0, 255).astype(np.uint8)


def augmented(image, degrees, across, down, mirrored=False):
    warp = cv2.getRotationMatrix2D((64, 64), degrees, 1) + np.array([[0, 0, across], [0, 0, down]])
    return cv2.warpAffine(np.fliplr(image) if mirrored else image, warp, (128, 128))


def families(images):
    pixels = Pixels.from_array(np.stack(images))
    return join_groups([None] * len(images), link_copies(pixels, copies_within(fingerprints(pixels)))).tolist()


@settings(max_examples=15)
@given(st.floats(0, 360), st.integers(6, 16), st.integers(-16, 16), st.booleans())
def test_a_turned_and_shifted_copy_is_joined_to_its_original_alone(degrees, across, down, mirrored):
    images = [tissue(seed) for seed in range(5)]
    assert families([*images, augmented(images[2], degrees, across, down, mirrored)]) == [0, 1, 2, 3, 4, 2]


@pytest.mark.parametrize("bands", [[0], [0, 1, 2], [0, 1, 2, 0, 1]])
def test_an_augmented_collection_falls_into_its_originals(bands):
    rng = np.random.default_rng(0)
    originals = [*range(8)] * 6
    images = [augmented(tissue(seed), *rng.uniform(-12, 12, 3))[..., bands] for seed in originals]
    assert families(images) == originals


def test_overlapping_tiles_do_not_chain_a_slide_into_one_family():
    slide = tissue(0, side=1280)
    found = families([slide[:128, left : left + 128] for left in range(0, 1152, 24)])
    assert 4 <= len(set(found)) <= len(found) / 2


def test_one_stamp_in_different_places_makes_no_copies():
    images = [tissue(seed) for seed in range(10)]
    for place, image in enumerate(images):
        image[20 + 4 * place :, 50 - 4 * place :][:56, :56] = tissue(99)[:56, :56]
    assert families(images) == [*range(10)]


def test_handwritten_digits_are_not_shifted_copies():
    digits = (load_digits().images[:60] * 15).astype(np.uint8)
    assert families([cv2.resize(digit, (96, 96))[..., None] for digit in digits]) == [*range(60)]
