"""`map`: a collection in two dimensions."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from simtrip.analysis.maps import check_method, project
from simtrip.data.collection import gather
from simtrip.errors import UserError, some
from simtrip.report import figures
from simtrip.report.pictures import mosaic
from simtrip.workflows.fitting.testing import probabilities_of
from simtrip.workflows.images import read_images
from simtrip.workflows.looking.embed import Embedded, embed_samples
from simtrip.workflows.looking.showing import FIGURES, Rows, Tabled, group_names, out_file, thumbnail
from simtrip.workflows.model import Model, load

COLOURS = ("label", "prediction", "group")
MOST_CELLS, CELL = 28, 56


@dataclass(frozen=True, eq=False, repr=False)
class Map(Tabled):
    embedded: Embedded
    points: np.ndarray
    """`[images, 2]`."""
    columns: dict[str, list[str | None]]
    """Each image's label and group, and its prediction if that was asked for."""
    colour: str | None

    @property
    def paths(self) -> list[str]:
        return self.embedded.paths

    def _draw(self) -> Figure:
        if self.colour:
            return figures.scatter(self.points, self.columns[self.colour], self.colour)
        picture = partial(thumbnail, self.embedded.images, self.embedded.preprocessing.crop)
        cells = min(MOST_CELLS, 2 * math.isqrt(len(self.points)))
        return figures.picture(mosaic(self.points, picture, cells, CELL))

    def _table(self) -> Rows:
        rows = zip(self.paths, *self.points.T.tolist(), *self.columns.values(), strict=True)
        return ["path", "x", "y", *self.columns], [list(row) for row in rows]

    def __repr__(self) -> str:
        return f"Map({len(self.points):,} images)"


def map(
    images: Any,
    labels: Any = None,
    *,
    from_run: str | Path | None = None,
    out: str | Path | None = None,
    method: str = "tsne",
    colour: str | None = None,
    columns: Mapping[str, str] | None = None,
    group_from: str | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Map:
    """Thumbnails, or with `colour` points by `label`, `prediction` or `group`. `method` is tsne, pca or random."""
    check_method(method)
    if colour not in (None, *COLOURS):
        raise UserError(f"--colour is one of {some(COLOURS)}, not {colour}.")
    if colour == "prediction" and not from_run:
        raise UserError("--colour prediction needs a model. Give its run with --from.")
    model = load(from_run, device) if from_run and colour == "prediction" else None
    collection = gather(images, labels, columns=columns, group_from=group_from)
    samples = collection.train + collection.test
    if colour in ("label", "group") and not any(getattr(sample, colour) for sample in samples):
        raise UserError(f"No image has a {colour}. Give a table with that column in --labels, or drop --colour.")
    file = out and out_file(out, *FIGURES, ".csv", inputs=[labels, *(sample.source for sample in samples)])

    embedded = embed_samples(samples, from_run, device)
    readable = embedded.images.samples
    known = {
        "label": [sample.label for sample in readable],
        "group": group_names(embedded.images, [sample.group for sample in readable]),
    }
    if model:
        known["prediction"] = _predictions(model, embedded)
    result = Map(embedded, project(embedded.space.features, method, seed), known, colour)
    if file:
        result.save(file)
    return result


def _predictions(model: Model, embedded: Embedded) -> list[str | None]:
    card = model.card
    images = read_images(embedded.images.samples, card.preprocessing, card.size, model.hardware)
    return [card.classes[answer] for answer in card.answers(probabilities_of(model.module.members, images.feed))]
