"""A yes-or-no decision: its threshold, and what its answers are worth."""

import math
from typing import Any

import numpy as np

from simtrip.errors import UserError
from simtrip.measures.intervals import Units, effective_count, number_units, proportion, reported

DRAWS = 4000


def threshold_for(positive_scores: np.ndarray, sensitivity: float) -> float:
    """The score from which to call an image positive, to find this share of new positives on average.

    A new positive falls below the k-th lowest of n with probability k / (n + 1). With too few positives for
    any k, the threshold lies that fraction of the way from a probability of 0 to the lowest score.
    """
    _check_fraction("sensitivity", sensitivity)
    scores = np.sort(np.asarray(positive_scores, float))
    if not len(scores):
        raise UserError("No held-out image is positive, so no threshold can be set. Label more positives.")
    rank = (len(scores) + 1) * (1 - sensitivity) + 1e-9  # 10 * (1 - 0.9) is just under 1.
    if rank >= 1:
        return float(scores[min(math.floor(rank), len(scores)) - 1])
    are_probabilities = scores[0] >= 0 and scores[-1] <= 1
    floor = 0 if are_probabilities else scores[0] - max(np.ptp(scores), 1)
    return float(floor + rank * (scores[0] - floor))


def decision_metrics(
    is_positive: np.ndarray, called: np.ndarray, *, units: Units = None, prevalence: float | None = None
) -> dict[str, Any]:
    """Sensitivity, specificity, PPV and NPV with 95% intervals, and the last two at another `prevalence`."""
    positive, called = np.asarray(is_positive, bool), np.asarray(called, bool)
    unit_of, right = number_units(units, len(positive)), positive == called
    metrics: dict[str, Any] = {}
    for name, rows in {
        "sensitivity": positive,
        "specificity": ~positive,
        "ppv": called,
        "npv": ~called,
    }.items():
        metrics |= proportion(name, right[rows], unit_of[rows])
    if prevalence is not None:
        _check_fraction("prevalence", prevalence)
        random = np.random.default_rng(0)
        found, cleared = (_draws(right[rows], unit_of[rows], random) for rows in (positive, ~positive))
        metrics["at_prevalence"] = {
            "prevalence": float(prevalence),
            **_predictive_value("ppv", found * prevalence, (1 - cleared) * (1 - prevalence)),
            **_predictive_value("npv", cleared * (1 - prevalence), (1 - found) * prevalence),
        }
    return metrics


def _draws(hits: np.ndarray, units: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The share of `hits`, then draws from its Jeffreys posterior."""
    if not len(hits):
        return np.full(1 + DRAWS, np.nan)
    share, count = hits.mean(), effective_count(hits, units)
    return np.r_[share, random.beta(share * count + 0.5, (1 - share) * count + 0.5, DRAWS)]


def _predictive_value(name: str, right: np.ndarray, wrong: np.ndarray) -> dict[str, Any]:
    with np.errstate(invalid="ignore"):
        values = right / (right + wrong)
    return reported(name, values[0], np.quantile(values[1:], [0.025, 0.975]).tolist())


def _check_fraction(name: str, value: float) -> None:
    if not 0 < value < 1:
        raise UserError(f"The {name} is {value:g}. Give a fraction between 0 and 1, such as 0.95 for 95%.")
