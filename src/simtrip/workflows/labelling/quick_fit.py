"""The classifier behind the labelling loop: a linear probe, quick enough to refit after every label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simtrip.classify.committee import Committee
from simtrip.classify.grading import reasons_not_to_grade
from simtrip.classify.labels import UNLABELLED, Labels
from simtrip.classify.probe import Probe, Space
from simtrip.data.origins import RANDOM, SUGGESTED
from simtrip.measures.intervals import allowing_for_folds, number_units, proportion
from simtrip.model.card import softmax
from simtrip.workflows.labelling.book import is_confirmed
from simtrip.workflows.labelling.store import Answer

FOLDS = 10
FEWEST_GRADED = 6
MOST_GRADED = 600
"""Beyond this, a random sample of the labels makes the estimate, which keeps a refit quick."""


@dataclass(frozen=True, eq=False)
class QuickFit:
    classes: list[str]
    probabilities: np.ndarray
    """`[images, classes]`."""
    estimate: dict[str, Any] | None
    """`accuracy`, `accuracy_interval` and `count`."""


def quick_fit(space: Space, answers: Sequence[Answer], units: np.ndarray) -> QuickFit | None:
    """None until two classes have a label."""
    classes = sorted({answer.label for answer in answers if answer.label})
    if len(classes) < 2:
        return None
    index = {name: number for number, name in enumerate(classes)}
    labels = Labels(np.array([index.get(answer.label or "", UNLABELLED) for answer in answers]), units, len(classes))
    # Confirmed guesses are hidden from the folds altogether: they would echo the very labels that are held out.
    judged = [row for row in labels.known if not is_confirmed(answers[row])]
    rows = np.random.default_rng(0).permutation(np.array(judged, int))[:MOST_GRADED]
    y = np.full_like(labels.y, UNLABELLED)
    y[rows] = labels.y[rows]
    sharpness, estimate = _examine(space, replace(labels, y=y), np.array([answer.origin for answer in answers]))
    return QuickFit(classes, softmax(sharpness * space.solve(labels)(space.features)), estimate)


def _examine(space: Space, labels: Labels, origins: np.ndarray) -> tuple[float, dict[str, Any] | None]:
    """What calibrates the logits, and the cross-validated accuracy.

    Suggested images are picked for being hard, so they would make it far too low, and only train.
    """
    known = labels.known
    if len(set(labels.y[known])) < 2 or len(set(labels.units[known])) < 2:
        return 1, None
    fair = reasons_not_to_grade(labels, space, np.isin(origins, [SUGGESTED, RANDOM]), chosen=False) == ""
    graded = known[(fair | (origins == RANDOM))[known]]
    if len(graded) < FEWEST_GRADED:
        return 1, None
    committee = Committee([Probe("quick", space, False, FOLDS, 1)], labels, seed=0)
    splits = labels.folds(FOLDS, committee.seed)
    logits = committee.held_out(splits)
    hits = logits[0, graded].argmax(1) == labels.y[graded]
    estimate = proportion("accuracy", hits, number_units(labels.units[graded], len(graded)))
    estimate = allowing_for_folds(estimate, 1 - 1 / len(splits)) | {"count": len(graded)}
    return float(committee.weights(logits, graded)[0]), estimate
