"""Labels that are probably wrong, and images unlike the others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve
from scipy.special import expit, log_softmax

from simtrip.data.splits import folds
from simtrip.measures.neighbors import nearest

FOLDS = 5
RIDGE = 0.002
"""The penalty, as a share of the features' variance summed over images, up to `RIDGE_ROWS` of them."""
RIDGE_ROWS = 500
FEWEST_UNITS = 5
"""A class with fewer cannot be learned well enough to doubt its labels."""
FLAG_ABOVE = 0.9
MOST_REFERENCES = 1500
FEWEST_REFERENCES = 20
OUTLYING = 5.0
"""In robust standard deviations of the distance to the third nearest image."""


@dataclass(frozen=True)
class Suspect:
    row: int
    suggested: str
    """The likeliest class, which is the row's own label where nothing speaks against it."""
    score: float
    """From 0 to 1: the probability of the best other class, were it that or the label."""
    flagged: bool


def rank_suspects(labels: Sequence[str | None], features: np.ndarray, units: np.ndarray) -> list[Suspect]:
    """Every labelled row, the most doubtful first, as judged by a model that never saw the row's unit."""
    rows = np.flatnonzero([label is not None for label in labels])
    classes, y = np.unique([label for label in labels if label is not None], return_inverse=True)
    units = units[rows]
    learnable = np.array([len(np.unique(units[y == c])) >= FEWEST_UNITS for c in range(len(classes))])
    if learnable.sum() < 2:
        return [Suspect(int(row), str(classes[c]), 0.0, False) for row, c in zip(rows, y, strict=True)]
    outputs = _held_out_outputs(features[rows].astype(np.float32), y, units)
    own = np.eye(len(classes), dtype=bool)[y]
    sharpness = max(np.geomspace(0.5, 20, 16), key=lambda s: log_softmax(s * outputs, axis=1)[own].sum())
    scores = expit(sharpness * (np.where(own, -np.inf, outputs).max(1) - outputs[own])) * learnable[y]
    suggested = np.where(learnable[y], outputs.argmax(1), y)
    # Where the model misses most of a class, the fault is the model's.
    understood = np.bincount(y, suggested == y) / np.bincount(y) > 0.5
    flagged = (scores > FLAG_ABOVE) & understood[y]
    return [
        Suspect(int(rows[i]), str(classes[suggested[i]]), float(scores[i]), bool(flagged[i]))
        for i in np.argsort(-scores, kind="stable")
    ]


def find_outliers(features: np.ndarray, families: np.ndarray) -> list[int]:
    """Rows far from all others, the farthest first. A family of copies does not vouch for itself."""
    references = np.random.default_rng(0).permutation(np.unique(families, return_index=True)[1])[:MOST_REFERENCES]
    if len(references) < FEWEST_REFERENCES:
        return []
    distances, near = nearest(features, features[references], 4)
    is_own = families[references[near]] == families[:, None]
    gaps = np.sort(np.where(is_own, np.inf, distances))[:, 2]
    usual = np.median(gaps)
    spread = max(1.48 * np.median(np.abs(gaps - usual)), 0.05 * usual, 0.01)
    return [int(row) for row in np.argsort(-gaps) if gaps[row] > usual + OUTLYING * spread]


def _held_out_outputs(features: np.ndarray, y: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Ridge regression on the classes: wrong labels sway it little, and each fold costs one subtraction."""
    centred = features - features.mean(0)
    weights = np.sqrt(len(y) / np.bincount(y) / (y.max() + 1))[y].astype(np.float32)  # Halfway to balanced.
    inputs = np.column_stack([centred, np.ones(len(y), np.float32)])
    scaled = inputs * np.sqrt(weights)[:, None]
    targets = np.eye(y.max() + 1, dtype=np.float32)[y] * np.sqrt(weights)[:, None]
    penalty = RIDGE * centred.var(0).sum() * min(len(y), RIDGE_ROWS) + 1e-3
    gram, moments = (
        scaled.T @ scaled + np.diag(np.full(inputs.shape[1], penalty, np.float32)),
        scaled.T @ targets,
    )
    outputs = np.zeros(targets.shape)
    for held in folds(y, units, FOLDS, 0):
        part = scaled[held]
        outputs[held] = inputs[held] @ solve(gram - part.T @ part, moments - part.T @ targets[held], assume_a="pos")
    return outputs
