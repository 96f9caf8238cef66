import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simtrip.data.rarity import CELLS, have_spots, rarity_maps, rarity_within
from simtrip.data.views import Views
from simtrip.recipes.settings import ViewSettings


def smears(count, bands=3, spot=24):
    """Grey noise, and one spot in the last band at a random place."""
    rng = np.random.default_rng(0)
    images = rng.integers(100, 120, (count, 128, 128, bands), np.uint8)
    for image, (top, left) in zip(images, rng.integers(0, 128 - spot, (count, 2)), strict=True):
        image[top : top + spot, left : left + spot, -1] = 250
    return images


@pytest.mark.parametrize("bands", [1, 3, 12])
def test_aimed_views_hold_the_spot_that_random_ones_miss(bands):
    def holding(aim):
        views = Views(ViewSettings(size=32, area=(0.1, 0.2), rotation=180, aim=aim), seed=0)(smears(100, bands))
        return (views[1][:, -1].amax((1, 2)) > 200).float().mean()

    assert holding(1) < 0.6
    assert holding(8) > 0.85


def test_spots_are_told_from_textures_whose_colour_differs_between_images():
    tiles = smears(60, spot=0) // 2 + np.random.default_rng(0).integers(0, 190, (60, 1, 1, 3), np.uint8)
    assert have_spots(smears(60))
    assert not have_spots(tiles)
    assert not have_spots(np.zeros((1, 32, 32, 3), np.uint8))


@given(st.integers(8, 100), st.sampled_from([1, 2, 3, 6, 200]))
def test_any_size_and_number_of_bands_has_a_map(side, bands):
    images = np.random.default_rng(0).integers(0, 256, (2, side, side, bands), np.uint8)
    np.testing.assert_allclose(rarity_maps(images).mean((1, 2)), [0, 0], atol=1e-4)


@given(st.integers(0, CELLS - 1), st.integers(0, CELLS - 1))
def test_a_crop_of_one_cell_has_that_cells_rarity(row, column):
    maps, centre = rarity_maps(smears(1)), (2 * np.array([[[column, row]]]) + 1) / CELLS - 1
    assert rarity_within(maps, centre, np.full((1, 2), 1 / CELLS)) == pytest.approx(maps[0, row, column])
