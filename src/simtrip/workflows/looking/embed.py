"""`embed`: a collection as an encoder sees it, which all exploring starts from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from simtrip.classify.probe import Space
from simtrip.data.finding import as_samples
from simtrip.data.preprocessing import Crop, Preprocessing, choose_preprocessing
from simtrip.data.sample import Sample
from simtrip.files import replacing
from simtrip.model.pretrained import load_pretrained
from simtrip.networks.encoder import Encoder, starting_encoder
from simtrip.recipes.loading import load_recipe
from simtrip.training.embedding import embed as embed_pixels
from simtrip.training.hardware import find_hardware
from simtrip.workflows.images import Images, read_images
from simtrip.workflows.looking.showing import out_file


@dataclass(frozen=True, eq=False, repr=False)
class Embedded:
    images: Images
    encoder: Encoder
    embeddings: np.ndarray
    """`[images, width]`, as the encoder gives them. Unreadable files have no row."""
    preprocessing: Preprocessing

    @cached_property
    def space(self) -> Space:
        """Its `features` are standardised over this collection, and of unit length."""
        return Space(self.encoder, self.embeddings)

    @property
    def paths(self) -> list[str]:
        return [sample.name for sample in self.images.samples]

    @cached_property
    def row_of(self) -> dict[object, int]:
        """By each image's file."""
        return {s.source: row for row, s in enumerate(self.images.samples) if isinstance(s.source, Path)}

    def save(self, file: str | Path) -> None:
        with replacing(out_file(file, ".npz")) as scratch, scratch.open("wb") as opened:
            np.savez(opened, paths=np.array(self.paths), embeddings=self.embeddings)

    def __repr__(self) -> str:
        return f"Embedded({len(self.embeddings):,} images, {self.embeddings.shape[1]:,} features)"


def embed(
    images: Any, from_run: str | Path | None = None, out: str | Path | None = None, device: str = "auto"
) -> Embedded:
    """The `paths` and `embeddings` of files, folders, PIL images or arrays; `out` is an `.npz` file to keep them in."""
    file = out and out_file(out, ".npz")
    embedded = embed_samples(as_samples(images), from_run, device)
    if file:
        embedded.save(file)
    return embedded


def embed_samples(
    samples: Sequence[Sample], from_run: str | Path | None = None, device: str = "auto", crop: Crop | None = None
) -> Embedded:
    """With the run's pretrained encoder, or else the default recipe's stock one. `crop` replaces the run's."""
    hardware = find_hardware(device)
    if from_run:
        pretrained = load_pretrained(Path(from_run).expanduser())
        encoder, recipe, preprocessing = pretrained.encoder, pretrained.recipe, pretrained.preprocessing
        preprocessing = Preprocessing.model_validate(preprocessing.model_dump() | {"crop": crop or preprocessing.crop})
    else:
        recipe = load_recipe("default")
        preprocessing = choose_preprocessing([sample.source for sample in samples], crop=crop)
        encoder = starting_encoder(recipe.encoder, preprocessing.channels, recipe.seed)
    images = read_images(samples, preprocessing, recipe.images.size, hardware)
    return Embedded(images, encoder, embed_pixels(encoder, images.feed), preprocessing)
