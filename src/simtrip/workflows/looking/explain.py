"""`explain`: where a model looks, and which labelled images are most like each image."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from PIL import Image

from simtrip.analysis.gradcam import grad_cam
from simtrip.classify.probe import Space
from simtrip.data.decode import Unreadable
from simtrip.data.finding import as_samples
from simtrip.data.preprocessing import Preprocessing, as_rgb
from simtrip.data.sample import Sample, Source
from simtrip.data.spelling import match_classes
from simtrip.data.tables import write_table
from simtrip.errors import UserError, some
from simtrip.files import replacing
from simtrip.measures.neighbors import nearest
from simtrip.model.pretrained import ENCODER, load_pretrained
from simtrip.model.seen import load_seen
from simtrip.progress import stage
from simtrip.report.figures import sheet
from simtrip.report.pictures import Tile, fitted, overlay
from simtrip.training.embedding import embed
from simtrip.workflows.images import Images, read_images
from simtrip.workflows.looking.showing import FIGURES, Rows, Tabled, out_file
from simtrip.workflows.model import Model, load

MOST_IMAGES, MOST_DRAWN = 1000, 24
SIMILAR, BATCH, SIDE = 3, 8, 450


@dataclass(frozen=True, eq=False)
class Explanation:
    sample: Sample = field(repr=False)
    preprocessing: Preprocessing = field(repr=False)
    label: str
    """The class that is explained."""
    probability: float
    heat: np.ndarray = field(repr=False)
    """From 0 to 1, over the square that the model sees."""
    similar: list[tuple[str, str]]
    """The file and class of the nearest labelled training images."""

    def picture(self) -> np.ndarray:
        """The heat over the image, at the image's own size after the run's crop."""
        return overlay(as_rgb(self.preprocessing.read(self.sample.source)), self.heat)

    def tiles(self) -> list[Tile]:
        own = self._small(self.sample.source)
        return [
            Tile(own, "image", self.sample.name),
            Tile(overlay(own, self.heat), f"{self.label}\nprobability {self.probability:.1%}"),
            *(Tile(self._small(Path(f)), f"similar, labelled\n{label}", f) for f, label in self.similar),
        ]

    def _small(self, source: Source) -> np.ndarray:
        try:
            return fitted(self.preprocessing.read(source), SIDE)
        except Unreadable:  # The run may have moved away from its training images.
            return np.full((1, 1, 3), 235, np.uint8)


@dataclass(frozen=True, eq=False)
class Explanations(Tabled):
    """One for each readable image. Index or iterate."""

    each: list[Explanation]

    def __getitem__(self, row: int) -> Explanation:
        return self.each[row]

    def __len__(self) -> int:
        return len(self.each)

    def save(self, file: str | Path) -> None:
        """A sheet or a table; or, for a name with no suffix, a folder of full-size heat maps."""
        if not _is_folder(file):
            return super().save(file)
        folder = Path(file).expanduser()
        for number, one in enumerate(self.each, 1):
            with replacing(folder / f"{number:04}-{PurePosixPath(one.sample.name).stem[:50]}-heat.png") as scratch:
                Image.fromarray(one.picture()).save(scratch)
        return write_table(folder / "explanations.csv", *self._table())

    def _draw(self) -> Figure:
        return sheet([one.tiles() for one in self.each[:MOST_DRAWN]])

    def _table(self) -> Rows:
        header = ["path", "class", "probability", "nearest_labelled", "its_label"]
        return header, [[e.sample.name, e.label, e.probability, *next(iter(e.similar), ("", ""))] for e in self.each]


def explain(
    run: str | Path | Model,
    images: Any,
    *,
    label: str | None = None,
    out: str | Path | None = None,
    device: str = "auto",
) -> Explanations:
    """Grad-CAM for each image's predicted class, or for `label`."""
    model, samples = load(run, device), as_samples(images)
    card = model.card
    chosen = label if label is None else match_classes([label], card.classes)[0]
    if label is not None and chosen not in card.classes:
        raise UserError(f"--class {label} is not a class. The classes are {some(card.classes, 40)}.")
    if len(samples) > MOST_IMAGES:
        raise UserError(f"explain takes at most {MOST_IMAGES:,} images, and these are {len(samples):,}. Give fewer.")
    if out and not _is_folder(out):
        file = out_file(out, *FIGURES, ".csv", inputs=(sample.source for sample in samples))
        if len(samples) > MOST_DRAWN and file.suffix.lower() in FIGURES:
            raise UserError(f"A sheet holds {MOST_DRAWN} images, and these are {len(samples):,}. Give --out a folder.")

    readable = read_images(samples, card.preprocessing, card.size, model.hardware)
    similar, each = _similar(model.run, readable), list[Explanation]()
    with stage("Explaining", len(similar)) as advance, torch.no_grad():
        for pixels in readable.feed.in_order(BATCH):
            probabilities = model.module(pixels).cpu().numpy()
            classes = [card.classes.index(chosen)] * len(pixels) if chosen else card.answers(probabilities).tolist()
            for own, number, heat in zip(probabilities, classes, grad_cam(model.module, pixels, classes), strict=True):
                sample, near = readable.samples[len(each)], similar[len(each)]
                each.append(
                    Explanation(sample, card.preprocessing, card.classes[number], float(own[number]), heat, near)
                )
            advance(len(pixels))
    result = Explanations(each)
    if out:
        result.save(out)
    return result


def _is_folder(out: str | Path) -> bool:
    return not Path(out).suffix or Path(out).expanduser().is_dir()


def _similar(run: Path, images: Images) -> Sequence[list[tuple[str, str]]]:
    """Empty for a model that was copied without the rest of its run."""
    seen = load_seen(run)
    if not (seen and seen.labelled and (run / ENCODER).exists()):
        return [[] for _ in images.samples]
    space = Space(load_pretrained(run).encoder, seen.embeddings)
    queries = space.standardise.of(embed(space.encoder, images.feed))
    found = nearest(queries, space.features[[row for row, _, _ in seen.labelled]], SIMILAR)[1]
    return [[seen.labelled[at][1:] for at in own] for own in found]
