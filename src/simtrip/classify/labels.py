"""What is known about each training image, and what a fold may know."""

from dataclasses import dataclass, replace

import numpy as np

from simtrip.data.splits import draw_labels, folds

UNLABELLED, WITHHELD = -1, -2


@dataclass(frozen=True, eq=False)
class Labels:
    y: np.ndarray
    """Each image's class, or `UNLABELLED`, or `WITHHELD`: not even to be guessed at."""
    units: np.ndarray
    """The images of a group, and copies, share a number, and are never split."""
    classes: int
    sites: np.ndarray | None = None
    """Given when the site predicts the label. Every site then weighs alike within a class."""
    by_group: bool = False
    """Whether a label is its unit's, and need not show in each image."""

    @property
    def known(self) -> np.ndarray:
        return np.flatnonzero(self.y >= 0)

    @property
    def unlabelled(self) -> np.ndarray:
        return np.flatnonzero(self.y == UNLABELLED)

    def without(self, rows: np.ndarray) -> Labels:
        """As if the units of `rows` were new patients."""
        return replace(self, y=np.where(np.isin(self.units, self.units[rows]), WITHHELD, self.y))

    def sample(self, count: int, seed: int) -> np.ndarray:
        """The rows of about `count` labelled images, with every class among them, and of `count` unlabelled ones."""
        known = self.known
        labelled = known[draw_labels(self.y[known], min(1, count / len(known)), seed)]
        return np.union1d(labelled, np.random.default_rng(seed).permutation(self.unlabelled)[:count])

    def subset(self, rows: np.ndarray) -> Labels:
        sites = None if self.sites is None else self.sites[rows]
        return replace(self, y=self.y[rows], units=self.units[rows], sites=sites)

    def folds(self, count: int, seed: int) -> list[np.ndarray]:
        known = self.known
        return [known[held] for held in folds(self.y[known], self.units[known], count, seed)]

    def balance(self, rows: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Weights, with mean 1, under which every class counts alike."""
        weights = np.ones(len(rows))
        if self.sites is not None:
            _, cell, counts = np.unique(self.sites[rows] * self.classes + y, return_inverse=True, return_counts=True)
            weights /= counts[cell]
        weights /= np.bincount(y, weights)[y]
        return np.asarray(weights / weights.mean())
