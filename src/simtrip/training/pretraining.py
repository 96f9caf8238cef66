"""Self-supervised training of an encoder on unlabelled pixels."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint as recomputed

from simtrip.methods import build_method
from simtrip.networks.encoder import Encoder
from simtrip.networks.freezing import train_only
from simtrip.recipes.settings import Recipe
from simtrip.training.feed import Feed, shuffled_rows
from simtrip.training.loop import train


class Pretraining(nn.Module):
    """An encoder under a method's heads. All views go through in one pass, unless memory calls for chunks."""

    def __init__(self, encoder: Encoder, recipe: Recipe) -> None:
        super().__init__()
        self.encoder, self.recipe = encoder, recipe
        train_only(encoder, recipe.pretrain.trains)
        torch.manual_seed(recipe.seed)
        self.method = build_method(sum(encoder.widths), recipe.pretrain)

    def forward(self, views: Tensor) -> tuple[Tensor, Tensor]:
        if chunk := self.recipe.pretrain.chunk:
            features = torch.cat([recomputed(self.encoder, part, use_reentrant=False) for part in views.split(chunk)])
        else:
            features = self.encoder(views)
        loss, outputs = self.method(features.chunk(self.recipe.views.count))
        return loss * self.recipe.pretrain.loss_scale, outputs

    def run(self, feed: Feed, checkpoint: Path | None = None) -> np.ndarray:
        """Trains in place, and gives each step's loss and collapse level."""
        settings, views, seed, count = (
            self.recipe.pretrain,
            self.recipe.views,
            self.recipe.seed,
            len(feed.pixels),
        )

        def batches(step: int, rng: np.random.Generator) -> tuple[Tensor]:
            return (feed.views(shuffled_rows(count, settings.batch, step, seed), views, rng, views.count),)

        steps = settings.steps_for(count)
        return train(
            self,
            batches,
            settings,
            steps,
            feed.hardware,
            seed=seed,
            name="Pretraining",
            checkpoint=checkpoint,
            replay=not settings.chunk,  # Recomputing saves the random state, which cannot be recorded.
        )
