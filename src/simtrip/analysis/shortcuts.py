"""Classes that can be told without the subject: from size, file type, colour, the border or a column."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.stats import hypergeom
from sklearn.ensemble import ExtraTreesClassifier

from simtrip.analysis import overlays
from simtrip.data.cache import Loaded
from simtrip.data.preprocessing import Crop
from simtrip.data.splits import folds
from simtrip.errors import some

MOST_ROWS = 1000
FEWEST_IN_CLASS = 5
FOLDS = 3
FALSE_ALARM, FALSE_ALARM_OF_A_COLUMN = 1e-4, 1e-3
"""Many cues are tried on every collection. A column such as the site is one, and is suspect already."""
SHOULD_NOT_TELL = 0.65
"""The balanced accuracy that is reported for a cue that has nothing to do with the subject."""
MAY_TELL = 0.9
"""The same for colour and the border, which often tell a little for good reasons."""


@dataclass(frozen=True)
class Shortcut:
    cue: str
    """What tells: "image size", "file type", "mean colour", "the border", or a column's name."""
    scores: dict[str, float]
    """For each class told, best first, the held-out balanced accuracy against all others. Chance is 0.5."""
    crop: Crop | None = None
    """Removes the telling mark, in fractions of the images as they were loaded."""

    def sentence(self) -> str:
        told = some([f"{label} ({score:.0%})" for label, score in self.scores.items()])
        cue = self.cue[:1].upper() + self.cue[1:]
        found = f"{cue} alone tells {told} from the other classes, where chance is 50%."
        if self.crop is None:
            return found
        return f"{found} A mark there, such as burned-in text, differs by class. A crop removes it."


@dataclass(frozen=True)
class _Trial:
    """Labelled rows that are independent enough for a test of significance, and their folds."""

    rows: np.ndarray
    y: np.ndarray
    classes: list[str]
    splits: list[tuple[np.ndarray, np.ndarray]]


def find_shortcuts(labels: Sequence[str | None], units: np.ndarray, loaded: Loaded) -> list[Shortcut]:
    """Every cue in the images or their files that tells a class. Rows without a label are passed over."""
    if (trial := _trial(labels, units)) is None:
        return []
    images = np.stack([overlays.shrink(loaded.pixels[int(row)]) for row in trial.rows])
    sizes = np.asarray(loaded.original_sizes, float)[trial.rows]
    sizes = np.column_stack([sizes, sizes[:, 0] / sizes[:, 1]])
    colours = np.array([cv2.meanStdDev(loaded.pixels[int(row)])[0].ravel() for row in trial.rows])
    colour = _judge("mean colour", trial, _by_trees(_with_tints(colours), trial), MAY_TELL)
    found = [
        _judge("image size", trial, _by_trees(sizes, trial), SHOULD_NOT_TELL),
        _judge("file type", trial, _by_counts(loaded.formats, trial), SHOULD_NOT_TELL),
        colour,
        _mark(images, trial) or _plain_border(images, trial, explained=colour.scores if colour else ()),
    ]
    return [shortcut for shortcut in found if shortcut]


def tells_label(
    values: Sequence[str], labels: Sequence[str | None], units: np.ndarray, cue: str = "the column"
) -> Shortcut | None:
    """Whether a categorical column, such as the site, predicts the label for units that were held out."""
    if (trial := _trial(labels, units)) is None:
        return None
    return _judge(cue, trial, _by_counts(values, trial), SHOULD_NOT_TELL, chance=FALSE_ALARM_OF_A_COLUMN)


def _trial(labels: Sequence[str | None], units: np.ndarray) -> _Trial | None:
    """One random row for each unit and label, since a patient's many images are one piece of evidence."""
    units = np.asarray(units)
    by_class: dict[str, dict[object, int]] = {}
    for row in np.random.default_rng(0).permutation(len(labels)).tolist():
        if (label := labels[row]) is not None:
            by_class.setdefault(str(label), {}).setdefault(units[row], row)
    classes = sorted(label for label, rows in by_class.items() if len(rows) >= FEWEST_IN_CLASS)
    if len(classes) < 2:
        return None
    chosen = [list(by_class[label].values())[: max(20, MOST_ROWS // len(classes))] for label in classes]
    rows, y = np.concatenate(chosen), np.arange(len(classes)).repeat([len(c) for c in chosen])
    splits = [(np.delete(np.arange(len(y)), held), held) for held in folds(y, units[rows], FOLDS, 0)]
    return _Trial(rows, y, classes, splits)


def _mark(images: np.ndarray, trial: _Trial) -> Shortcut | None:
    if (overlay := overlays.find_overlay(images, trial.y)) is None:
        return None
    return _judge("the border", trial, _by_trees(overlay.features, trial), SHOULD_NOT_TELL, crop=overlay.crop)


def _plain_border(images: np.ndarray, trial: _Trial, explained: Collection[str]) -> Shortcut | None:
    """A border with no mark to crop. It is no news for classes that the colour of the whole image tells."""
    depth = images.shape[1] // 10
    strips = images[:, :depth], images[:, -depth:], images[:, :, :depth], images[:, :, -depth:]
    features = np.hstack([[np.ravel(cv2.meanStdDev(part)) for part in strip] for strip in strips])
    guesses = _by_trees(features, trial) & ~np.isin(trial.classes, list(explained))
    return _judge("the border", trial, guesses, MAY_TELL)


def _with_tints(colours: np.ndarray) -> np.ndarray:
    """Trees cut along one axis at a time, so differences between channels are spelled out."""
    return np.hstack([colours, colours - colours.mean(1, keepdims=True)])


def _by_trees(features: np.ndarray, trial: _Trial) -> np.ndarray:
    """`[rows, classes]`: whether a model blind to the row's unit finds the class likelier than average."""
    guesses = np.zeros((len(trial.y), len(trial.classes)), bool)
    if np.ptp(features, axis=0).any():
        for seen, held in trial.splits:
            trees = ExtraTreesClassifier(16, min_samples_leaf=2, class_weight="balanced", random_state=0)
            trees.fit(features[seen], trial.y[seen])
            guesses[np.ix_(held, trees.classes_)] = trees.predict_proba(features[held]) > 1 / len(trial.classes)
    return guesses


def _by_counts(values: Sequence[str], trial: _Trial) -> np.ndarray:
    """Like `_by_trees`, for a category: whether the row's value is commoner inside the class than outside."""
    codes = np.unique([str(values[row]) for row in trial.rows], return_inverse=True)[1]
    guesses = np.zeros((len(trial.y), len(trial.classes)), bool)
    for seen, held in trial.splits:
        counts = np.zeros((codes.max() + 1, len(trial.classes)))
        np.add.at(counts, (codes[seen], trial.y[seen]), 1)
        guesses[held] = (counts * len(seen) > counts.sum(1, keepdims=True) * counts.sum(0))[codes[held]]
    return guesses


def _judge(
    cue: str, trial: _Trial, guesses: np.ndarray, least: float, crop: Crop | None = None, chance: float = FALSE_ALARM
) -> Shortcut | None:
    """Keeps the classes that are guessed well, and beyond luck by Fisher's exact test."""
    truth = trial.y[:, None] == np.arange(len(trial.classes))
    hits, members, guessed = (guesses & truth).sum(0), truth.sum(0), guesses.sum(0)
    scores = (hits / members + 1 - (guessed - hits) / (len(truth) - members)) / 2
    luck = hypergeom.sf(hits - 1, len(truth), members, guessed) * len(trial.classes)
    best_first = np.argsort(-scores, kind="stable")
    told = {trial.classes[c]: float(scores[c]) for c in best_first if scores[c] >= least and luck[c] < chance}
    return Shortcut(cue, told, crop) if told else None
