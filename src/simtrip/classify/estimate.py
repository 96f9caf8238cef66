"""Cross-validates a committee, and builds the predictor from it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simtrip.classify.cases import Case, Scored, decided
from simtrip.classify.committee import Committee
from simtrip.classify.familiarity import remember
from simtrip.data.sample import Sample
from simtrip.model.card import Card
from simtrip.model.predictor import Predictor

WEIGHING_FOLDS = 10


@dataclass(frozen=True, eq=False)
class Fitted:
    predictor: Predictor
    held_out: Scored
    probabilities: np.ndarray
    """Of every training image."""
    shares: dict[str, float]
    """How much each voter counts."""


@dataclass(frozen=True, eq=False)
class Exam:
    """The training images, and which of their labels may grade a model."""

    samples: Sequence[Sample]
    left_out: np.ndarray
    """For each image, why its label grades nothing; empty if it does."""
    card: Card

    def fit(self, committee: Committee) -> Fitted:
        logits = committee.held_out()
        weights = committee.weights(logits, self._counted(committee))
        held_out = self.grade(committee, logits)
        joined = committee.join(weights)
        familiar, farthest = remember(joined.members[0].standardise, joined.embeddings, committee.labels.units)
        card = decided(self.card, [case for case in held_out.images if not case.left_out])
        predictor = Predictor(joined.members, familiar, card.but(farthest_familiar=farthest))
        shares = {voter.name: float(w / weights.sum()) for voter, w in zip(committee.voters, weights, strict=True)}
        return Fitted(predictor, held_out, joined.probabilities, shares)

    def grade(self, committee: Committee, logits: np.ndarray, splits: list[np.ndarray] | None = None) -> Scored:
        """Each fold's blend, calibration, pooling and threshold come from the other folds."""
        labels, counted = committee.labels, self._counted(committee)
        splits = splits or labels.folds(WEIGHING_FOLDS, committee.seed)
        probabilities = committee.graded(logits, counted, splits)

        def cases(rows: np.ndarray) -> list[Case]:
            return [Case(self.samples[r], probabilities[r], int(labels.units[r]), self.left_out[r]) for r in rows]

        needs_others = self.card.pooling or self.card.decision
        folds = [
            Scored.of(
                cases(held),
                decided(self.card, cases(np.setdiff1d(counted, held))) if needs_others else self.card,
            )
            for held in splits
        ]
        images, groups = [c for fold in folds for c in fold.images], [c for fold in folds for c in fold.groups]
        return Scored(images, groups, self.card, labels.by_group, trained_on=1 - 1 / len(folds) if folds else 1)

    def _counted(self, committee: Committee) -> np.ndarray:
        known = committee.labels.known
        return np.asarray(known[self.left_out[known] == ""])
