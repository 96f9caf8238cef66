"""What an audit found, as pictures to look at."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from simtrip.analysis.audit import Findings
from simtrip.data.preprocessing import Crop
from simtrip.data.sample import Sample
from simtrip.report.pictures import Tile

MOST_IN_SET = 4


@dataclass(frozen=True)
class Gallery:
    title: str
    about: str
    sets: list[list[Tile]]
    """Pictures that belong side by side."""
    total: int


def galleries(
    findings: Findings, samples: Sequence[Sample], training: int, picture: Callable[[int], np.ndarray], most: int
) -> Iterator[Gallery]:
    """Up to `most` examples of each kind of trouble. The first `training` samples train, and the rest test."""
    suggested = {suspect.row: suspect.suggested for suspect in findings.suspects if suspect.flagged}
    family_of = {row: family[0] for family in findings.duplicates for row in family}
    first_in_unit = dict(zip(*np.unique(findings.units, return_index=True), strict=True))
    leaks = [
        [row, int(family_of[row] if kind == "copy" else first_in_unit[findings.units[row]])]
        for row, kind in findings.leaks.items()
    ]
    # One of each label first, so that the conflict shows among the few that are drawn.
    conflicts = [
        list(dict.fromkeys([*{samples[row].label: row for row in family}.values(), *family]))
        for family in findings.conflicts
    ]
    kinds: list[tuple[str, str, Sequence[Sequence[int]]]] = [
        ("Leaks", "Each test image is a copy of the training image beside it, or is in its group.", leaks),
        ("Copies with different labels", "Correct or remove the wrong ones.", conflicts),
        ("Copies", "They may be resized, recompressed, flipped or rotated.", findings.duplicates),
        ("Labels that may be wrong", "The most doubtful come first.", [[row] for row in suggested]),
        ("Blank images", "Remove them.", [[row] for row in findings.blank]),
        ("Images unlike the rest", "They may be faults, or the rare cases.", [[row] for row in findings.outliers]),
    ]

    def tile(row: int) -> Tile:
        doubt = f", looks like {suggested[row]}" if row in suggested else ""
        caption = f"{'test: ' if row >= training else ''}{samples[row].label or 'unlabelled'}{doubt}"
        return Tile(picture(row), caption, samples[row].name)

    for title, about, sets in kinds:
        if sets:
            yield Gallery(title, about, [[tile(row) for row in rows[:MOST_IN_SET]] for rows in sets[:most]], len(sets))


def crop_to_use(findings: Findings, applied: Crop | None) -> Crop | None:
    """The crop that removes a telling mark, in fractions of the whole image and rounded inwards."""
    found = next((shortcut.crop for shortcut in findings.shortcuts if shortcut.crop), None)
    if found is None:
        return None
    start, end = np.reshape(applied or (0, 0, 1, 1), (2, 2))
    corners = (1000 * (start + np.reshape(found, (2, 2)) * (end - start))).round(6)
    left, top, right, bottom = (np.append(np.ceil(corners[0]), np.floor(corners[1])) / 1000).tolist()
    return left, top, right, bottom


def crop_option(crop: Crop) -> str:
    return "--crop " + ",".join(f"{edge:g}" for edge in crop)
