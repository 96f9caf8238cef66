import io

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from sklearn.datasets import load_digits

from simtrip.data.splits import join_groups
from simtrip.measures import rings
from simtrip.measures.copies import copies_between, copies_within, fingerprints


def tissue(seed):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(192, 192, 3)), (0, 0), 2.5)
    return Image.fromarray((128 + 400 * noise).clip(0, 255).astype(np.uint8))


def prints_of(images, size=96):
    return fingerprints(np.atleast_3d(image.resize((size, size))) for image in images)


def recompressed(image):
    image.save(file := io.BytesIO(), "JPEG", quality=40)
    return Image.open(file)


@pytest.fixture(scope="module")
def known():
    return prints_of(map(tissue, range(50)))


CHANGES = {
    "resized": lambda image: image.resize((150, 80)),
    "recompressed": recompressed,
    "flipped": lambda image: image.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    "grey": lambda image: image.convert("L"),
    "darker": lambda image: image.point(lambda value: value // 2),
    "turned and zoomed": lambda image: image.rotate(22).crop((24, 24, 168, 168)),
    "cropped to another shape": lambda image: image.crop((0, 18, 192, 174)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_copy_is_joined_to_its_original_alone(known, change):
    copies = prints_of(CHANGES[change](tissue(seed)) for seed in (3, 7))
    assert copies_between(copies, known).tolist() == [[0, 3], [1, 7]]
    assert copies_within(np.vstack([known, copies])).tolist() == [[3, 50], [7, 51]]


@given(st.integers(0, 49), st.floats(0, 360), st.integers(64, 256))
def test_a_copy_is_recognised_at_any_angle_and_stored_size(known, seed, angle, size):
    assert copies_between(prints_of([tissue(seed).rotate(angle)], size), known).tolist() == [[0, seed]]


def test_two_images_are_enough():
    assert copies_within(prints_of([tissue(0), tissue(0).rotate(90)])).tolist() == [[0, 1]]
    assert not len(copies_within(prints_of([tissue(0), tissue(1)])))


def test_a_family_larger_than_the_shortlist_is_joined_whole(known):
    family = prints_of(tissue(99).rotate(angle) for angle in range(0, 360, 18))
    units = join_groups([None] * 70, copies_within(np.vstack([family, known])))
    assert len(set(units[:20])) == 1
    assert len(set(units)) == 51


@given(st.lists(st.integers(0, 5), max_size=12), st.sampled_from([1, 3, 6]))
def test_flat_images_are_copies_only_when_identical(levels, channels):
    prints = fingerprints(np.full((64, 64, channels), level, np.uint8) for level in levels)
    firsts = [[levels.index(level), row] for row, level in enumerate(levels)]
    assert copies_within(prints).tolist() == sorted(pair for pair in firsts if pair[0] != pair[1])
    assert copies_between(prints, prints).tolist() == [pair[::-1] for pair in firsts]


def test_thousands_of_identical_images_give_one_pair_each(known):
    same = known[[0] * 5000]
    assert len(copies_within(same)) == 4999
    assert len(copies_between(same[:500], same)) == 500


def test_nothing_is_a_copy_of_nothing(known):
    none = fingerprints([])
    assert copies_within(none).shape == copies_between(none, known).shape == (0, 2)
    assert copies_between(known, none).shape == (0, 2)


@pytest.mark.parametrize("resample", [Image.Resampling.NEAREST, Image.Resampling.BILINEAR])
def test_handwritten_digits_are_not_copies(resample):
    digits = (load_digits().images[:200] * 15).astype(np.uint8)
    assert not len(copies_within(prints_of(Image.fromarray(d).resize((96, 96), resample) for d in digits)))


def test_the_same_stripes_on_other_noise_are_not_copies():
    stripes = 60 + 120 * (np.arange(64) // 4 % 2)[:, None]
    images = np.random.default_rng(0).normal(stripes, 10, (40, 64, 64, 3)).clip(0, 255).astype(np.uint8)
    assert not len(copies_within(fingerprints(images)))


@pytest.mark.parametrize("count", [12, 60])
def test_images_that_share_anatomy_and_an_overlay_are_not_copies(count):
    images = [Image.blend(tissue(1000), tissue(seed), 0.4) for seed in range(count)]
    for image in images:
        ImageDraw.Draw(image).text((40, 80), "PORTABLE", fill="white", font_size=20)
    images.append(recompressed(images[5].resize((240, 240))))
    assert copies_within(prints_of(images)).tolist() == [[5, count]]


def test_correlation_equals_a_search_over_every_turn_and_zoom():
    textures = np.random.default_rng(0).integers(-50, 50, (2, rings.RINGS, rings.ANGLES)).astype(float)

    def best(a, b):
        shifts = range(rings.MOST_ZOOM + 1)
        overlaps = [(x[z:], y[: len(y) - z]) for z in shifts for x, y in [(a, b), (b, a)]]
        return max(
            np.sum(x * np.roll(y, turn, 1)) / np.linalg.norm(x) / np.linalg.norm(y)
            for x, y in overlaps
            for turn in range(rings.ANGLES)
        )

    expected = [best(*textures), best(textures[0], textures[1, :, ::-1])]
    assert rings.correlations(textures, textures, np.array([[0, 1]]))[0] == pytest.approx(expected, abs=1e-4)
