"""Which held-out labels may grade a model."""

import numpy as np
from scipy.stats import rankdata

from simtrip.classify.labels import Labels
from simtrip.classify.probe import Space

ONLY_ONE, GUESS, EASY = (
    "the only labelled case of its class",
    "a confirmed guess",
    "easier than the collection",
)
FEWEST_UNLABELLED, FOLDS = 20, 10


def reasons_not_to_grade(labels: Labels, space: Space, confirmed: np.ndarray, chosen: bool) -> np.ndarray:
    """For each image, why its label grades nothing; empty if it does."""
    known = labels.known
    cases = np.bincount(
        np.unique(np.stack([labels.y[known], labels.units[known]]), axis=1)[0], minlength=labels.classes
    )
    reasons = np.full(len(labels.y), "", object)
    reasons[confirmed] = GUESS
    reasons[known[cases[labels.y[known]] < 2]] = ONLY_ONE
    graded = known[reasons[known] == ""]
    if len(graded) and len(labels.unlabelled) >= FEWEST_UNLABELLED and not labels.by_group:
        others, logits = space.guess(labels).rows, np.zeros((len(labels.y), labels.classes))
        splits = labels.folds(FOLDS, seed=0)
        for number, held in enumerate(splits):
            rows = np.concatenate([held, others[number :: len(splits)]])
            logits[rows] = space.solve(labels.without(held))(space.features[rows])
        easy = graded[too_easy(logits[graded], logits[others], chosen)]
        for number in np.unique(labels.y[easy]):  # Every class keeps at least half of its labels.
            reasons[easy[labels.y[easy] == number][::-1][: (labels.y[graded] == number).sum() // 2]] = EASY
    return reasons


def too_easy(graded: np.ndarray, unlabelled: np.ndarray, chosen: bool) -> np.ndarray:
    """Which graded labels to set aside, the easiest last, so that the rest are as hard as the collection.

    Both arguments are logits from one kind of classifier that saw neither. Labels that `suggest` has `chosen`
    get no benefit of the doubt; others may look two standard errors easier by chance. At most half go.
    """
    if len(unlabelled) < FEWEST_UNLABELLED:
        return np.zeros(0, int)
    margins = np.diff(np.sort(np.vstack([graded, unlabelled]), axis=1)[:, -2:])[:, 0]
    ease = (rankdata(margins) / len(margins))[: len(graded)]
    order = np.argsort(ease)
    kept = np.arange(1, len(ease) + 1)
    allowed = 0.5 + (0 if chosen else 2) * np.sqrt(1 / 12 / kept)
    fair = (np.cumsum(ease[order]) / kept <= allowed) | (kept <= (len(ease) + 1) // 2)
    return order[kept[fair].max() :]
