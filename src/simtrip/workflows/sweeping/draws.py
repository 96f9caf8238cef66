"""A sweep's test split, and its draws of labels."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from simtrip.data.collection import Collection
from simtrip.data.origins import CONFIRMED, origin_of
from simtrip.data.sample import Sample
from simtrip.data.splits import draw_labels, train_test
from simtrip.data.tables import write_table
from simtrip.errors import UserError, some
from simtrip.workflows.images import Images

SHARES, DRAWS, TEST_SHARE = (1, 10, 25, 50, 100), 3, 0.2


@dataclass(frozen=True)
class Draw:
    share: float
    """In per cent."""
    number: int
    labels: dict[str, str]
    """By the image's name."""

    @property
    def name(self) -> str:
        return table_name(self.share, self.number)

    def save(self, folder: Path, collection: Collection) -> None:
        """A table that `fit` reads. Groups are numbered, because their names may come from a header."""
        groups = dict.fromkeys(sample.group for sample in collection.train + collection.test if sample.group)
        numbered: dict[str | None, str] = {group: f"group {number}" for number, group in enumerate(groups, 1)}
        rows = [[s.name, self.labels.get(s.name), numbered.get(s.group), "train"] for s in collection.train]
        rows += [[s.name, s.label, numbered.get(s.group), "test"] for s in collection.test]
        write_table(folder / self.name, ["path", "label", "group", "split"], rows)


def table_name(share: float, number: int) -> str:
    return "labels-100.csv" if share == 100 else f"labels-{share:g}-{number}.csv"


def wanted_draws(shares: Sequence[float] | None, draws: int | None, given: Path | None) -> list[tuple[float, int]]:
    """Each draw's share and number. With `given`, what is not asked for follows from the folder."""
    if (draws is not None and draws < 1) or not all(0 < share <= 100 for share in shares or ()):
        raise UserError("--shares are per cents above 0 and up to 100, such as 1,10,100, and --draws is at least 1.")
    if given:
        names = (re.fullmatch(r"labels-(\d+(?:\.\d+)?)(?:-(\d+))?\.csv", file.name) for file in given.glob("*.csv"))
        held = {(float(match[1]), int(match[2] or 0)) for match in names if match}
        if not held:
            raise UserError(f"{given} holds no draws. --given takes a folder of tables named labels-SHARE-DRAW.csv.")
        shares = shares or [share for share, _ in held]
        if not draws and set(shares) <= {share for share, _ in held}:
            return sorted(draw for draw in held if draw[0] in shares)
    wanted = [(s, n) for s in sorted(set(shares or SHARES)) for n in range(1 if s == 100 else draws or DRAWS)]
    if given and (missing := [table_name(*draw) for draw in wanted if not (given / table_name(*draw)).is_file()]):
        raise UserError(f"{given} has no {some(missing)}. Ask for fewer with --shares or --draws.")
    return wanted


def with_test_split(collection: Collection, readable: Images, seed: int) -> Collection:
    """A fifth of the labelled images become the test set, by class. Their groups and copies go with them."""
    samples, units = readable.samples, readable.units
    known = np.flatnonzero([bool(_as_test(sample).label) for sample in samples])
    held = known[train_test(np.array([samples[row].label for row in known]), units[known], TEST_SHARE, seed)[1]]
    if not len(held):
        raise UserError("There are too few labelled images or groups to set any aside. Label more, or give --test.")
    tested = np.isin(units, units[held]).tolist()
    train, test = ([s for s, t in zip(samples, tested, strict=True) if t == side] for side in (False, True))
    return replace(collection, train=train, test=list(map(_as_test, test)))


def _as_test(sample: Sample) -> Sample:
    """A model's guess that someone confirmed would flatter any model like it."""
    return replace(sample, label=None) if origin_of(sample.columns) == CONFIRMED else sample


def random_draw(train: Sequence[Sample], share: float, number: int, seed: int) -> Draw:
    labelled = [(sample.name, sample.label) for sample in train if sample.label]
    rows = draw_labels(np.array([label for _, label in labelled]), share / 100, (seed << 16) + number)
    return Draw(share, number, dict(labelled[row] for row in rows))


def given_draw(
    train: Sequence[Sample], share: float, number: int, folder: Path, read: Callable[[Path], Collection]
) -> Draw:
    table, names = folder / table_name(share, number), {sample.name for sample in train}
    labels = {sample.name: sample.label for sample in read(table).train if sample.label and sample.name in names}
    if len(set(labels.values())) < 2:
        raise UserError(f"{table} labels training images of fewer than two classes. Label some of another.")
    return Draw(share, number, labels)
