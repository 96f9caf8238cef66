"""`fit`: from images and a few labels to a classifier, with an estimate of its accuracy."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from simtrip.classify.cases import Scored
from simtrip.data.collection import Collection, gather
from simtrip.errors import UserError
from simtrip.model.storage import save_predictor
from simtrip.training.ranks import rank
from simtrip.workflows.fitting.classifying import Classified, classify
from simtrip.workflows.fitting.goal import Goal
from simtrip.workflows.fitting.options import Options
from simtrip.workflows.fitting.reporting import Outcome, audit_training, write_report
from simtrip.workflows.fitting.run_folder import open_run
from simtrip.workflows.fitting.testing import TestSet, write_scored
from simtrip.workflows.fitting.trained import Trained
from simtrip.workflows.fitting.training import pretrain_on
from simtrip.workflows.model import Model
from simtrip.workflows.predictions import Predictions


def fit(
    images: Any,
    labels: Any = None,
    *,
    out: str | Path,
    unlabelled: Any = (),
    test: Any = None,
    columns: Mapping[str, str] | None = None,
    group_from: str | None = None,
    positive: str | None = None,
    sensitivity: float | None = None,
    prevalence: float | None = None,
    order: Sequence[str] | None = None,
    **options: Any,
) -> Model:
    """Trains a classifier, writes its run to `out`, and returns it.

    `images` are paths, PIL images or arrays. `labels` is a table's path, or one label for each image with None
    for the unlabelled. `options` are `recipe`, `settings`, `time`, `seed`, `device`, `overwrite`, `from_run`,
    `crop`, `bands` and `anonymous`. Under `torchrun`, the ranks after the first exit once pretraining is done.
    """
    chosen, goal = Options(**options), Goal(positive, sensitivity, prevalence, order)
    with open_run(out, chosen.overwrite) as run:
        collection = gather(images, labels, unlabelled=unlabelled, test=test, columns=columns, group_from=group_from)
        card_of = partial(goal.card, by_group=collection.by_group)
        card_of(collection.train)
        _check_test(collection)
        trained = pretrain_on(collection, chosen, run, check=lambda readable: card_of(readable.samples))
        if rank():
            raise SystemExit(0)
        findings = audit_training(trained)
        classified = classify(trained, card_of(trained.images.samples), findings.units, run.checkpoints)
        tested = _tested(trained, classified)
        metrics = trained.metrics() | classified.metrics(prevalence) | _compared(classified, tested, prevalence)
        metrics["audit"] = findings.sentences()

        trained.save(run.work)
        save_predictor(classified.model.predictor, run.work)
        _write_tables(run.work, trained, classified, tested[0])
        outcome = Outcome(classified.model, tested[0], classified.across_sites)
        write_report(run, trained, findings, metrics, outcome, chosen.anonymous)
        run.finish(metrics)
    return Model(classified.model.predictor, run.out, trained.images.feed.hardware)


def _check_test(collection: Collection) -> None:
    unlabelled = sum(not sample.label for sample in collection.test)
    if unlabelled and unlabelled == len(collection.test):
        raise UserError("No test image has a label. Put them in one subfolder a class, or give them rows in the table.")
    if unlabelled:
        collection.notes.append(f"Test images with no label ({unlabelled:,}) are not scored.")


def _tested(trained: Trained, classified: Classified) -> tuple[Scored, Scored] | tuple[None, None]:
    """The model's and the baseline's answers on the test images."""
    if trained.test is None:
        return None, None
    test = TestSet(trained.test, trained.seen)
    return test.scored(classified.model.predictor), test.scored(classified.baseline.predictor)


def _compared(
    classified: Classified, tested: tuple[Scored | None, Scored | None], prevalence: float | None
) -> dict[str, Any]:
    def figures(scored: Scored | None) -> dict[str, Any]:
        return {
            name: scored and scored.metrics(prevalence, as_given)
            for name, as_given in (("test", False), ("test_as_given", True))
        }

    (own, theirs), held_out, baseline = tested, classified.model.held_out, classified.baseline.held_out
    parts = {"estimate": held_out, "test": own}
    return figures(own) | {
        "baseline": {"estimate": baseline.metrics(prevalence)} | figures(theirs),
        "against_baseline": {
            "estimate": held_out.against(baseline),
            "test": own and theirs and own.against(theirs),
        },
        "left_out": {
            name: Counter(case.left_out for case in part.images if case.left_out)
            for name, part in parts.items()
            if part
        },
    }


def _write_tables(folder: Path, trained: Trained, classified: Classified, test: Scored | None) -> None:
    sets = [trained.images, *([trained.test] if trained.test else [])]
    parts = {"held out": classified.model.held_out} | ({"test": test} if test else {})
    write_scored(folder / "scored.csv", parts, hide_groups=any("DICOM" in images.loaded.formats for images in sets))
    rows = np.flatnonzero([not sample.label for sample in trained.images.samples])
    samples = [trained.images.samples[row] for row in rows]
    Predictions(classified.model.predictor.card, samples, classified.model.probabilities[rows]).save(
        folder / "predictions.csv"
    )
