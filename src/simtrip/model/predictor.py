"""The whole model as one differentiable module."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from simtrip.model.card import Card
from simtrip.model.member import Member


class Predictor(nn.Module):
    """From `[batch, channels, card.size, card.size]` pixels, 0 to 255, to calibrated probabilities.

    The blend and the calibration are already in the members' last layers.
    """

    familiar: Tensor

    def __init__(self, members: Sequence[Member], familiar: Tensor, card: Card) -> None:
        super().__init__()
        self.card, self.members = card, list(members)
        self.member = nn.ModuleList(members)
        self.register_buffer("familiar", familiar.float())
        self.requires_grad_(False).eval()

    def forward(self, pixels: Tensor) -> Tensor:
        return self.logits(self.features(pixels)).softmax(1)

    def features(self, pixels: Tensor) -> list[Tensor]:
        return [member.encoder(member.encoder.resize(pixels)) for member in self.members]

    def logits(self, features: Sequence[Tensor]) -> Tensor:
        return torch.stack([m.logits(m.standardise(f)) for m, f in zip(self.members, features, strict=True)]).sum(0)

    def unfamiliar(self, pixels: Tensor, features: Sequence[Tensor]) -> Tensor:
        """True for an image that is blank, or far from every kept training image."""
        blank = (pixels.amax((2, 3)) - pixels.amin((2, 3))).amax(1) < self.card.least_contrast
        distances = squared_distances(self.members[0].standardise.scores(features[0]), self.familiar)
        return blank | (distances.amin(1) > self.card.farthest_familiar)


def squared_distances(a: Tensor, b: Tensor) -> Tensor:
    """`[len(a), len(b)]`, as the mean over the features."""
    return ((a * a).sum(1, keepdim=True) + (b * b).sum(1) - 2 * a @ b.T) / a.shape[1]
