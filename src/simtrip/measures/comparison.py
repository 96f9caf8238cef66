"""Whether one classifier beats another on the same images."""

from typing import Any

import numpy as np

from simtrip.measures.intervals import Units, Z, number_units


def compare(correct: np.ndarray, other_correct: np.ndarray, units: Units = None) -> dict[str, Any]:
    """The first one's accuracy minus the other's, its 95% interval, and a two-sided p-value."""
    gains = np.asarray(correct, int) - np.asarray(other_correct, int)
    unit_of = number_units(units, len(gains))
    by_unit = np.bincount(unit_of, gains).astype(int)
    difference = float(gains.mean())
    low, high = _interval(by_unit, np.bincount(unit_of))
    interval = [max(-1.0, min(low, difference)), min(1.0, max(high, difference))]
    return {"difference": difference, "interval": interval, "p_value": _p_value(by_unit)}


def _interval(gains: np.ndarray, sizes: np.ndarray) -> tuple[float, float]:
    """Agresti and Min's, over units: half a unit is added that wins, half that loses, and one that ties."""
    size = sizes.mean()
    weights = np.r_[np.ones(len(sizes)), 0.5, 0.5, 1]
    gains, sizes = np.r_[gains, size, -size, 0], np.r_[sizes, size, size, size]
    centre = weights @ gains / (weights @ sizes)
    half = Z * np.sqrt(weights @ np.square(gains - centre * sizes)) / (weights @ sizes)
    return float(centre - half), float(centre + half)


def _p_value(gains: np.ndarray) -> float:
    """Exact, if each unit's net gain were as likely a loss. With one image a unit this is McNemar's test."""
    from scipy.stats import binom

    chances = np.ones(1)  # Of each total that the winning units could have.
    for size, count in zip(*np.unique(np.abs(gains[gains != 0]), return_counts=True), strict=True):
        step = np.zeros(size * count + 1)
        step[::size] = binom.pmf(np.arange(count + 1), count, 0.5)
        chances = np.convolve(chances, step)
    smaller = min(gains[gains > 0].sum(), -gains[gains < 0].sum())
    return min(1.0, 2 * float(chances[: smaller + 1].sum()))
