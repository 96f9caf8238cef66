"""`neighbors`: the images most like some examples."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from simtrip.data.finding import as_samples
from simtrip.data.sample import Sample
from simtrip.errors import UserError
from simtrip.measures.neighbors import nearest
from simtrip.report.pictures import Tile
from simtrip.training.embedding import embed
from simtrip.workflows.images import Images, read_images
from simtrip.workflows.looking.embed import Embedded, embed_samples
from simtrip.workflows.looking.showing import FIGURES, Rows, Tabled, out_file, thumbnail

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ACROSS, MOST_DRAWN = 8, 96


@dataclass(frozen=True, eq=False, repr=False)
class Neighbors(Tabled):
    embedded: Embedded
    examples: Images
    rows: list[int]
    """In `embedded`, the nearest first."""
    distances: list[float]

    @property
    def paths(self) -> list[str]:
        return [self.embedded.images.samples[row].name for row in self.rows]

    def _draw(self) -> Figure:
        from simtrip.report.figures import sheet

        crop, images = self.embedded.preprocessing.crop, self.embedded.images
        asked = [
            Tile(thumbnail(self.examples, crop, row), "example", sample.name)
            for row, sample in enumerate(self.examples.samples[:ACROSS])
        ]
        found = [
            Tile(thumbnail(images, crop, row), f"distance {distance:.3f}", images.samples[row].name)
            for row, distance in zip(self.rows[:MOST_DRAWN], self.distances, strict=False)
        ]
        return sheet([asked, *(found[start : start + ACROSS] for start in range(0, len(found), ACROSS))])

    def _table(self) -> Rows:
        return ["path", "distance"], [[path, round(d, 5)] for path, d in zip(self.paths, self.distances, strict=True)]

    def __repr__(self) -> str:
        return f"Neighbors({self.paths})"


def neighbors(
    images: Any,
    examples: Any,
    *,
    from_run: str | Path | None = None,
    k: int = 8,
    out: str | Path | None = None,
    device: str = "auto",
) -> Neighbors:
    """The `k` images whose embeddings are nearest to the examples' mean, without the examples' own files.

    For many searches of one collection, pass the result of `embed` as `images`.
    """
    if k < 1:
        raise UserError(f"-k is the number of images to find, so at least 1, not {k}.")
    asked = as_samples(examples)
    samples = images.images.samples if isinstance(images, Embedded) else as_samples(images)
    file = out and out_file(out, *FIGURES, ".csv", inputs=(sample.source for sample in asked + samples))
    embedded = images if isinstance(images, Embedded) else embed_samples(samples, from_run, device)

    feed = embedded.images.feed
    shown = read_images(asked, embedded.preprocessing, feed.pixels.size, feed.hardware)
    query = _embeddings(shown, embedded).mean(0, keepdims=True)
    distances, rows = (found[0] for found in nearest(query, embedded.embeddings, k + len(asked)))
    own = {_identity(sample) for sample in asked}
    kept = np.flatnonzero([_identity(embedded.images.samples[row]) not in own for row in rows])[:k]
    result = Neighbors(embedded, shown, rows[kept].tolist(), distances[kept].tolist())
    if file:
        result.save(file)
    return result


def _embeddings(examples: Images, embedded: Embedded) -> np.ndarray:
    files = [sample.source for sample in examples.samples]
    if all(isinstance(file, Path) and file in embedded.row_of for file in files):
        return embedded.embeddings[[embedded.row_of[file] for file in files]]
    return embed(embedded.encoder, examples.feed)


def _identity(sample: Sample) -> object:
    return sample.source.resolve() if isinstance(sample.source, Path) else id(sample.source)
