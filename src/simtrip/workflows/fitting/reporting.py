"""Gathers what a run's report shows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from simtrip.analysis.audit import Findings, audit
from simtrip.analysis.gradcam import grad_cam
from simtrip.analysis.maps import project
from simtrip.classify.cases import Case, Scored
from simtrip.classify.estimate import Fitted
from simtrip.classify.probe import Space
from simtrip.data.preprocessing import Crop
from simtrip.files import write_text
from simtrip.model.predictor import Predictor
from simtrip.networks.encoder import starting_encoder
from simtrip.report.findings import Gallery, galleries
from simtrip.report.pictures import Tile, mosaic
from simtrip.report.run_page import MapView, run_page
from simtrip.training.embedding import embed
from simtrip.training.feed import Feed
from simtrip.workflows.fitting.run_folder import RunFolder
from simtrip.workflows.fitting.trained import Trained
from simtrip.workflows.images import Images
from simtrip.workflows.looking.showing import thumbnail

MAPPED = 1000
EMBEDDED_PIXELS = 400 * 128**2
"""What a CPU embeds in a few seconds, for a map of the starting encoder where no baseline has made one."""
EXAMPLES, TROUBLES = 6, 4
CELLS, CELL = 14, 60


@dataclass(frozen=True)
class Outcome:
    model: Fitted
    test: Scored | None
    across_sites: Scored | None = None


def audit_training(trained: Trained) -> Findings:
    images = trained.images
    # A group's label need not show in each image, so it cannot be judged image by image.
    features = None if trained.found["labels_by_group"] else trained.space.features
    is_test = np.zeros(len(images.samples), bool)
    return audit(images.samples, is_test, images.loaded, features, images.families, images.units)


def write_report(
    run: RunFolder,
    trained: Trained,
    findings: Findings,
    metrics: dict[str, Any],
    outcome: Outcome | None,
    anonymous: bool,
) -> None:
    cases, examples, troubles = list[Case](), list[Gallery](), list[Gallery]()
    if outcome:
        scored, images = _leading(trained, outcome, metrics)
        cases = [case for case in scored.leading if not case.left_out]
        examples = [] if anonymous else list(_examples(scored, images, outcome.model.predictor))
    if not anonymous:
        samples, picture = trained.images.samples, partial(thumbnail, trained.images, _crop(trained), side=128)
        troubles = list(galleries(findings, samples, len(samples), picture, TROUBLES))
    html = run_page(
        metrics,
        trained.recipe,
        trained.pretrained,
        findings,
        cases=cases,
        maps=list(_maps(trained, outcome, anonymous)),
        examples=examples,
        troubles=troubles,
        inherited=trained.inherited is not None,
        anonymous=anonymous,
    )
    write_text(run.work / "report.html", html)


def _leading(trained: Trained, outcome: Outcome, metrics: dict[str, Any]) -> tuple[Scored, Images]:
    """The answers behind the report's first sentence, and their images."""
    if metrics["test"] and outcome.test and trained.test:
        return outcome.test, trained.test
    across_sites = outcome.across_sites if metrics["leading"] == "site_estimate" else None
    return across_sites or outcome.model.held_out, trained.images


def _examples(scored: Scored, images: Images, predictor: Predictor) -> Iterator[Gallery]:
    classes, by_group = scored.card.classes, bool(scored.card.pooling)
    row_of = {sample: row for row, sample in enumerate(images.samples)}
    predictor.to(images.feed.hardware.device)

    def confidence(case: Case) -> float:
        return float(case.probabilities[classes.index(case.answer)])

    def tile(case: Case) -> Tile:
        row = row_of[case.sample]
        heat = grad_cam(predictor, images.feed.whole(np.array([row])), [classes.index(case.answer)])[0]
        truth = "correct" if case.correct else f"labelled {case.sample.label}"
        truth = f"its group is {case.sample.label}" if by_group else truth
        picture = thumbnail(images, predictor.card.preprocessing.crop, row, side=224)
        return Tile(picture, f"{case.answer}, {confidence(case):.0%}; {truth}", case.sample.name, heat)

    ranked = sorted((case for case in scored.images if not case.left_out), key=confidence, reverse=True)
    # A group's label need not show in each image, so no single image is wrong.
    wrong = [case for case in ranked if not case.correct and not by_group]
    for title, about, cases in (
        ("Most confident", "The surest of each class come first.", _each_class_in_turn(ranked)),
        ("Least confident", "The model is least sure of these.", ranked[::-1]),
        ("Wrong", "The surest mistakes come first. Check their labels too.", wrong),
    ):
        if cases:
            yield Gallery(title, about, [[tile(case)] for case in cases[:EXAMPLES]], len(cases))


def _each_class_in_turn(cases: Sequence[Case]) -> list[Case]:
    seen, turns = Counter[str](), {}
    for case in cases:
        turns[case] = seen[case.answer]
        seen[case.answer] += 1
    return sorted(cases, key=turns.__getitem__)


def _maps(trained: Trained, outcome: Outcome | None, anonymous: bool) -> Iterator[MapView]:
    """The same sample of images, before and after pretraining."""
    images, pretrained = trained.images, len(trained.pretrained.history) > 0
    order = np.random.default_rng(0).permutation(len(images.samples))
    classes, labelled = np.zeros(len(order), int), np.zeros(len(order), bool)
    if outcome:
        card = outcome.model.predictor.card
        labelled = np.array([bool(sample.label) for sample in images.samples])
        classes = card.answers(outcome.model.probabilities)
        classes[labelled] = [card.classes.index(sample.label) for sample in images.samples if sample.label]
        # A few labels would be lost in a plain sample.
        order = order[np.argsort(~labelled[order] | (labelled[order].cumsum() > MAPPED // 4), kind="stable")]
    cheap = outcome or not pretrained or images.feed.hardware.device.type != "cpu"
    rows = order[:MAPPED][: None if cheap else max(50, EMBEDDED_PIXELS // trained.recipe.encoder.size**2)]

    features = {"After pretraining" if pretrained else "The starting encoder": trained.space.features[rows]}
    if pretrained:
        before = trained.baseline.features[rows] if outcome else _starting_features(trained, rows)
        features = {"Before pretraining": before} | features
    for title, own in features.items():
        points = project(own)
        points = (points - points.min(0)) / np.maximum(np.ptp(points, axis=0), 1e-12)
        thumbnails = None
        if not outcome and not anonymous:
            thumbnails = mosaic(points, lambda at: thumbnail(images, _crop(trained), int(rows[at])), CELLS, CELL)
        yield MapView(title, points, classes[rows], labelled[rows], thumbnails)


def _starting_features(trained: Trained, rows: np.ndarray) -> np.ndarray:
    pretrained, feed = trained.pretrained, trained.images.feed
    encoder = starting_encoder(trained.recipe.encoder, pretrained.encoder.channels, pretrained.recipe.seed)
    embeddings = embed(encoder, Feed(feed.pixels.subset(rows), feed.hardware), "Mapping the starting encoder")
    return Space(encoder, embeddings).features


def _crop(trained: Trained) -> Crop | None:
    return trained.pretrained.preprocessing.crop
