"""What can make a collection's accuracy false: copies, leaks, wrong labels, odd images and shortcuts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from simtrip.analysis.oddities import Suspect, find_outliers, rank_suspects
from simtrip.analysis.shortcuts import Shortcut, find_shortcuts
from simtrip.data.cache import Loaded
from simtrip.data.sample import Sample

BLANK_BELOW = 0.3
"""The standard deviation, in grey levels, that no channel of a blank image reaches."""

Leak = Literal["copy", "group"]


@dataclass(frozen=True, eq=False)
class Findings:
    """Images are named by their row."""

    duplicates: list[list[int]]
    """Families of copies, the largest first."""
    units: np.ndarray
    """A number for each row, shared by copies and by the images of a group."""
    leaks: dict[int, Leak]
    """Test rows that copy a training image, or else share a unit with one."""
    conflicts: list[list[int]]
    """The families that hold more than one label."""
    suspects: list[Suspect]
    """Every labelled row, the most doubtful first. Empty without features."""
    blank: list[int]
    outliers: list[int]
    """The farthest first, without the blank ones. Empty without features."""
    shortcuts: list[Shortcut]

    def sentences(self) -> list[str]:
        """One plain sentence for each kind of trouble found, so none for a clean collection."""
        leaks = list(self.leaks.values())
        counted = [
            (
                leaks.count("copy"),
                "test image is a copy of a training image",
                "test images are copies of training images",
            ),
            (
                leaks.count("group"),
                "test image shares a group with a training image",
                "test images share a group with training images",
            ),
            (
                sum(len(family) - 1 for family in self.duplicates),
                "image is a copy of another",
                "images are copies of others",
            ),
            (
                len(self.conflicts),
                "set of copies has conflicting labels",
                "sets of copies have conflicting labels",
            ),
            (sum(suspect.flagged for suspect in self.suspects), "label may be wrong", "labels may be wrong"),
            (len(self.blank), "image is blank", "images are blank"),
            (len(self.outliers), "image is unlike the rest", "images are unlike the rest"),
        ]
        found = [f"{count:,} {one if count == 1 else many}." for count, one, many in counted if count]
        return found + [shortcut.sentence() for shortcut in self.shortcuts]


def audit(
    samples: Sequence[Sample],
    is_test: np.ndarray,
    loaded: Loaded,
    features: np.ndarray | None,
    families: np.ndarray,
    units: np.ndarray,
) -> Findings:
    """Check training and test images together. `features` have unit length, and copies share a family."""
    is_test = np.asarray(is_test, bool)
    labels = [sample.label for sample in samples]
    duplicates = _repeated(families)
    copied, shared = (is_test & np.isin(ids, ids[~is_test]) for ids in (families, units))
    blank = np.array([cv2.meanStdDev(image)[1].max() < BLANK_BELOW for image in loaded.pixels], bool)
    # A shortcut may lead to a crop, and test images take part in no choice.
    training_labels = [None if test else label for label, test in zip(labels, is_test, strict=True)]
    return Findings(
        duplicates=duplicates,
        units=units,
        leaks={int(row): "copy" if copied[row] else "group" for row in np.flatnonzero(shared)},
        conflicts=[family for family in duplicates if len({labels[row] for row in family} - {None}) > 1],
        suspects=[] if features is None else rank_suspects(labels, features, units),
        blank=np.flatnonzero(blank).tolist(),
        outliers=[] if features is None else [row for row in find_outliers(features, families) if not blank[row]],
        shortcuts=find_shortcuts(training_labels, units, loaded),
    )


def _repeated(ids: np.ndarray) -> list[list[int]]:
    rows_of: dict[int, list[int]] = {}
    for row, number in enumerate(ids.tolist()):
        rows_of.setdefault(number, []).append(row)
    return sorted((rows for rows in rows_of.values() if len(rows) > 1), key=len, reverse=True)
