import io

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from simtrip.data.decode import Unreadable
from simtrip.data.preprocessing import Preprocessing, as_rgb, choose_preprocessing
from simtrip.errors import UserError

RAMP = np.linspace(0, 1, 32 * 32).reshape(32, 32)


def ramp(low, high, dtype=np.uint16):
    return (low + RAMP * (high - low)).astype(dtype)


def keeps_contrast(pixels):
    return np.ptp(pixels) >= 60 and np.mean(pixels == 255) < 0.02 and np.mean(pixels == 0) < 0.02


def test_an_ordinary_collection_needs_no_rule():
    pixels = ramp(0, 90, np.uint8)
    assert choose_preprocessing([pixels, pixels / 255, b"damaged"]) == Preprocessing()


def test_brightness_differences_between_images_survive():
    dim, bright = ramp(100, 1100), ramp(100, 3100)
    rule = choose_preprocessing([dim, bright] * 5)
    assert rule.read(bright).mean() / rule.read(dim).mean() == pytest.approx(3, rel=0.02)
    assert Preprocessing.model_validate_json(rule.model_dump_json()) == rule


@pytest.mark.parametrize("sampled", [True, False])
def test_a_rare_bright_class_is_not_clipped_nor_are_the_others_black(sampled):
    usual, rare = ramp(100, 900), ramp(100, 40_000)
    rule = choose_preprocessing([usual] * 50 + [rare] * sampled)
    assert np.ptp(rule.read(usual)) >= 60
    assert keeps_contrast(rule.read(rare))
    assert rule.read(rare).mean() > rule.read(usual).mean() + 10


def test_a_rare_dark_class_stays_dark():
    dark = ramp(100, 130)
    assert choose_preprocessing([ramp(100, 3000)] * 50 + [dark]).read(dark).max() < 10


@given(st.sampled_from([1e-4, 1, 255, 4095, 1e6]), st.sampled_from([0, -3, 0.5, 40]), st.booleans())
def test_an_image_of_any_range_shows_with_contrast(span, offset, trained):
    rule = choose_preprocessing([ramp(200, 3000), ramp(100, 4000)] if trained else [])
    pixels = rule.read(ramp(offset * span, (offset + 1) * span, np.float32))
    assert keeps_contrast(pixels)


def test_hot_pixels_are_ignored_and_small_spots_are_not():
    hot = np.tile(ramp(100, 900), (4, 4))
    spot = hot.copy()
    hot[5, 5], spot[4:7, 4:7] = 65_535, 3000
    assert np.percentile(choose_preprocessing([hot]).read(hot), 99) > 200
    shown = choose_preprocessing([spot]).read(spot)
    assert np.percentile(shown, 99) < 100 < shown.max() < 255


@pytest.mark.parametrize("mark", [np.nan, np.inf, -9999, -3.4e38, 77_777])
def test_no_data_stays_out_of_scaling_and_comes_out_black(mark):
    pixels, file = ramp(2, 3, np.float32), io.BytesIO()
    pixels[:, :8] = mark
    tifffile.imwrite(file, pixels, extratags=[(42113, "s", 0, "77777")])
    rule = choose_preprocessing([file.getvalue()])
    assert not rule.read_deep(file.getvalue())[:, :8].any()
    assert keeps_contrast(rule.read(file.getvalue())[:, 8:])


@given(
    arrays.arrays(
        st.sampled_from(["bool", "uint8", "uint16", ">u2", "int16", "int64", "float16", "float32", "float64"]),
        st.tuples(st.integers(1, 9), st.integers(1, 9), st.integers(1, 7)),
    )
)
@pytest.mark.filterwarnings("error")
def test_any_array_reads_and_the_deep_read_agrees(pixels):
    rule = choose_preprocessing([pixels])
    deep = rule.read_deep(pixels)
    assert deep.dtype == np.float32
    assert np.isfinite(deep).all()
    np.testing.assert_array_equal(rule.read(pixels), (deep.clip(0, 1) * 255).round())
    assert rule.read(pixels, 4).shape == (4, 4, rule.channels)
    assert as_rgb(rule.read(pixels)).shape == (*pixels.shape[:2], 3)


def test_each_band_gets_its_own_range_and_colours_share_one():
    bands = np.dstack([ramp(0, top) for top in (9000, 4500, 2000, 700, 300, 20_000)])
    assert all(keeps_contrast(band) for band in choose_preprocessing([bands]).read(bands).T)
    red, green, _ = choose_preprocessing([bands[..., :3]]).read(bands[..., :3]).mean((0, 1))
    assert red / green == pytest.approx(2, rel=0.02)


def test_named_bands_are_kept_in_order_and_other_counts_are_refused():
    pixels = np.random.default_rng(0).integers(0, 256, (8, 8, 6), np.uint8)
    np.testing.assert_array_equal(choose_preprocessing([pixels], bands=[5, 1]).read(pixels), pixels[..., [4, 0]])
    rule = choose_preprocessing([pixels], bands=[5])
    np.testing.assert_array_equal(rule.read(pixels), pixels[..., [4, 4, 4]])
    with pytest.raises(Unreadable, match="3 bands and the model takes 6"):
        rule.read(pixels[..., :3])
    for bands in ([0], [7], [2, 2]):
        with pytest.raises(UserError, match="from 1 to 6"):
            choose_preprocessing([pixels], bands=bands)


def test_nothing_outside_the_crop_has_any_effect():
    plain = ramp(100, 900)
    marked = plain.copy()
    marked[:4] = 60_000
    rule = choose_preprocessing([marked], crop=(0, 0.1, 0.5, 1))
    assert rule == choose_preprocessing([plain], crop=(0, 0.1, 0.5, 1))
    assert rule.read(marked).shape == (28, 16, 3)
    np.testing.assert_array_equal(rule.read(marked, 20), rule.read(plain, 20))
    with pytest.raises(UserError, match="fractions"):
        choose_preprocessing([plain], crop=(0.5, 0, 0.2, 1))


def test_shrinking_averages_areas_and_cuts_nothing_away():
    pixels = np.random.default_rng(0).integers(0, 256, (24, 40, 6), np.uint8)
    expected = pixels.reshape(8, 3, 8, 5, 6).mean((1, 3))
    np.testing.assert_allclose(Preprocessing(channels=6).read(pixels, 8), expected, atol=0.51)
