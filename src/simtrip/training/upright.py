"""Finds, with no labels, whether a collection has an "up" or a "left" that views should respect."""

import numpy as np
import torch
from torch import Tensor

from simtrip.data.pixels import Pixels
from simtrip.data.sample import surveyed_rows
from simtrip.networks.encoder import Encoder
from simtrip.recipes.settings import ViewSettings
from simtrip.training.embedding import embed
from simtrip.training.feed import Feed

RECOGNISED = 0.85
"""The share of flipped images that must be told from their originals."""
GENTLE_ROTATION = 15
MARGIN = 1 / 8
"""The border is left out, where a scale bar or a caption would give any image an "up"."""


def respect_orientation(views: ViewSettings, encoder: Encoder, feed: Feed) -> ViewSettings:
    """`views` without the flips that can be recognised. If upside down can be, rotations stay small too."""
    rows = np.sort(surveyed_rows(len(feed.pixels)))
    inner = slice(border := int(MARGIN * feed.pixels.size), feed.pixels.size - border)
    images = np.stack([feed.pixels[row][inner, inner] for row in rows])

    def flipped(*axes: int) -> Tensor:
        versions = Feed(Pixels.from_array(np.flip(images, axes)), feed.hardware)
        return torch.from_numpy(embed(encoder, versions, "Finding which way is up"))

    plain = flipped()
    if _recognised(plain, flipped(1)):
        views = views.but(vertical_flip=0.0, turn=0.0, rotation=min(views.rotation, GENTLE_ROTATION))
        if _recognised(plain, flipped(2)):
            views = views.but(horizontal_flip=0.0)
    return views


def _recognised(plain: Tensor, flipped: Tensor) -> bool:
    """Whether a ridge regression on the other images tells which of an image's two versions is the original."""
    change = ((plain - flipped) / (plain.std(0) + 1e-6)).double()
    gram = change @ change.T
    inverse = torch.linalg.inv(gram + (gram.diagonal().mean() + 1e-6) * torch.eye(len(gram)))
    left_out = 1 - inverse.sum(1) / inverse.diagonal()
    return bool((left_out > 1e-6).float().mean() > RECOGNISED)
