"""Targets for unlabelled images that improve as the network does."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from simtrip.classify.propagation import Graph, Guesses

MEMORY, NEIGHBOUR_WEIGHT, SHARPNESS = 0.5, 0.7, 3
SAMPLE = 2048
"""About how many images the classes' shares are watched on."""


class Beliefs(nn.Module):
    """A running guess for each image. A target is that and its neighbours', sharpened and evened out."""

    beliefs: Tensor
    balance: Tensor
    neighbours: Tensor
    prior: Tensor
    watched: Tensor

    def __init__(self, guesses: Guesses, graph: Graph) -> None:
        super().__init__()
        self.register_buffer("beliefs", torch.tensor(guesses.probabilities))
        self.register_buffer("prior", torch.tensor(guesses.prior))
        self.register_buffer("balance", torch.ones_like(self.prior))
        self.register_buffer("neighbours", torch.tensor(graph.neighbours))
        self.register_buffer("watched", torch.tensor(guesses.rows[:: 1 + len(guesses.rows) // SAMPLE]))

    @torch.no_grad()
    def forward(self, rows: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
        """Takes in the network's view of distinct `rows`; gives their targets, and how far to trust each."""
        self.beliefs[rows] = logits.softmax(1).lerp(self.beliefs[rows], MEMORY)
        self.balance *= self.prior / (self._targets(self.watched).mean(0) + 1e-6)
        self.balance.div_(self.balance.max()).clamp_(min=1e-3)
        targets = self._targets(rows)
        # Weighted so that the many guesses of a common class do not drown the rare ones.
        return targets, targets.amax(1) ** SHARPNESS * (targets @ (1 / (self.prior * len(self.prior)).clamp(min=0.1)))

    def _targets(self, rows: Tensor) -> Tensor:
        mixed = self.beliefs[rows] + NEIGHBOUR_WEIGHT * self.beliefs[self.neighbours[rows]].mean(1)
        return functional.normalize(mixed**SHARPNESS * self.balance, p=1, dim=1)
