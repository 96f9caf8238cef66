"""Grad-CAM (Selvaraju et al. 2017) for a whole predictor: every stage of every member, added as their logits are."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from simtrip.model.member import Member
from simtrip.model.predictor import Predictor

SMOOTHING = 0.05
"""The standard deviation of the blur, as a share of the side."""


def grad_cam(predictor: Predictor, pixels: Tensor, classes: Sequence[int]) -> np.ndarray:
    """`[batch, size, size]` from 0 to 1: where each image speaks for its class. All 0 if it does nowhere."""
    heat = evidence(predictor, pixels, classes).relu().cpu().numpy()
    # Early stages answer to an object's outline. Smoothed, the heat gathers on the object.
    if any(member.encoder.settings.stages > 1 for member in predictor.members):
        sigma = SMOOTHING * heat.shape[1]
        heat = np.stack([cv2.GaussianBlur(own, (0, 0), sigma, borderType=cv2.BORDER_CONSTANT) for own in heat])
    return np.asarray(heat / heat.max((1, 2), keepdims=True).clip(min=1e-12))


def evidence(predictor: Predictor, pixels: Tensor, classes: Sequence[int]) -> Tensor:
    """The signed map. Under linear heads it averages to the class's logit, less the biases and the mean logit."""
    pixels = pixels.to(predictor.familiar.device)
    chosen = torch.as_tensor(list(classes), device=pixels.device)
    stages = (stage for member in predictor.members for stage in _stages(member, pixels, chosen))
    return torch.cat([functional.interpolate(stage, pixels.shape[2:], mode="bilinear") for stage in stages], 1).sum(1)


def _stages(member: Member, pixels: Tensor, classes: Tensor) -> Iterator[Tensor]:
    """Maps of `[batch, 1, rows, columns]`. The gradient stops at them, and never enters the encoder."""
    with torch.no_grad():
        maps = [stage.float().requires_grad_() for stage in member.encoder.maps(member.encoder.resize(pixels))]
    with torch.enable_grad():
        features = _at_fixed_length(member, member.encoder.pool(maps))
        logits = member.logits(features)
        score = (logits.gather(1, classes[:, None]) - logits.mean(1, keepdim=True)).sum()
        slope, *weights = torch.autograd.grad(score, [features, *maps])
    # Features are centred, so evidence counts from the average training image and not from zero activation.
    yield (slope * features.detach()).sum(1).view(-1, 1, 1, 1)
    for stage, weight in zip(maps, weights, strict=True):
        centred = (stage - stage.mean((2, 3), keepdim=True)).detach()
        yield (weight.sum((2, 3), keepdim=True) * centred).sum(1, keepdim=True)


def _at_fixed_length(member: Member, pooled: Tensor) -> Tensor:
    """Standardised features, with no gradient through their length: it would cancel the evidence that is there."""
    scaling = member.standardise
    parts = ((pooled - scaling.mean) / scaling.scale).split(scaling.widths, dim=1)
    units = [part / part.detach().norm(dim=1, keepdim=True).clamp(min=1e-12) for part in parts]
    return torch.cat(units, dim=1) / len(parts) ** 0.5
