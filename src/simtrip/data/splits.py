"""Stratified splits that never part a unit: a group, with every copy of its images."""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from simtrip.errors import UserError


def join_groups(groups: Sequence[Hashable | None] | np.ndarray, pairs: np.ndarray | None = None) -> np.ndarray:
    """A unit number for each image: its group, or itself if it has none, merged along `pairs` of copies."""
    first: dict[Hashable, int] = {}
    parent = [row if group is None else first.setdefault(group, row) for row, group in enumerate(groups)]

    def root(row: int) -> int:
        while parent[row] != row:
            parent[row] = parent[parent[row]]
            row = parent[row]
        return row

    for pair in [] if pairs is None else np.asarray(pairs, int).tolist():
        low, high = sorted(map(root, pair))
        parent[high] = low
    return np.unique(np.array([root(row) for row in range(len(parent))], int), return_inverse=True)[1]


def folds(y: np.ndarray, units: np.ndarray, count: int, seed: int) -> list[np.ndarray]:
    """The held-out rows of each fold. There are no more folds than units, and none for a single unit."""
    count = min(count, len(np.unique(units)))
    if count < 2:
        return []
    fold = _deal(y, units, [1 / count] * count, seed)
    return [np.flatnonzero(fold == number) for number in range(count)]


def train_test(y: np.ndarray, units: np.ndarray, test_share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The training and test rows. Every class is in training, and in test too where its units allow."""
    if not 0 < test_share < 1:
        raise UserError(f"The share of test images is {test_share}. Give a number between 0 and 1.")
    y, units = np.asarray(y), np.asarray(units)
    in_test = _deal(y, units, [1 - test_share, test_share], seed) == 1
    for missing in np.setdiff1d(y, y[~in_test]):
        in_test[units == units[y == missing][0]] = False
    return np.flatnonzero(~in_test), np.flatnonzero(in_test)


def draw_labels(y: np.ndarray, share: float, seed: int) -> np.ndarray:
    """The rows of a `share` of each class, and at least one. For one seed, a larger share only adds rows."""
    order = np.random.default_rng(seed).permutation(len(y))
    shuffled = np.asarray(y)[order]
    drawn = np.zeros(len(y), bool)
    for label in np.unique(shuffled):
        rows = order[shuffled == label]
        drawn[rows[: max(1, round(share * len(rows)))]] = True
    return np.flatnonzero(drawn)


def _deal(y: np.ndarray, units: np.ndarray, shares: list[float], seed: int) -> np.ndarray:
    """A part for each row: one unit after another goes to the part that is shortest of its classes."""
    labels, unit_of = (np.unique(values, return_inverse=True)[1] for values in (y, units))
    sizes, totals = np.bincount(unit_of), np.bincount(labels).tolist()
    contents: list[list[tuple[int, int]]] = [[] for _ in sizes]
    for (unit, label), images in Counter(zip(unit_of.tolist(), labels.tolist(), strict=True)).items():
        contents[unit].append((label, images))
    spread = Counter(label for content in contents for label, _ in content)
    held = [[0] * len(totals) for _ in shares]
    filled = [0] * len(shares)

    def cost(unit: int, part: int) -> tuple[int, float, float]:
        confined, crowding = 0, 0.0
        for label, images in contents[unit]:
            confined += spread[label] > 1 and held[part][label] + images == totals[label]
            crowding += (held[part][label] + images / 2) * images / totals[label] ** 2
        return confined, crowding / shares[part], filled[part] / shares[part]

    # Units of rare classes choose first, then on the whole the large ones: small ones even things out.
    rarity = [min(len(shares) + 1, *(spread[label] for label, _ in content)) for content in contents]
    order = np.lexsort((-sizes * np.random.default_rng(seed).random(len(sizes)), np.array(rarity)))
    part_of = np.empty(len(sizes), int)
    for unit in order.tolist():
        part_of[unit] = part = min((cost(unit, part), part) for part in range(len(shares)))[1]
        for label, images in contents[unit]:
            held[part][label] += images
            filled[part] += images
    return part_of[unit_of]
