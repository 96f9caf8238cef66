"""Linear classifiers on a frozen encoder's features."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch.nn import functional

from simtrip.classify.labels import Labels
from simtrip.classify.propagation import Graph, Guesses, guess
from simtrip.model.member import Member, Standardise
from simtrip.networks.encoder import Encoder

LABEL_WEIGHT = 10
"""How many guesses a label is worth."""
RIDGE, RIDGE_WITH_GUESSES, RIDGE_FOR_GROUPS = 0.3, 3, 10
"""The noisier the labels, the stronger the penalty. Most images of a positive group may be healthy."""
LOGIT_SCALE = 8
"""Ridge scores run from about 0 to 1; this makes them roughly logits, before any calibration."""


def ridge(features: np.ndarray, y: np.ndarray, classes: int, weights: np.ndarray, penalty: float) -> np.ndarray:
    """Weighted least squares on centred one-hot targets. With few labels it beats logistic regression."""
    root = torch.as_tensor(weights, dtype=torch.float32).sqrt()[:, None]
    x = torch.from_numpy(features) * root
    targets = LOGIT_SCALE * (functional.one_hot(torch.from_numpy(y).long(), classes) - 1 / classes) * root
    if len(x) < x.shape[1]:
        return (x.T @ torch.linalg.solve(x @ x.T + penalty * torch.eye(len(x)), targets)).numpy()
    return np.asarray(torch.linalg.solve(x.T @ x + penalty * torch.eye(x.shape[1]), x.T @ targets))


class Space:
    """The training images as a frozen encoder sees them."""

    def __init__(self, encoder: Encoder, embeddings: np.ndarray) -> None:
        self.encoder, self.embeddings = encoder, embeddings
        self.standardise = Standardise(encoder.widths, embeddings)
        self.features = self.standardise.of(embeddings)

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.features)

    def solve(self, labels: Labels, propagate: bool = False) -> np.ndarray:
        """`[width, classes]` weights, from the labels alone or with confident guesses too."""
        rows = labels.known
        y = labels.y[rows]
        if labels.by_group or not propagate:
            penalty = RIDGE_FOR_GROUPS if labels.by_group else RIDGE
            return ridge(self.features[rows], y, labels.classes, labels.balance(rows, y), penalty)
        rows, y = (np.concatenate(both) for both in zip((rows, y), self.guess(labels).confident(), strict=True))
        weights = labels.balance(rows, y) * np.where(labels.y[rows] >= 0, LABEL_WEIGHT, 1)
        return ridge(self.features[rows], y, labels.classes, weights, RIDGE_WITH_GUESSES)

    def guess(self, labels: Labels) -> Guesses:
        return guess(self.graph, self.features @ self.solve(labels), labels)

    def member(self, weights: np.ndarray) -> Member:
        member = Member(self.encoder, self.standardise, (), weights.shape[1])
        member.set_linear(weights)
        return member


@dataclass(frozen=True, eq=False)
class Probe:
    name: str
    space: Space
    propagate: bool
    folds: int
    prior: float

    def held_out(self, labels: Labels, rows: np.ndarray, tag: str) -> np.ndarray:
        return np.asarray(self.space.features[rows] @ self.space.solve(labels.without(rows), self.propagate))

    def fit(self, labels: Labels) -> tuple[Member, np.ndarray]:
        return self.space.member(self.space.solve(labels, self.propagate)), self.space.embeddings
