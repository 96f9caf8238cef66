"""Linear classifiers on a frozen encoder's features."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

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

Part = tuple[Member, np.ndarray]
"""A member, with its encoder's embeddings of every training image."""


class Linear(NamedTuple):
    weights: np.ndarray
    """`[width, classes]`."""
    bias: np.ndarray

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return np.asarray(features @ self.weights + self.bias)


def ridge(features: np.ndarray, y: np.ndarray, classes: int, weights: np.ndarray, penalty: float) -> Linear:
    """Weighted least squares on centred one-hot targets. With few labels it beats logistic regression."""
    root = torch.as_tensor(weights, dtype=torch.float32).sqrt()[:, None]
    # Without a constant feature, the boundary would run through the collection's centre: through its commonest class.
    x = functional.pad(torch.from_numpy(features), (0, 1), value=1).mul_(root)
    targets = LOGIT_SCALE * (functional.one_hot(torch.from_numpy(y).long(), classes) - 1 / classes) * root
    if len(x) < x.shape[1]:
        solved = x.T @ torch.linalg.solve(x @ x.T + penalty * torch.eye(len(x)), targets)
    else:
        solved = torch.linalg.solve(x.T @ x + penalty * torch.eye(x.shape[1]), x.T @ targets)
    return Linear(solved[:-1].numpy(), solved[-1].numpy())


class Features(ABC):
    """A unit-length vector for each training image."""

    features: np.ndarray

    @abstractmethod
    def parts(self, linear: Linear) -> list[Part]:
        """A member for each encoder, whose logits add up to those of `linear`."""

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.features)

    def solve(self, labels: Labels, propagate: bool = False) -> Linear:
        """A classifier of features, from the labels alone or with confident guesses too."""
        rows = labels.known
        y = labels.y[rows]
        if labels.by_group or not propagate:
            penalty = RIDGE_FOR_GROUPS if labels.by_group else RIDGE
            return ridge(self.features[rows], y, labels.classes, labels.balance(rows, y), penalty)
        rows, y = (np.concatenate(both) for both in zip((rows, y), self.guess(labels).confident(), strict=True))
        weights = labels.balance(rows, y) * np.where(labels.y[rows] >= 0, LABEL_WEIGHT, 1)
        return ridge(self.features[rows], y, labels.classes, weights, RIDGE_WITH_GUESSES)

    def guess(self, labels: Labels) -> Guesses:
        return guess(self.graph, self.solve(labels)(self.features), labels)


class Space(Features):
    """The training images as a frozen encoder sees them."""

    def __init__(self, encoder: Encoder, embeddings: np.ndarray) -> None:
        self.encoder, self.embeddings = encoder, embeddings
        self.standardise = Standardise(encoder.widths, embeddings)
        self.features = self.standardise.of(embeddings)

    def member(self, linear: Linear) -> Member:
        member = Member(self.encoder, self.standardise, (), len(linear.bias))
        member.set_linear(*linear)
        return member

    def parts(self, linear: Linear) -> list[Part]:
        return [(self.member(linear), self.embeddings)]


class SideBySide(Features):
    """Several encoders' features as one vector. With few labels, that beats adding up a probe on each."""

    def __init__(self, weights: Mapping[Space, float]) -> None:
        self.scales = {space: (weight / sum(weights.values())) ** 0.5 for space, weight in weights.items()}
        self.features = np.hstack([scale * space.features for space, scale in self.scales.items()])

    def parts(self, linear: Linear) -> list[Part]:
        ends = np.cumsum([space.features.shape[1] for space in self.scales])
        pieces = zip(self.scales.items(), np.split(linear.weights, ends[:-1]), strict=True)
        bias = linear.bias / len(ends)
        return [(space.member(Linear(scale * weights, bias)), space.embeddings) for (space, scale), weights in pieces]


@dataclass(frozen=True, eq=False)
class Probe:
    name: str
    space: Features
    propagate: bool
    folds: int
    prior: float

    def held_out(self, labels: Labels, rows: np.ndarray, tag: str) -> np.ndarray:
        return self.space.solve(labels.without(rows), self.propagate)(self.space.features[rows])

    def fit(self, labels: Labels) -> list[Part]:
        return self.space.parts(self.space.solve(labels, self.propagate))
