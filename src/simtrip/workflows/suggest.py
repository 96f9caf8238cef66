"""`suggest`: which images to label next, as rows of the table that `fit` reads."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from simtrip.classify.labels import UNLABELLED, Labels
from simtrip.classify.selection import Selector
from simtrip.data.collection import Collection, gather
from simtrip.data.origins import SUGGESTED, origin_column, origin_of
from simtrip.data.sample import Sample
from simtrip.data.tables import Row
from simtrip.errors import UserError, some
from simtrip.model.card import softmax
from simtrip.progress import log
from simtrip.workflows.label_sheet import Cells, LabelSheet
from simtrip.workflows.looking.embed import Embedded, embed_samples, out_file

ROW = "simtrip row"
"""A column that is added only to learn which image each row means."""


def suggest(
    images: Any,
    n: int,
    labels: Any = None,
    *,
    out: str | Path | None = None,
    from_run: str | Path | None = None,
    test: Any = None,
    columns: Mapping[str, str] | None = None,
    group_from: str | None = None,
    seed: int = 0,
    device: str = "auto",
) -> list[str]:
    """The names of the `n` images most worth labelling, the best first.

    `out` gets them as its last rows, with blank labels, after all that it and `labels` already hold.
    """
    if n < 1:
        raise UserError(f"-n is how many images to pick, at least 1, not {n}.")
    file = out_file(out, ".csv", ".tsv", ".xlsx") if out else None
    sheet = LabelSheet(file, columns)
    if isinstance(labels, str | Path):
        sheet.take(Path(labels).expanduser())
    elif labels is not None:
        for sample in gather(images, labels, test=test).train:
            if sample.label:
                sheet.add({"path": sample.name, "label": sample.label})
    sheet.take_own()

    collection = gather(images, sheet.table() if sheet.rows else None, test=test, group_from=group_from)
    for note in collection.notes:
        log.info("%s", note)
    if counts := Counter(sample.label for sample in collection.train if sample.label):
        log.info("Labels so far: %s.", some([f"{name} {count:,}" for name, count in sorted(counts.items())], 20))
    if all(sample.label for sample in collection.train):
        raise UserError(
            "Every training image has a label. If the subfolders are patients and not classes, add --group-from folder."
        )
    embedded = embed_samples(collection.train, from_run, device)
    picks = pick(embedded, n, seed)
    if len(picks) < n:
        log.warning("Only %d images are left that are neither labelled, suggested before, nor copies.", len(picks))

    if file:
        origins = origin_column(sheet.rows)
        sheet.require("path", "label", *["group"] * bool(group_from), origins)
        _write(sheet, _rows_by_image(sheet, images, test), collection, picks, origins, with_groups=bool(group_from))
    return [sample.name for sample in picks]


def pick(embedded: Embedded, n: int, seed: int) -> list[Sample]:
    """An earlier suggestion that is still blank counts as labelled, so that nothing like it is asked for twice."""
    samples, space, units = embedded.images.samples, embedded.space, embedded.images.units
    index = {name: number for number, name in enumerate(sorted({s.label for s in samples if s.label}))}
    labels = Labels(np.array([index.get(s.label or "", UNLABELLED) for s in samples]), units, len(index))
    probabilities = softmax(space.solve(labels, propagate=True)(space.features)) if len(index) > 1 else None
    taken = np.flatnonzero([bool(s.label) or origin_of(s.columns) == SUGGESTED for s in samples])
    selector = Selector(space.features, embedded.images.families, units, seed)
    return [samples[row] for row in islice(selector.picks(taken, probabilities), n)]


def _rows_by_image(sheet: LabelSheet, images: Any, test: Any) -> dict[str, Cells]:
    if not sheet.rows:
        return {}
    table = sheet.table()
    rows = [Row(line, [*cells, str(number)]) for number, (line, cells) in enumerate(table.rows)]
    found = gather(images, replace(table, header=[*table.header, ROW], rows=rows), test=test)
    return {s.name: sheet.rows[int(s.columns[ROW])] for s in found.train + found.test if ROW in s.columns}


def _write(
    sheet: LabelSheet,
    rows: dict[str, Cells],
    collection: Collection,
    picks: list[Sample],
    origins: str,
    with_groups: bool,
) -> None:
    # Once there is a table, folders give no labels, so theirs go into it.
    labelled = [s for s in collection.train if s.label] + [s for s in collection.test if s.name in rows]
    for sample in labelled + picks:
        row = rows[sample.name] = rows.get(sample.name) or sheet.add({"path": sample.name})
        row.setdefault("label", sample.label or "")
        if with_groups:
            row.setdefault("group", sample.group or "")
    for sample in picks:
        rows[sample.name][origins] = SUGGESTED
    sheet.move_last([rows[sample.name] for sample in picks])
    sheet.save()
