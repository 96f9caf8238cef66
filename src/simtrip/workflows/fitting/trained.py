"""A pretrained encoder with its images, and the feature spaces that follow from them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from simtrip import __version__
from simtrip.classify.committee import FROZEN, Spaces, frozen_voters
from simtrip.classify.probe import Space
from simtrip.data.tables import write_table
from simtrip.model.pretrained import Pretrained
from simtrip.model.seen import Seen
from simtrip.networks.encoder import starting_encoder
from simtrip.recipes.settings import EncoderSettings, Recipe
from simtrip.tensors import FORMAT_VERSION
from simtrip.training.collapse import COLLAPSED
from simtrip.training.cost import partner
from simtrip.training.embedding import embed
from simtrip.workflows.images import Images


@dataclass(frozen=True, eq=False)
class Trained:
    """A pretrained encoder with the images at hand."""

    recipe: Recipe
    """As it runs: planned, and with the views that suit the collection."""
    pretrained: Pretrained
    images: Images
    test: Images | None
    found: dict[str, Any]
    inherited: Seen | None

    @cached_property
    def embeddings(self) -> np.ndarray:
        return embed(self.pretrained.encoder, self.images.feed, "Embedding with the pretrained encoder")

    @cached_property
    def space(self) -> Space:
        return Space(self.pretrained.encoder, self.embeddings)

    @cached_property
    def baseline(self) -> Space:
        """The frozen starting encoder, at the stored size."""
        settings = self.recipe.encoder
        return self._frozen(settings.but(size=self.recipe.images.size, power=1, dense=()))

    @cached_property
    def voting(self) -> Spaces:
        def space(name: str) -> Space:
            return self.baseline if name == FROZEN else self._frozen(partner(name, self.recipe))

        return Spaces(self.space, {name: space(name) for name in frozen_voters(self.recipe)})

    @cached_property
    def seen(self) -> Seen:
        """Shifted copies can be found only now, while the pixels are at hand, so they are remembered too."""
        copies = [self.test.prints[self.test.shifted_from(self.images)]] if self.test else []
        return Seen.of(self.images.samples, np.vstack([self.images.prints, *copies]), self.embeddings, self.inherited)

    def save(self, folder: Path) -> None:
        self.pretrained.save(folder)
        self.seen.save(folder)
        curves = ([step, *row] for step, row in enumerate(self.pretrained.history.tolist(), 1))
        write_table(folder / "curves.csv", ["step", "loss", "collapse"], curves)

    def metrics(self) -> dict[str, Any]:
        history, views = self.pretrained.history, self.recipe.views
        loss, level = history[-1].tolist() if len(history) else (None, 0)
        pretraining = {"steps": len(history), "loss": loss, "collapse": level, "collapsed": level > COLLAPSED}
        pretraining |= {"rotation": views.rotation, "mirrored": views.horizontal_flip > 0}
        about = {
            "format_version": FORMAT_VERSION,
            "version": __version__,
            "hardware": str(self.images.feed.hardware),
        }
        return about | {"data": self.found, "pretraining": pretraining}

    def _frozen(self, settings: EncoderSettings) -> Space:
        encoder = starting_encoder(settings, self.pretrained.encoder.channels, self.pretrained.recipe.seed)
        return Space(encoder, embed(encoder, self.images.feed, f"Embedding with the frozen {settings.name}"))
