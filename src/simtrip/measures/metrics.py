"""How well predictions match the truth, with 95% intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from simtrip.data.spelling import fold
from simtrip.errors import UserError
from simtrip.measures.bootstrap import Bootstrap, summarise
from simtrip.measures.comparison import compare
from simtrip.measures.intervals import Units, labels_needed, number_units, proportion, reported
from simtrip.measures.ranking import auroc

__all__ = ["Metrics", "compare", "labels_needed", "score"]

Metrics = dict[str, Any]
"""Strict JSON: fractions, each with `<name>_interval`, and None for what is undefined."""

CALIBRATION_BINS = 10


def score(
    truth: Sequence[str],
    predicted: Sequence[str],
    classes: Sequence[str],
    *,
    probabilities: np.ndarray | None = None,
    units: Units = None,
    scale: Sequence[str] = (),
) -> Metrics:
    """Every figure for one set of predictions.

    `probabilities` has a column for each of `classes`, and `scale` lists the grades in order, if they are grades.
    Images of one unit are not taken as independent. A true class that is not in `classes` counts as wrong.
    """
    if not len(truth):
        raise UserError("There are no labelled images to score. Give class folders or a label table.")
    unknown = sorted(map(str, set(truth) - set(classes)))
    names = [*map(str, classes), *unknown]
    number = {name: position for position, name in enumerate(names)}
    y, guess = np.array([(number[a], number[b]) for a, b in zip(truth, predicted, strict=True)]).T
    unit_of = number_units(units, len(y))
    bootstrap = Bootstrap(y, unit_of, len(names))
    confusion = np.bincount(y * len(names) + guess, minlength=len(names) ** 2).reshape(len(names), -1)

    metrics: Metrics = {"count": len(y), "units": int(unit_of.max()) + 1}
    metrics |= proportion("accuracy", y == guess, unit_of)
    metrics |= _agreement(y, guess, _penalties(names, scale), bootstrap)
    per_class = [_one_class(y == c, guess == c, unit_of) for c in range(len(names))]
    if probabilities is not None:
        probabilities = np.asarray(probabilities)
        mean, each = auroc(y, probabilities, bootstrap)
        metrics |= mean | {"calibration_error": _calibration_error(y, probabilities)}
    else:
        each = [reported("auroc", None)] * len(names)
    return metrics | {
        "classes": names,
        "unknown_classes": unknown,
        "confusion": confusion.tolist(),
        "per_class": {name: a | b for name, a, b in zip(names, per_class, each, strict=True)},
    }


def _one_class(true: np.ndarray, called: np.ndarray, units: np.ndarray) -> Metrics:
    # F1 rises with the share of right answers among the images that are, or are called, this class.
    either = true | called
    overlap, bounds = proportion("f1", (true & called)[either], units[either]).values()
    f1 = [] if overlap is None else [2 * share / (1 + share) for share in (overlap, *bounds)]
    return {
        "count": int(true.sum()),
        **proportion("precision", true[called], units[called]),
        **proportion("recall", called[true], units[true]),
        **proportion("specificity", ~called[~true], units[~true]),
        **reported("f1", f1[0] if f1 else None, f1[1:]),
    }


def _penalties(names: Sequence[str], scale: Sequence[str]) -> dict[str, np.ndarray]:
    """What each kind of kappa charges for each cell of the confusion matrix."""
    wrong = 1 - np.eye(len(names))
    if not scale:
        return {"kappa": wrong}
    steps = {fold(name): step for step, name in enumerate(scale)}
    places = np.array([steps.get(fold(name), np.nan) for name in names])
    # A class with no place on the scale is as far off as any.
    distance = wrong * np.nan_to_num(np.abs(np.subtract.outer(places, places)), nan=max(len(scale) - 1, 1))
    return {"kappa": wrong, "kappa_linear": distance, "kappa_quadratic": distance**2}


def _agreement(y: np.ndarray, guess: np.ndarray, penalties: dict[str, np.ndarray], bootstrap: Bootstrap) -> Metrics:
    """The figures that come from the confusion matrix as a whole."""
    classes = np.arange(len(bootstrap.class_units))
    is_true, is_called = classes[:, None] == y, classes[:, None] == guess
    costs = [penalty[y, guess] for penalty in penalties.values()]
    sums = bootstrap.sums(np.vstack([is_true, is_called, is_true & is_called, *costs], dtype=np.float32).T)
    true, called, right, charged = np.split(sums, len(classes) * np.arange(1, 4), axis=1)
    present, seen = true[0] > 0, true[0] + called[0] > 0

    lucky, unlucky = bootstrap.prior(bootstrap.prior_share), bootstrap.prior(bootstrap.prior_share)
    mistaken_for = penalties["kappa"] * seen
    mistaken_for /= np.maximum(mistaken_for.sum(1, keepdims=True), 1)
    true, called, right = true + lucky + unlucky, called + lucky + unlucky @ mistaken_for, right + lucky
    total = true.sum(1)

    recall, precision, f1 = (right / np.maximum(d, 1e-12) for d in (true, called, (true + called) / 2))
    strata, whole = bootstrap.class_units, bootstrap.units.max(keepdims=True) + 1
    metrics = summarise("balanced_accuracy", recall[:, present].mean(1), strata)
    for name, values in [("macro_precision", precision), ("macro_recall", recall), ("macro_f1", f1)]:
        # A class with no true image scores 0, as in scikit-learn, but nothing is known of it.
        values[1:, ~present] = bootstrap.random.random(values[1:, ~present].shape)
        metrics |= summarise(name, values[:, seen].mean(1), strata)
    with np.errstate(divide="ignore", invalid="ignore"):
        spread = (total**2 - np.square(true).sum(1)) * (total**2 - np.square(called).sum(1))
        mcc = (right.sum(1) * total - (true * called).sum(1)) / np.sqrt(spread)
        metrics |= summarise("mcc", mcc, whole, lowest=-1)
        for (name, penalty), cost in zip(penalties.items(), charged.T, strict=True):
            by_chance = (true @ penalty * called).sum(1) / total
            kappa = 1 - (cost + unlucky @ (mistaken_for * penalty).sum(1)) / by_chance
            metrics |= summarise(name, kappa, whole, lowest=-1)
    return metrics


def _calibration_error(y: np.ndarray, probabilities: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over bins of confidence of equal width."""
    confidence = probabilities.max(1).astype(float)
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, (probabilities.argmax(1) == y) - confidence)).sum() / len(y))
