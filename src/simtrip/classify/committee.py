"""The classifiers that a recipe asks for, cross-validated, and joined into one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from simtrip.classify.calibration import blend_weights
from simtrip.classify.labels import Labels
from simtrip.classify.probe import Features, Probe, SideBySide, Space
from simtrip.classify.tuning import Tuning
from simtrip.model.card import softmax
from simtrip.model.member import Member
from simtrip.recipes.settings import Recipe
from simtrip.training.feed import Feed

Voter = Probe | Tuning
FROZEN, TOGETHER = "frozen", "side by side"
"""The voters on the starting encoder, and on all encoders at once."""


def frozen_voters(recipe: Recipe) -> list[str]:
    """The encoders that vote beside the pretrained one."""
    return [*[FROZEN] * recipe.probe.blend_baseline, *recipe.probe.partners]


@dataclass(frozen=True)
class Spaces:
    """The training images, as each encoder that votes sees them."""

    own: Space
    frozen: dict[str, Space]

    @cached_property
    def together(self) -> Features:
        if not self.frozen:
            return self.own
        # The starting encoder counts half, since the pretrained one repeats much of it.
        return SideBySide({self.own: 1} | {space: 0.5 if name == FROZEN else 1 for name, space in self.frozen.items()})


@dataclass(frozen=True)
class Joined:
    members: list[Member]
    embeddings: np.ndarray
    """The first member's, of every training image."""
    probabilities: np.ndarray
    """Of every training image."""


class Committee:
    def __init__(self, voters: Sequence[Voter], labels: Labels, seed: int) -> None:
        self.voters, self.labels, self.seed = voters, labels, seed
        self.prior = np.array([voter.prior for voter in voters], float)

    def held_out(self, splits: list[np.ndarray] | None = None, tag: str = "fold") -> np.ndarray:
        """`[voters, images, classes]`: each labelled image's logits from a voter that never saw its unit."""
        logits = np.zeros((len(self.voters), len(self.labels.y), self.labels.classes), np.float32)
        for votes, voter in zip(logits, self.voters, strict=True):
            parts = splits or self.labels.folds(voter.folds, self.seed)
            for number, rows in enumerate(parts, 1):
                votes[rows] = voter.held_out(self.labels, rows, f"{tag} {number} of {len(parts)}")
        return logits

    def weights(self, logits: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return blend_weights(logits[:, rows], self.labels.y[rows], self.prior)

    def graded(self, logits: np.ndarray, rows: np.ndarray, splits: list[np.ndarray]) -> np.ndarray:
        """`[images, classes]` probabilities, each blended and calibrated from the `rows` outside its own fold."""
        blended = np.zeros(logits.shape[1:])
        for held in splits:
            blended[held] = np.tensordot(self.weights(logits, np.setdiff1d(rows, held)), logits[:, held], 1)
        return softmax(blended)

    @torch.no_grad()
    def _add(self, members: list[Member], member: Member, weight: float) -> None:
        """Linear classifiers on one encoder add up to one, so that the encoder runs once."""
        for values in member.last.parameters():
            values.mul_(weight)
        twin = next((m for m in members if m.encoder is member.encoder and not m.hidden + member.hidden), None)
        if twin is None:
            members.append(member)
            return
        for values, more in zip(twin.last.parameters(), member.last.parameters(), strict=True):
            values.add_(more.to(values.device))

    def join(self, weights: np.ndarray) -> Joined:
        """Fits the voters that count on all the labels."""
        members: list[Member] = []
        embeddings, logits = [], []
        for voter, weight in zip(self.voters, weights.tolist(), strict=True):
            for member, own in voter.fit(self.labels) if weight else ():
                embeddings.append(own)
                logits.append(weight * member.logits_of(own))
                self._add(members, member, weight)
        return Joined(members, embeddings[0], softmax(sum(logits[1:], logits[0])))


def probes(name: str, space: Features, recipe: Recipe, labels: Labels, prior: float) -> list[Voter]:
    plain = Probe(name, space, False, recipe.probe.folds, prior)
    if not recipe.probe.propagate or labels.by_group or not len(labels.unlabelled):
        return [plain]
    return [Probe(f"{name}, propagated", space, True, recipe.probe.folds, 2 * prior), plain]


def appoint(recipe: Recipe, spaces: Spaces, feed: Feed, labels: Labels, checkpoints: Path | None) -> list[Voter]:
    voters = probes("pretrained", spaces.own, recipe, labels, prior=1) if recipe.probe.use else []
    if spaces.frozen:
        voters += probes(TOGETHER, spaces.together, recipe, labels, prior=2)
        voters += [Probe(name, space, False, recipe.probe.folds, 1) for name, space in spaces.frozen.items()]
    # Training on each image's label would teach a group's diagnosis to its healthy images.
    if recipe.classifier.steps_for(1) and not (labels.by_group and voters):
        voters.append(Tuning("trained classifier", spaces.own, spaces.together, feed, recipe, checkpoints, prior=8))
    return voters
