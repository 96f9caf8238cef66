"""Spreads labels to unlabelled images along a graph of nearest neighbours."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from simtrip.classify.labels import Labels
from simtrip.measures.neighbors import mutual_search
from simtrip.model.card import softmax

NEIGHBOURS, ROUNDS, CARRIED = 10, 30, 0.9
REACHED = 0.02
"""An image that gets less than this share of the usual flow from the labels is in no known class."""
CONFIDENT = 0.9
"""The share of each class's guesses that is kept."""
MOST_LEVELLED = 50


def levelled(features: np.ndarray) -> np.ndarray:
    """Unit-length features whose strongest directions are cut down to one strength.

    A few directions, which may be stain or lighting, would otherwise choose the neighbours alone.
    """
    # Levelling most of the directions that there are would raise noise.
    count = max(1, min(MOST_LEVELLED, len(features) // 50, features.shape[1] // 16))
    left, strengths, right = randomized_svd(features, count, random_state=0)
    return np.asarray(normalize(features - (left * (strengths - strengths[-1])) @ right, copy=False))


class Graph:
    def __init__(self, features: np.ndarray) -> None:
        distances, self.neighbours = mutual_search(levelled(features), NEIGHBOURS)
        strength = (1 - distances**2 / 2).clip(1e-3) ** 3
        starts = np.arange(len(features) + 1) * self.neighbours.shape[1]
        links = sparse.csr_array((strength.ravel(), self.neighbours.ravel(), starts), (len(features),) * 2)
        links = links + links.T
        scale = sparse.diags_array(links.sum(1) ** -0.5)
        self.links = (scale @ links @ scale).astype(np.float32).tocsr()

    def spread(self, seeds: np.ndarray) -> np.ndarray:
        flow = seeds
        for _ in range(ROUNDS):
            flow = CARRIED * (self.links @ flow) + seeds
        return flow


@dataclass(frozen=True)
class Guesses:
    probabilities: np.ndarray
    """`[images, classes]`, certain for the labelled ones."""
    rows: np.ndarray
    """The unlabelled images that the labels reach."""
    prior: np.ndarray
    """Each class's likely share of them."""

    def confident(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows and classes: the surer guesses of each class."""
        y, confidence = self.probabilities[self.rows].argmax(1), self.probabilities[self.rows].max(1)
        kept = np.zeros(len(y), bool)
        for guessed in np.unique(y):
            kept |= (y == guessed) & (confidence >= np.quantile(confidence[y == guessed], 1 - CONFIDENT))
        return self.rows[kept], y[kept]


def guess(graph: Graph, logits: np.ndarray, labels: Labels) -> Guesses:
    """The mean of the graph's guess and a classifier's `logits`, evened out so that no class swallows another."""
    known = labels.known
    seeds = np.zeros_like(logits)
    seeds[known, labels.y[known]] = 1
    flow = graph.spread(seeds)
    total = flow.sum(1, keepdims=True) + 1e-12
    probabilities = (flow / total + softmax(logits)) / 2 + 1e-6
    rows = labels.unlabelled[total[labels.unlabelled, 0] > REACHED * total.mean()]
    prior = likely_shares(seeds.sum(0), np.bincount(logits[rows].argmax(1), minlength=labels.classes))
    if len(rows):
        for _ in range(10):
            probabilities *= prior / (probabilities[rows].mean(0) + 1e-12)
            probabilities /= probabilities.sum(1, keepdims=True)
    probabilities[known] = seeds[known]
    return Guesses(probabilities, rows, prior)


def likely_shares(labelled: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Each class's share of a collection, from its count among the labels and among a classifier's answers.

    Users often label a few of each class, so the labels are believed only as far as chance explains the difference.
    """
    by_labels, by_answers = labelled / labelled.sum(), (predicted + 1) / (predicted + 1).sum()
    chi_squared = labelled.sum() * (2 * (by_labels - by_answers) ** 2 / (by_labels + by_answers)).sum()
    belief = 0.6 / (1 + (chi_squared / (len(labelled) - 1)) ** 2 / 4)
    shares = by_labels**belief * by_answers ** (1 - belief)
    return np.asarray(shares / shares.sum(), np.float32)
