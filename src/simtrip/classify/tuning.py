"""A classifier trained by gradient descent, with as much of the encoder as the recipe says."""

import copy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from simtrip.classify.labels import Labels
from simtrip.classify.probe import Features, Part, Space
from simtrip.classify.self_training import Beliefs
from simtrip.data.views import to_device
from simtrip.model.member import Member
from simtrip.networks.freezing import train_only
from simtrip.networks.heads import hidden_widths
from simtrip.recipes.settings import REFIT_SAMPLE, ClassifierSettings, Recipe
from simtrip.training.embedding import embed
from simtrip.training.feed import Feed
from simtrip.training.loop import Batches, train


class Classifying(nn.Module):
    """Cross-entropy on a batch of labelled images, followed by any unlabelled ones."""

    def __init__(self, member: Member, settings: ClassifierSettings, beliefs: Beliefs | None) -> None:
        super().__init__()
        self.member, self.settings, self.beliefs = member, settings, beliefs

    def forward(self, inputs: Tensor, y: Tensor, guessed_rows: Tensor) -> tuple[Tensor, Tensor]:
        """`inputs` are pixels, or `[batch, width]` features where the encoder has nothing to do."""
        features = inputs if inputs.ndim == 2 else self.member.standardise(self.member.encoder(inputs))
        logits = self.member.logits(functional.dropout(features, self.settings.dropout)).float()
        smoothing = self.settings.label_smoothing
        loss = functional.cross_entropy(logits[: len(y)], y, label_smoothing=smoothing, reduction="sum")
        if self.beliefs:
            targets, trust = self.beliefs(guessed_rows, logits[len(y) :])
            errors = functional.cross_entropy(logits[len(y) :], targets, label_smoothing=smoothing, reduction="none")
            loss = loss + (trust * errors).sum()
        return loss / len(logits), features


@dataclass(frozen=True, eq=False)
class Tuning:
    name: str
    space: Space
    teacher: Features
    """Where the first guesses for unlabelled images, and their neighbours, come from."""
    feed: Feed
    recipe: Recipe
    checkpoints: Path | None
    prior: float

    @property
    def folds(self) -> int:
        return self.recipe.classifier.folds

    def held_out(self, labels: Labels, rows: np.ndarray, tag: str) -> np.ndarray:
        kept = labels.without(rows)
        member = self._train(kept, self.recipe.classifier.fold_length, tag)
        if self.recipe.classifier.refits:
            some = kept.sample(REFIT_SAMPLE, self.recipe.seed)
            member = self._refitted(member, self._embeddings(member, some), kept.subset(some))
        return member.logits_of(self._embeddings(member, rows))

    def fit(self, labels: Labels) -> list[Part]:
        member = self._train(labels, 1, "all labels")
        embeddings = self._embeddings(member, np.arange(len(labels.y)))
        if self.recipe.classifier.refits:
            member = self._refitted(member, embeddings, labels)
        return [(member, embeddings)]

    def _refitted(self, member: Member, embeddings: np.ndarray, labels: Labels) -> Member:
        space = Space(member.encoder, embeddings)
        return space.member(space.solve(labels, self.recipe.probe.propagate and len(labels.unlabelled) > 0))

    def _train(self, labels: Labels, length: float, tag: str) -> Member:
        settings, space, seed = self.recipe.classifier, self.space, self.recipe.seed
        torch.manual_seed(seed)
        encoder = space.encoder if settings.trains == "none" else copy.deepcopy(space.encoder)
        train_only(encoder, settings.trains)
        member = Member(encoder, space.standardise, hidden_widths(settings), labels.classes)
        if self.recipe.probe.use and not member.hidden:
            member.set_linear(*space.solve(labels, self.recipe.probe.propagate))
        guesses = self.teacher.guess(labels) if settings.guessed and len(labels.unlabelled) else None
        guessed = guesses.rows if guesses else np.zeros(0, int)
        beliefs = Beliefs(guesses, self.teacher.graph) if guesses and len(guessed) else None
        task = Classifying(member, settings, beliefs)
        steps = max(1, round(length * settings.steps_for(len(labels.known) + len(guessed))))
        checkpoint = self.checkpoints and self.checkpoints / f"{tag}.safetensors"
        batches, name = self._batches(labels, guessed), f"Training the classifier ({tag})"
        train(task, batches, settings, steps, self.feed.hardware, seed=seed, name=name, checkpoint=checkpoint)
        return member

    def _batches(self, labels: Labels, guessed: np.ndarray) -> Batches:
        settings, known, device = self.recipe.classifier, labels.known, self.feed.hardware.device
        batch = max(2, min(settings.batch, len(known) + len(guessed)))
        guessed_count = int(batch * min(settings.guessed, len(guessed) / (len(known) + len(guessed))))
        chances = labels.balance(known, labels.y[known]) / len(known) if settings.balanced else None

        def batches(step: int, rng: np.random.Generator) -> tuple[Tensor, ...]:
            labelled = rng.choice(known, batch - guessed_count, p=chances)
            unlabelled = rng.choice(guessed, guessed_count, replace=False)
            rows = np.concatenate([labelled, unlabelled])
            if settings.augment:
                inputs = self.feed.views(rows, self.recipe.views, rng)
            elif settings.trains == "none":
                inputs = to_device(torch.from_numpy(self.space.features[rows]), device)
            else:
                inputs = self.space.encoder.resize(self.feed.whole(rows))
            return inputs, *(to_device(torch.from_numpy(a).long(), device) for a in (labels.y[labelled], unlabelled))

        return batches

    def _embeddings(self, member: Member, rows: np.ndarray) -> np.ndarray:
        if member.encoder is self.space.encoder:
            return np.asarray(self.space.embeddings[rows])
        feed = Feed(self.feed.pixels.subset(rows), self.feed.hardware)
        return embed(member.encoder, feed, "Embedding with the fine-tuned encoder")
