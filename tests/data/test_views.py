from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.transforms.v2 import functional as oracle

from simtrip.data.view_plan import draw_views
from simtrip.data.views import render, render_batch
from simtrip.recipes.loading import load_recipe
from simtrip.recipes.settings import ViewSettings

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def smooth_images(count, side=48, channels=3):
    noise = np.random.default_rng(0).integers(0, 256, (count, side // 6, side // 6, channels), np.uint8)
    return np.stack([np.atleast_3d(cv2.resize(image, (side, side))) for image in noise])


def plan_of(settings, count, channels=3, seed=0):
    return draw_views(settings, count, channels, np.random.default_rng(seed))


def test_a_plain_view_is_the_image():
    images = smooth_images(2)
    views = render(images, plan_of(load_recipe("simtrip-paper").views.but(size=48, augment=False), 2))
    np.testing.assert_array_equal(views.permute(0, 2, 3, 1), images)


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("horizontal_flip", oracle.horizontal_flip),
        ("vertical_flip", oracle.vertical_flip),
        ("turn", lambda images: images.rot90(1, (2, 3))),
        ("grey", lambda images: oracle.rgb_to_grayscale(images, 3)),
    ],
)
def test_each_change_matches_torchvision(setting, expected):
    images = smooth_images(2)
    views = render(images, plan_of(ViewSettings(size=48, **{setting: 1}), 2))
    torch.testing.assert_close(views, expected(torch.from_numpy(images).permute(0, 3, 1, 2)), atol=1, rtol=0)


def test_gamma_and_clahe_change_the_levels_as_named():
    images = smooth_images(1) // 4 + 96
    plan = plan_of(ViewSettings(size=48), 1)
    darker = render(images, replace(plan, gamma=np.array([2.0]))).permute(0, 2, 3, 1)
    np.testing.assert_allclose(darker, 255 * (images / 255) ** 2, atol=1)
    assert render(images, replace(plan, clahe=np.array([True]))).float().std() > 1.2 * images.std()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("channels", [3, 6])
@pytest.mark.parametrize("recipe", ["default", "simtrip-paper", "ukssl", "simsiam-tutorial"])
def test_opencv_and_the_batched_path_give_the_same_pixels(recipe, channels, device):
    images = smooth_images(12, channels=channels)
    plan = plan_of(load_recipe(recipe).views.but(size=32, gamma=0.5), 24, channels)
    batched = render_batch(torch.from_numpy(images).to(device), plan).float().cpu()
    difference = (render([*images, *images], plan) - batched).abs()
    assert difference.mean() < 0.6
    assert difference.quantile(0.999) < 3


@given(st.floats(0.05, 1), st.integers(0, 99))
def test_crops_stay_inside_the_image(smallest, seed):
    warp = plan_of(ViewSettings(area=(smallest, 1), aspect=(0.75, 4 / 3), turn=0.5), 50, seed=seed).warp
    assert np.abs(warp @ np.array([[1, 1, -1, -1], [1, -1, 1, -1], [1, 1, 1, 1]])).max() <= 1 + 1e-5


def test_changes_happen_as_often_as_the_recipe_says():
    plan = plan_of(load_recipe("simsiam-tutorial").views, 20_000)
    grey = np.abs(plan.colour[:, 0] - plan.colour[:, 2]).max(1) < 1e-5
    turned = np.abs(plan.warp[:, 0, 0]) < 1e-5
    shares = [np.mean(happened) for happened in (plan.blur > 0, plan.lift != 0, grey, turned)]
    np.testing.assert_allclose(shares, [0.5, 0.2, 0.2, 0.5], atol=0.015)
