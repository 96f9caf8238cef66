"""AUROC, each class against the rest."""

from typing import Any

import numpy as np

from simtrip.measures.bootstrap import Bootstrap, summarise
from simtrip.measures.intervals import reported


def auroc(truth: np.ndarray, probabilities: np.ndarray, bootstrap: Bootstrap) -> tuple[dict[str, Any], list[Any]]:
    """The mean over the classes that have images on both sides, and the figure of each class."""
    classes = len(bootstrap.class_units)
    member = truth[:, None] == np.arange(classes)
    scored = [c for c in range(probabilities.shape[1]) if 0 < member[:, c].sum() < len(truth)]
    each = [reported("auroc", None)] * classes
    if not scored:
        return reported("auroc", None), each
    placed = np.zeros(member.shape, np.float32, order="F")
    exact = np.zeros(classes)
    for c in scored:
        positive, negative = probabilities[member[:, c], c], probabilities[~member[:, c], c]
        placed[member[:, c], c] = beaten = _share_below(positive, negative)
        placed[~member[:, c], c] = 1 - _share_below(negative, positive)
        exact[c] = beaten.mean()

    # AUROC is the mean placement of either side, so a draw need not rank the images again (DeLong).
    columns = np.vstack([member.T, (placed * member).T, placed.T]).T
    inside, placed_inside, placed_all = np.split(bootstrap.sums(columns), 3, axis=1)
    sides = [(placed_inside, inside), (placed_all - placed_inside, inside.sum(1, keepdims=True) - inside)]

    def draws(prior_share: np.ndarray) -> np.ndarray:
        total = -exact
        for placements, weight in sides:
            unseen = bootstrap.prior(prior_share)
            anywhere = bootstrap.random.random(unseen.shape)
            total = total + (placements + unseen * anywhere) / np.maximum(weight + unseen, 1e-12)
        total[0] = exact
        return total

    alone, units = draws(np.ones(classes)), bootstrap.class_units
    for c in scored:
        each[c] = summarise("auroc", alone[:, c], units[[c]])
    return summarise("auroc", draws(bootstrap.prior_share)[:, scored].mean(1), units[scored]), each


def _share_below(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each score, the share of `others` below it. Ties count half."""
    ranked = np.sort(others)
    return (ranked.searchsorted(scores, "left") + ranked.searchsorted(scores, "right")) / (2 * len(ranked))
