"""95% intervals that count a patient's images for no more than they are worth."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from simtrip.data.splits import join_groups

Z = 1.959963984540054
Units = Sequence[Hashable] | np.ndarray | None


def number_units(units: Units, count: int) -> np.ndarray:
    """Unit numbers from 0. An image with no unit is its own."""
    if units is not None and len(units) != count:
        raise ValueError(f"There are {len(units)} units for {count} images.")
    return np.arange(count) if units is None else join_groups(units)


def reported(name: str, value: float | None, interval: Sequence[float] | None = None) -> dict[str, Any]:
    """A figure and its interval as strict JSON. The interval always holds the figure."""
    if value is None or interval is None or not math.isfinite(value):
        return {name: None, f"{name}_interval": None}
    low, high = min(value, interval[0]), max(value, interval[1])
    return {name: float(value), f"{name}_interval": [float(low), float(high)]}


def wilson(share: float, count: float) -> list[float]:
    centre = (share * count + Z**2 / 2) / (count + Z**2)
    half = Z * math.sqrt(share * (1 - share) * count + Z**2 / 4) / (count + Z**2)
    return [max(0.0, centre - half), min(1.0, centre + half)]


def effective_count(hits: np.ndarray, units: np.ndarray) -> float:
    """How many independent images would fix the share of `hits` as closely as these do."""
    sizes, scored = np.bincount(units), np.bincount(units, hits)
    count, share = len(hits), hits.mean()
    worst = float(sizes @ sizes) / count  # The design effect if a unit's images always agree.
    # Only units with the rarer outcome show how far they agree. The worst case counts as one more of them.
    evidence = min(np.count_nonzero(scored), np.count_nonzero(sizes - scored)) - 1
    if evidence < 1:
        return count / worst
    filled = np.count_nonzero(sizes)
    measured = np.square(scored - share * sizes).sum() / (count * share * (1 - share)) * filled / (filled - 1)
    return count / float(np.clip((evidence * measured + worst) / (evidence + 1), 1, worst))


def proportion(name: str, hits: np.ndarray, units: np.ndarray) -> dict[str, Any]:
    """The share of `hits`, with Wilson's interval on the effective count."""
    if not len(hits):
        return reported(name, None)
    share = float(hits.mean())
    return reported(name, share, wilson(share, effective_count(hits, units)))


def allowing_for_folds(figures: dict[str, Any], trained_on: float) -> dict[str, Any]:
    """Raises each interval's top, where the figures are from models that were `trained_on` a share of the labels.

    Every figure is best at 1, and its shortfall is taken to shrink with the square root of the number of labels.
    """

    def allowed(name: str, value: Any) -> Any:
        if isinstance(value, dict):
            return allowing_for_folds(value, trained_on)
        if value and name.endswith("_interval"):
            return [value[0], value[1] + (1 - value[1]) * (1 - math.sqrt(trained_on))]
        return value

    return {name: allowed(name, value) for name, value in figures.items()}


def labels_needed(accuracy: float, count: int, interval: Sequence[float], half_width: float = 0.05) -> int:
    """About how many more labels, grouped like these, would narrow `interval` to ± `half_width`."""
    low, high = interval
    if high - low <= 2 * half_width:
        return 0
    worth = min(count, max(1, _wilson_count(accuracy, (high - low) / 2)))
    # A perfect score on a few labels will not last, so the plan is for the middle of the interval.
    return max(1, math.ceil(count * _wilson_count((low + high) / 2, half_width) / worth) - count)


def _wilson_count(share: float, half_width: float) -> float:
    """The count at which Wilson's interval has this half-width."""
    variance, square = share * (1 - share), half_width**2
    root = math.sqrt(max(0, variance**2 + square * (1 - 4 * variance)))
    return Z**2 * ((variance + root) / (2 * square) - 1)
