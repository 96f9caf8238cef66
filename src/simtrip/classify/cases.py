"""A model's answers beside the truth, for images and for groups."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simtrip.classify.calibration import fit_pooling
from simtrip.data.sample import Sample
from simtrip.measures.decisions import decision_metrics, threshold_for
from simtrip.measures.intervals import allowing_for_folds
from simtrip.measures.metrics import Metrics, compare, score
from simtrip.model.card import Card, group_evidence


@dataclass(frozen=True, eq=False)
class Case:
    sample: Sample
    probabilities: np.ndarray
    unit: int
    left_out: str = ""
    """Why it is not counted; empty if it is."""
    answer: str = ""

    @property
    def correct(self) -> bool:
        return self.answer == self.sample.label


@dataclass(frozen=True)
class Scored:
    images: list[Case]
    groups: list[Case]
    """Those that have one true label."""
    card: Card
    by_group: bool
    """Whether the labels were given for groups, so that no single image is right or wrong."""
    trained_on: float = 1
    """The share of the labels that the answering models had."""

    @classmethod
    def of(cls, cases: Sequence[Case], card: Card, by_group: bool = False) -> Scored:
        groups = _answered(_pooled(cases, card), card, True)
        return cls(_answered(cases, card, False), groups, card, by_group or bool(card.pooling))

    @property
    def leading(self) -> list[Case]:
        """What the labels were given for."""
        return self.groups if self.by_group else self.images

    def metrics(self, prevalence: float | None = None, as_given: bool = False) -> Metrics | None:
        """None if nothing is left to count."""
        of_images, of_groups = (
            _measure([case for case in cases if as_given or not case.left_out], self.card, prevalence)
            for cases in ([] if self.by_group else self.images, self.groups)
        )
        if self.by_group:
            figures = of_groups and of_groups | {"counted": "groups"}
        else:
            figures = of_images and of_images | {"counted": "images", "by_group": of_groups}
        return figures and allowing_for_folds(figures, self.trained_on)

    def against(self, other: Scored) -> dict[str, Any] | None:
        """The paired difference in accuracy, on the cases that count."""
        pairs = [(own, theirs) for own, theirs in zip(self.leading, other.leading, strict=True) if not own.left_out]
        if not pairs:
            return None
        own_correct, their_correct = np.array([(own.correct, theirs.correct) for own, theirs in pairs]).T
        return compare(own_correct, their_correct, [own.unit for own, _ in pairs])


def decided(card: Card, held_out: Sequence[Case]) -> Card:
    """`card` with its pooling and thresholds fitted to held-out cases."""
    if card.pooling:
        groups = _by_group(held_out, card)
        evidence = np.array([group_evidence(np.array([case.probabilities for case in group])) for group in groups])
        y = np.array([card.classes.index(group[0].sample.label) for group in groups], int)
        card = card.but(pooling=fit_pooling(evidence.reshape(len(y), 2, len(card.classes)), y))
    if not (decision := card.decision) or not (sensitivity := decision.sensitivity):
        return card

    def threshold(cases: Iterable[Case]) -> float | None:
        column = card.classes.index(decision.positive)
        scores = [case.probabilities[column] for case in cases if case.sample.label == decision.positive]
        return threshold_for(np.array(scores), sensitivity) if scores else None

    of_images = None if card.pooling else threshold(held_out)
    return card.but(
        decision=decision.but(threshold=of_images, group_threshold=threshold(_pooled(held_out, card)) or of_images)
    )


def _by_group(cases: Iterable[Case], card: Card) -> list[list[Case]]:
    groups = defaultdict(list)
    for case in cases:
        if case.sample.group or card.pooling:
            groups[case.sample.group or case.sample.name].append(case)
    return list(groups.values())


def _pooled(cases: Sequence[Case], card: Card) -> list[Case]:
    pooled = []
    for group in _by_group(cases, card):
        labels = {case.sample.label for case in group}
        if card.decision and card.decision.positive in labels:
            labels = {card.decision.positive}
        if len(labels) == 1:
            sample = replace(group[0].sample, label=labels.pop())
            probabilities = card.pooled(np.array([case.probabilities for case in group]))
            pooled.append(Case(sample, probabilities, group[0].unit, max(case.left_out for case in group)))
    return pooled


def _answered(cases: Sequence[Case], card: Card, of_groups: bool) -> list[Case]:
    answers = card.answers(np.array([case.probabilities for case in cases]).reshape(-1, len(card.classes)), of_groups)
    return [replace(case, answer=card.classes[answer]) for case, answer in zip(cases, answers, strict=True)]


def _measure(cases: Sequence[Case], card: Card, prevalence: float | None) -> Metrics | None:
    if not cases:
        return None
    truth, answers = [case.sample.label or "" for case in cases], [case.answer for case in cases]
    units, probabilities = [case.unit for case in cases], np.array([case.probabilities for case in cases])
    metrics = score(truth, answers, card.classes, probabilities=probabilities, units=units, scale=card.scale)
    if card.decision:
        is_positive, called = (np.array(labels) == card.decision.positive for labels in (truth, answers))
        metrics["decision"] = decision_metrics(is_positive, called, units=units, prevalence=prevalence)
    return metrics
