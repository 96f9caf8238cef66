"""A Bayesian bootstrap over units, for the figures that are not plain proportions.

Each draw weights every unit at random. A weak prior adds about one unit that goes wrong, so that a few labels
that are all right still get a wide interval.
"""

from typing import Any

import numpy as np

from simtrip.measures.intervals import reported

DRAWS = 1000
BLOCK = 1 << 22
"""The most weights held at once."""


class Bootstrap:
    """Every array of draws has the figure itself in row 0: there each weight is 1, and the prior is 0."""

    def __init__(self, truth: np.ndarray, units: np.ndarray, classes: int) -> None:
        self.units = units
        self.random = np.random.default_rng(0)
        cells, images = np.unique(units * classes + truth, return_counts=True)
        self.class_units = np.bincount(cells % classes, minlength=classes)
        self.unit_size = np.bincount(cells % classes, images, classes) / np.maximum(self.class_units, 1)
        # The prior goes mostly to the rare classes, where one more unit would change the most.
        rarity = (self.class_units > 0) / np.maximum(self.class_units, 1)
        self.prior_share = rarity / rarity.sum()

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Weighted sums of `[images, k]` values: `[draws, k]`. Every call weights the units alike."""
        by_unit = np.stack([np.bincount(self.units, column) for column in values.T], dtype=np.float32).T
        random = np.random.default_rng(1)
        total = np.zeros((DRAWS, values.shape[1]))
        for block in np.array_split(by_unit, 1 + len(by_unit) * DRAWS // BLOCK):
            total += random.standard_exponential((DRAWS, len(block)), np.float32) @ block
        return np.vstack([values.sum(0, dtype=np.float64), total])

    def prior(self, share: np.ndarray) -> np.ndarray:
        """The weight, in images, of `share` of an unseen unit of each class: `[draws, classes]`."""
        weights = self.random.gamma(share, size=(1 + DRAWS, len(share))) * self.unit_size
        weights[0] = 0
        return weights


def summarise(name: str, draws: np.ndarray, unit_counts: np.ndarray, lowest: float = 0) -> dict[str, Any]:
    """A figure and its interval. It is a mean over strata, which have `unit_counts` units each."""
    finite = draws[1:][np.isfinite(draws[1:])]
    if not len(finite):
        return reported(name, None)
    low, middle, high = np.quantile(finite, [0.025, 0.5, 0.975])
    # Reweighting n units gives only (n - 1) / (n + 1) of the true variance of their mean.
    n = np.maximum(unit_counts[unit_counts > 0], 1.5)
    stretch = np.sqrt((1 / n).sum() / ((n - 1) / (n + 1) / n).sum())
    interval = np.clip(middle + stretch * (np.array([low, high]) - middle), lowest, 1)
    return reported(name, draws[0], interval.tolist())
