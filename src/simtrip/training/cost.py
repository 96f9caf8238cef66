"""What a recipe will take in time and memory, from a brief trial on this hardware."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

from simtrip.errors import UserError
from simtrip.methods import build_method
from simtrip.networks.encoder import Encoder
from simtrip.networks.freezing import start_training, train_only
from simtrip.recipes.settings import REFIT_SAMPLE, EncoderSettings, Layers, Recipe
from simtrip.training.hardware import Hardware
from simtrip.training.ranks import highest, world_size

TRIAL_PIXELS = {"cpu": 2**19, "cuda": 2**22, "mps": 2**20}
SECONDS_PER_VIEW_PIXEL, SECONDS_PER_IMAGE, SECONDS_TO_FINISH = 2e-8, 6e-3, 8
"""Rough allowances: for views made on a CPU, for reading and checking an image, and for the report."""
BYTES_PER_WEIGHT = 18
"""The weight, its gradient, two moments and a half-precision copy."""


@dataclass(frozen=True)
class Job:
    images: int
    labels: int
    """0 when only pretraining."""
    channels: int
    pretrains: bool
    spots: bool = False
    """Whether most images have a small part that stands out."""
    baseline: bool = True


@dataclass(frozen=True)
class Cost:
    fixed: float
    training: float
    """The seconds that grow with the number of steps."""

    @property
    def seconds(self) -> float:
        return self.fixed + self.training


def time_cost(recipe: Recipe, job: Job, hardware: Hardware) -> Cost:
    def per_image(encoder: EncoderSettings, size: int, layers: Layers) -> float:
        making = SECONDS_PER_VIEW_PIXEL * size**2 if layers != "none" and hardware.device.type == "cpu" else 0
        return highest(making + _timed(encoder, job.channels, layers, size, hardware), hardware)

    encoder, views, pretrain, classifier = recipe.encoder, recipe.views, recipe.pretrain, recipe.classifier
    embedding = per_image(encoder, encoder.size, "none")
    tuned = job.labels > 0 and classifier.trains != "none"
    passes = 1 + job.baseline * (recipe.images.size / encoder.size) ** 2 + tuned
    each, training = SECONDS_PER_IMAGE + embedding * passes, 0.0
    if job.pretrains and (steps := pretrain.steps_for(job.images)):
        count = steps * views.count * min(pretrain.batch, job.images) / world_size()
        training += count * per_image(encoder, views.size, pretrain.trains)
    if job.labels:
        each += sum(per_image(partner(name, recipe), recipe.images.size, "none") for name in recipe.probe.partners)
        if classifier.trains != "none" or classifier.augment:
            images = job.images if classifier.guessed else job.labels
            count = classifier.steps_for(images) * min(classifier.batch, images)
            size = views.size if classifier.augment else encoder.size
            training += (
                count * (1 + classifier.folds * classifier.fold_length) * per_image(encoder, size, classifier.trains)
            )
    refitted = classifier.refits * classifier.folds * min(job.images, REFIT_SAMPLE + min(job.labels, REFIT_SAMPLE))
    return Cost(SECONDS_TO_FINISH + job.images * each + bool(job.labels) * refitted * embedding, training)


def memory_cost(recipe: Recipe, job: Job, hardware: Hardware) -> tuple[float, float]:
    """The bytes that pretraining needs for its weights, and for each view's activations."""
    encoder = _blank(recipe.encoder, job.channels, recipe.pretrain.trains, hardware)
    with torch.device("meta"):
        heads = build_method(sum(encoder.widths), recipe.pretrain)
    weights = sum(weight.numel() for network in (encoder, heads) for weight in network.parameters())

    def kept_for_backward(count: int) -> int:
        kept: dict[int, Tensor] = {}
        hooks = torch.autograd.graph.saved_tensors_hooks(
            lambda t: kept.setdefault(t.data_ptr(), t.detach()), lambda t: t
        )
        with hooks:
            _forward(encoder, count, recipe.views.size, hardware)
        return sum(tensor.nbytes for tensor in kept.values())

    return BYTES_PER_WEIGHT * weights, (kept_for_backward(3) - kept_for_backward(2))


def partner(name: str, recipe: Recipe) -> EncoderSettings:
    return EncoderSettings(name=name, size=recipe.images.size, stages=recipe.encoder.stages)


@cache
def _timed(settings: EncoderSettings, channels: int, layers: Layers, size: int, hardware: Hardware) -> float:
    """Tried once, since a sweep asks what each of its fits will cost."""
    return _trial(_blank(settings, channels, layers, hardware), size, hardware)


def _blank(settings: EncoderSettings, channels: int, layers: Layers, hardware: Hardware) -> Encoder:
    encoder = Encoder(settings.but(weights="random"), channels).to(hardware.device)
    train_only(encoder, layers)
    start_training(encoder)
    return encoder


def _forward(encoder: Encoder, count: int, size: int, hardware: Hardware) -> Tensor:
    try:
        with hardware.autocast():
            return encoder(torch.rand(count, encoder.channels, size, size, device=hardware.device))
    except torch.OutOfMemoryError:
        raise
    except (AssertionError, RuntimeError) as error:
        raise UserError(
            f"{encoder.settings.name} cannot take {size} px. Set encoder.size and views.size to a size that it can."
        ) from error


def _trial(encoder: Encoder, size: int, hardware: Hardware) -> float:
    """Seconds an image."""
    count = max(2, min(256, TRIAL_PIXELS[hardware.device.type] // size**2))

    def step() -> None:
        features = _forward(encoder, count, size, hardware)
        if features.requires_grad:
            features.sum().backward()
        hardware.synchronise()

    return min(_seconds(step) for _ in range(2)) / count


def _seconds(work: Callable[[], None]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
