"""From a pretrained encoder and labels to a classifier, its baseline, and what held-out labels say of both."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from simtrip.analysis.shortcuts import tells_label
from simtrip.classify.cases import Scored
from simtrip.classify.committee import FROZEN, Committee, appoint
from simtrip.classify.estimate import Exam, Fitted
from simtrip.classify.grading import EASY, ONLY_ONE, reasons_not_to_grade
from simtrip.classify.labels import UNLABELLED, Labels
from simtrip.classify.probe import Probe
from simtrip.data.origins import CONFIRMED, RANDOM, SUGGESTED, origin_of
from simtrip.data.spelling import fold
from simtrip.errors import UserError
from simtrip.measures.metrics import labels_needed
from simtrip.model.card import Card
from simtrip.workflows.fitting.trained import Trained

ENOUGH_RANDOM, PICKED = 20, "not picked at random"
MOST_SITE_FOLDS = 5
BLANK_CONTRAST = 3


@dataclass(frozen=True, eq=False)
class Classified:
    model: Fitted
    baseline: Fitted
    across_sites: Scored | None
    site_shortcut: str | None
    unscored: list[str]

    def metrics(self, prevalence: float | None) -> dict[str, Any]:
        card, estimate = self.model.predictor.card, self.model.held_out.metrics(prevalence)
        across_sites = self.across_sites and self.across_sites.metrics(prevalence)
        return {
            "classes": list(card.classes),
            "estimate": estimate,
            "site_estimate": across_sites,
            "site_shortcut": self.site_shortcut,
            "leading": "site_estimate" if across_sites and self.site_shortcut else "estimate",
            "unscored_classes": self.unscored,
            "labels_needed": estimate
            and labels_needed(estimate["accuracy"], estimate["count"], estimate["accuracy_interval"]),
            "blend": self.model.shares,
            "decision": card.decision and card.decision.model_dump(),
        }


def committee_for(trained: Trained, labels: Labels, checkpoints: Path | None) -> Committee:
    recipe = trained.recipe
    return Committee(appoint(recipe, trained.voting, trained.images.feed, labels, checkpoints), labels, recipe.seed)


def classify(trained: Trained, card: Card, units: np.ndarray, checkpoints: Path) -> Classified:
    samples, recipe = trained.images.samples, trained.recipe
    index = {name: number for number, name in enumerate(card.classes)}
    y = np.array([index.get(sample.label or "", UNLABELLED) for sample in samples])
    labels = Labels(y, units, len(index), by_group=card.pooling is not None)
    known = labels.known

    site_names = np.array([fold(sample.columns.get("site", "")) for sample in samples])
    several_sites = len(set(site_names[known]) - {""}) > 1
    told = [card.classes[number] for number in y[known]]
    shortcut = tells_label(site_names[known].tolist(), told, units[known], cue="site") if several_sites else None
    sites = np.unique(site_names, return_inverse=True)[1]
    labels = replace(labels, sites=sites if shortcut else None)

    card = card.but(
        preprocessing=trained.pretrained.preprocessing,
        size=recipe.images.size,
        least_contrast=_least_contrast(trained, known),
    )
    exam = Exam(samples, _left_out(trained, labels), card)
    if card.decision and card.decision.sensitivity:
        _check_threshold(card.decision.positive, exam)
    frozen = Committee([Probe(FROZEN, trained.baseline, False, recipe.probe.folds, 1)], labels, recipe.seed)
    baseline, committee = exam.fit(frozen), committee_for(trained, labels, checkpoints)
    across_sites = None
    if several_sites:
        part = np.unique(sites[known], return_inverse=True)[1] % MOST_SITE_FOLDS
        splits = [known[part == number] for number in np.unique(part)]
        if all(len(set(y[labels.without(rows).known])) > 1 for rows in splits):
            across_sites = exam.grade(committee, committee.held_out(splits, "site"), splits)
    unscored = sorted({card.classes[number] for number in y[exam.left_out == ONLY_ONE]})
    return Classified(exam.fit(committee), baseline, across_sites, shortcut.sentence() if shortcut else None, unscored)


def _check_threshold(positive: str, exam: Exam) -> None:
    if not any(s.label == positive and not reason for s, reason in zip(exam.samples, exam.left_out, strict=True)):
        raise UserError(
            f"A threshold needs held-out cases of {positive}, and these are copies or confirmed guesses. "
            "Label more of them and repeat the command; its pretraining is kept."
        )


def _left_out(trained: Trained, labels: Labels) -> np.ndarray:
    origins = np.array([origin_of(sample.columns) for sample in trained.images.samples])
    suggested, random = ((origins == origin) & (labels.y >= 0) for origin in (SUGGESTED, RANDOM))
    reasons = reasons_not_to_grade(labels, trained.space, origins == CONFIRMED, suggested.any())
    if random.sum() >= ENOUGH_RANDOM:  # A fair sample needs no correcting, and picks beside it would only bias it.
        reasons[random & (reasons == EASY)] = ""
        reasons[suggested & (reasons != ONLY_ONE)] = PICKED
    return reasons


def _least_contrast(trained: Trained, labelled: np.ndarray) -> int:
    """Flat frames are unfamiliar, unless the labels teach what they are."""
    pixels, rows = trained.images.loaded.pixels, labelled[:: 1 + len(labelled) // 200]
    flat = sum(np.ptp(pixels[row][::4, ::4], axis=(0, 1)).max() < BLANK_CONTRAST for row in rows)
    return 0 if flat >= max(2, 0.02 * len(rows)) else BLANK_CONTRAST
