"""A model's answers, for images or for groups."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from simtrip.data.sample import Sample
from simtrip.data.tables import format_table, write_table
from simtrip.errors import UserError
from simtrip.model.card import Card


@dataclass(frozen=True)
class Prediction:
    path: str
    label: str | None
    """None for a file that could not be read, as are the confidence and the flag."""
    confidence: float | None
    probabilities: dict[str, float]
    unfamiliar: bool | None
    error: str | None


@dataclass(frozen=True, eq=False)
class Predictions:
    """One row for each image, in the order given. Index or iterate for `Prediction`s."""

    card: Card = field(repr=False)
    samples: Sequence[Sample] = field(repr=False)
    probabilities: np.ndarray
    """`[images, classes]`; NaN for a file that could not be read."""
    unfamiliar: np.ndarray | None = None
    errors: dict[int, str] = field(default_factory=dict)
    of_groups: bool = False

    @property
    def classes(self) -> list[str]:
        return list(self.card.classes)

    @property
    def paths(self) -> list[str]:
        return [sample.name for sample in self.samples]

    @property
    def labels(self) -> list[str | None]:
        return [row.label for row in self]

    def __len__(self) -> int:
        return len(self.samples)

    def __iter__(self) -> Iterator[Prediction]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, row: int) -> Prediction:
        row = range(len(self))[row]
        name = self.samples[row].name
        if row in self.errors:
            return Prediction(name, None, None, {}, None, self.errors[row])
        probabilities = dict(zip(self.card.classes, self.probabilities[row].tolist(), strict=True))
        label = self.card.classes[self._answers[row]]
        unfamiliar = None if self.unfamiliar is None else bool(self.unfamiliar[row])
        return Prediction(name, label, probabilities[label], probabilities, unfamiliar, None)

    def by_group(self) -> Predictions:
        """One answer a group, unfamiliar if most of its images are. An image with no group is its own."""
        if not any(sample.group for sample in self.samples):
            raise UserError(
                "No image has a group. Give --group-from, or a table with a group column in --groups; "
                "in Python, give either to model.predict_groups."
            )
        rows_of = defaultdict(list)
        for row, sample in enumerate(self.samples):
            rows_of[sample.group or sample.name].append(row)
        samples = [Sample(self.samples[rows[0]].source, group, group=group) for group, rows in rows_of.items()]
        pooled, flags = np.full((len(samples), len(self.classes)), np.nan), np.zeros(len(samples), bool)
        errors = {}
        for number, rows in enumerate(rows_of.values()):
            if read := [row for row in rows if row not in self.errors]:
                pooled[number] = self.card.pooled(self.probabilities[read])
                flags[number] = self.unfamiliar is not None and self.unfamiliar[read].mean() > 0.5
            else:
                errors[number] = self.errors[rows[0]]
        unfamiliar = None if self.unfamiliar is None else flags
        return Predictions(self.card, samples, pooled, unfamiliar, errors, of_groups=True)

    def to_csv(self) -> str:
        return format_table(*self._table())

    def save(self, file: str | Path) -> None:
        write_table(file, *self._table())

    def to_pandas(self) -> Any:
        import pandas

        header, rows = self._table()
        return pandas.DataFrame(rows, columns=header)

    @cached_property
    def _answers(self) -> np.ndarray:
        return self.card.answers(self.probabilities, self.of_groups)

    def _table(self) -> tuple[list[str], list[list[object]]]:
        header = [
            "group" if self.of_groups else "path",
            "label",
            "confidence",
            *(f"p_{c}" for c in self.classes),
        ]
        header += ["unfamiliar"] * (self.unfamiliar is not None)
        rows: list[list[object]] = [
            [row.path, row.label, row.confidence, *map(row.probabilities.get, self.classes), row.unfamiliar]
            for row in self
        ]
        return header, [row[: len(header)] for row in rows]
