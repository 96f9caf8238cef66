"""An encoder with a classifier on it."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from simtrip.networks.encoder import Encoder
from simtrip.networks.heads import dense_layers

HEAD_GAIN = 10
"""Unit-length features are too small for a head to learn from at usual rates."""


class Standardise(nn.Module):
    """Centres and scales each feature, then gives each stage an equal share of a unit-length vector."""

    mean: Tensor
    scale: Tensor

    def __init__(self, widths: Sequence[int], features: np.ndarray | None = None) -> None:
        super().__init__()
        self.widths = list(widths)
        self.register_buffer("mean", torch.zeros(sum(widths)))
        self.register_buffer("scale", torch.ones(sum(widths)))
        if features is not None:
            spread, self.mean = torch.std_mean(torch.from_numpy(features), dim=0, correction=0)
            self.scale = torch.cat([part + 0.01 * part.mean() + 1e-8 for part in spread.split(self.widths)])

    def forward(self, features: Tensor) -> Tensor:
        parts = self.scores(features).split(self.widths, dim=1)
        return torch.cat([functional.normalize(part, dim=1) for part in parts], dim=1) / len(parts) ** 0.5

    def scores(self, features: Tensor) -> Tensor:
        """Centred and scaled only. Their length is what gives a foreign image away."""
        return (features - self.mean) / self.scale

    def of(self, features: np.ndarray) -> np.ndarray:
        blocks = torch.from_numpy(features).split(4096)
        return torch.cat([self(block.to(self.mean.device)).cpu() for block in blocks]).numpy()


class Member(nn.Module):
    """One of the networks whose logits a predictor adds up."""

    def __init__(self, encoder: Encoder, standardise: Standardise, hidden: Sequence[int], classes: int) -> None:
        super().__init__()
        self.encoder, self.standardise, self.hidden = encoder, standardise, list(hidden)
        self.head = dense_layers([sum(encoder.widths), *hidden, classes])

    @property
    def last(self) -> nn.Linear:
        layer = self.head[-1]
        assert isinstance(layer, nn.Linear)
        return layer

    def logits(self, features: Tensor) -> Tensor:
        return self.head(HEAD_GAIN * features)

    @torch.no_grad()
    def logits_of(self, embeddings: np.ndarray) -> np.ndarray:
        """From the encoder's own outputs."""
        features = torch.from_numpy(self.standardise.of(embeddings))
        return self.logits(features.to(self.last.weight.device)).cpu().numpy()

    @torch.no_grad()
    def set_linear(self, weights: np.ndarray, bias: np.ndarray) -> None:
        """Makes the logits `features @ weights + bias`."""
        self.last.weight.copy_(torch.from_numpy(weights.T) / HEAD_GAIN)
        self.last.bias.copy_(torch.from_numpy(bias))
