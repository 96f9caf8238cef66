import copy
import math

import numpy as np
import pytest
import torch
from toys import QUICK, blobs

from simtrip.data.cache import Pixels
from simtrip.errors import UserError
from simtrip.methods.simtrip import SimTrip
from simtrip.networks.encoder import starting_encoder
from simtrip.recipes.loading import load_recipe
from simtrip.training import loop
from simtrip.training.collapse import COLLAPSED, collapse_level
from simtrip.training.feed import Feed, shuffled_rows
from simtrip.training.hardware import Hardware, find_hardware
from simtrip.training.pretraining import Pretraining
from simtrip.training.upright import respect_orientation


def feed_of(images=None, device="cpu"):
    return Feed(Pixels.from_array(np.stack(blobs(16, size=32)[0] if images is None else images)), find_hardware(device))


def task_of(name="default", **changes):
    recipe = load_recipe(name, QUICK | {key.replace("__", "."): value for key, value in changes.items()})
    return Pretraining(starting_encoder(recipe.encoder, 3, recipe.seed), recipe)


class NoisyViews(SimTrip):
    def forward(self, points):
        return super().forward([points + 0.7 * torch.randn_like(points) for _ in range(3)])


@pytest.mark.parametrize(("stop_gradient", "collapses"), [(False, True), (True, False)])
def test_training_collapses_without_the_stop_gradient_and_not_with_it(stop_gradient, collapses):
    settings = load_recipe("simtrip-paper").pretrain.but(projection=(64, 64, 32), prediction=16, rate=0.3)
    torch.manual_seed(0)
    task = NoisyViews(16, settings.but(stop_gradient=stop_gradient))
    hardware = Hardware(torch.device("cpu"), torch.float32)
    history = loop.train(task, lambda *_: (torch.randn(64, 16),), settings, 400, hardware, seed=0, name="Test")
    assert history[-1, 1] > COLLAPSED if collapses else history[-1, 1] < 0.3


def test_the_collapse_level_runs_from_spread_to_identical():
    assert collapse_level(torch.randn(4000, 16, generator=torch.Generator().manual_seed(0))) < 0.02
    assert collapse_level(torch.ones(8, 16)) == 1


@pytest.mark.parametrize("layers", ["late", "last-convolutions"])
def test_frozen_layers_and_their_statistics_do_not_move(layers):
    task = task_of(pretrain__trains=layers)
    before = copy.deepcopy(task.encoder.state_dict())
    task.run(feed_of())
    moved = {name.rpartition(".")[0] for name, now in task.encoder.state_dict().items() if not now.equal(before[name])}
    training = {name.rpartition(".")[0] for name, weight in task.encoder.named_parameters() if weight.requires_grad}
    assert moved <= training < {name.rpartition(".")[0] for name, _ in task.encoder.named_parameters()}
    assert moved


def test_recomputed_chunks_give_the_same_gradient():
    views, gradients = 255 * torch.rand(12, 3, 32, 32), []
    for chunk in (0, 4):
        task = task_of(pretrain__chunk=chunk).eval()
        task(views)[0].backward()
        gradients.append([weight.grad for weight in task.parameters()])
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


def test_a_diverged_run_is_an_error():
    with pytest.raises(UserError, match="diverged"):
        task_of(pretrain__optimiser="sgd", pretrain__rate=1e38).run(feed_of())


def test_the_rate_warms_up_then_follows_a_cosine():
    settings = load_recipe().pretrain.but(rate=1, warmup=0.1)
    rates = [loop.rate_at(step, 100, settings) for step in range(100)]
    assert rates[:11] == sorted(rates[:11])
    assert (rates[10], rates[55]) == pytest.approx((1, 0.5))
    assert loop.rate_at(99, 100, settings.but(schedule="constant")) == 1


def test_an_epoch_shows_each_image_once():
    assert sorted(np.concatenate([shuffled_rows(20, 5, step, seed=1) for step in range(4, 8)])) == list(range(20))


def test_views_respect_an_up_only_where_there_is_one():
    task, (plain, _) = task_of(), blobs(20, size=32)
    sky = np.linspace(1, 0.2, 32)[:, None, None]
    free = respect_orientation(task.recipe.views, task.encoder, feed_of(plain))
    upright = respect_orientation(task.recipe.views, task.encoder, feed_of([(i * sky).astype(np.uint8) for i in plain]))
    assert (free.rotation, upright.rotation, upright.horizontal_flip) == (180, 15, 0.5)


def test_a_scale_bar_gives_no_up():
    task, marked = task_of(), np.array(blobs(20, size=32)[0])
    marked[:, -4:, -12:] = 255
    assert respect_orientation(task.recipe.views, task.encoder, feed_of(list(marked))).rotation == 180


@pytest.mark.gpu
def test_a_gpu_step_never_waits_for_the_host(monkeypatch):
    task, feed = task_of(pretrain__steps=40), feed_of(device="cuda")
    task.run(feed)

    def rate_while_watching(step, steps, settings):
        torch.cuda.set_sync_debug_mode("error" if 5 < step < steps - 1 else "default")
        return settings.rate

    monkeypatch.setattr(loop, "rate_at", rate_while_watching)
    try:
        history = task.run(feed)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert history[-5:, 0].mean() < math.log(47)
