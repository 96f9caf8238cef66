"""One arm of a sweep: its plan, its cost, its encoder, and a scored classifier for each draw."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from simtrip import __version__
from simtrip.classify.cases import Scored
from simtrip.classify.grading import reasons_not_to_grade
from simtrip.classify.labels import UNLABELLED, Labels
from simtrip.data.collection import Collection
from simtrip.model.card import Card
from simtrip.model.member import Member
from simtrip.progress import duration, log
from simtrip.recipes.settings import Recipe
from simtrip.report.sweep import FIGURES
from simtrip.training.cost import Job, time_cost
from simtrip.training.hardware import Hardware
from simtrip.training.plan import LONG, make_plan
from simtrip.workflows.fitting.classifying import committee_for
from simtrip.workflows.fitting.options import Options
from simtrip.workflows.fitting.run_folder import METRICS, RunFolder
from simtrip.workflows.fitting.testing import TestSet, probabilities_of
from simtrip.workflows.fitting.trained import Trained
from simtrip.workflows.fitting.training import pretrain_on
from simtrip.workflows.sweeping.arms import PRETRAINING, Arm
from simtrip.workflows.sweeping.draws import Draw
from simtrip.workflows.sweeping.folder import SweepFolder

SECONDS_TO_SCORE, SECONDS_PER_HEAD_STEP = 1, 2e-3
Pending = Sequence[tuple[Arm, Sequence[Draw]]]


def plan_arm(arm: Arm, folder: SweepFolder, job: Job, hardware: Hardware, budget: float | None) -> None:
    """Arms that asked for the same pretraining get the same, however their own trials were timed."""
    with _quietly():
        plan = make_plan(arm.recipe, job, hardware, budget, arm.fixed).model_dump(mode="json")
    twin = next((other for other in folder.plans.values() if other["pretraining"] == arm.pretraining), None)
    shared = {part: twin["recipe"][part] for part in PRETRAINING} if twin else {}
    folder.plans[arm.name] = {"pretraining": arm.pretraining, "recipe": plan | shared}


def announce(pending: Pending, folder: SweepFolder, job: Job, hardware: Hardware) -> None:
    seconds, ready = 0.0, {file.parent for file in folder.pretrained.glob(f"*/{METRICS}")}
    for arm, draws in pending:
        recipe = _planned(arm, folder)
        # A lone voter has no held-out runs.
        recipe = recipe if recipe.probe.use else recipe.but(classifier=recipe.classifier.but(folds=0))
        start = time_cost(recipe, replace(job, labels=0), hardware)
        seconds += 0 if _kept(arm, folder) in ready else start.seconds
        ready.add(_kept(arm, folder))
        for draw in draws:
            cost = time_cost(recipe, replace(job, labels=len(draw.labels), pretrains=False), hardware)
            head = SECONDS_PER_HEAD_STEP * recipe.classifier.steps_for(len(draw.labels))
            seconds += cost.seconds - start.fixed + head + SECONDS_TO_SCORE
    fits = sum(len(draws) for _, draws in pending)
    log.info("The whole sweep will take about %s on %s. Fits to make: %d.", duration(seconds), hardware, fits)
    if seconds > LONG:
        log.warning("That is more than an hour. To shrink it, stop now and ask for fewer --draws, --shares or arms.")


def fit_arm(arm: Arm, draws: Sequence[Draw], collection: Collection, folder: SweepFolder, options: Options) -> None:
    """Each fit is saved as it ends."""
    log.info("\nArm %s. Its labels are hidden until the encoder is ready.", arm.name)
    trained = _trained(arm, collection, folder, options)
    assert trained.test
    samples, test = trained.images.samples, TestSet(trained.test, trained.seen)
    for draw in draws:
        given = [draw.labels.get(sample.name, "") for sample in samples]
        index = {name: number for number, name in enumerate(sorted(set(given) - {""}))}
        labels = Labels(np.array([index.get(label, UNLABELLED) for label in given]), trained.images.units, len(index))
        # Another version may train its classifier otherwise.
        checkpoints = folder.work / f"{__version__}-{list(folder.plans).index(arm.name)}-{draw.share:g}-{draw.number}"
        probabilities = probabilities_of(_members(trained, labels, checkpoints), trained.test.feed)
        scored = Scored.of(test.cases(probabilities), Card(classes=tuple(index)))
        fit = {"arm": arm.name, "share": draw.share, "draw": draw.number, "labels": len(labels.known)}
        figures = {"test": _figures(scored.metrics()), "test_as_given": _figures(scored.metrics(as_given=True))}
        folder.fits.append(fit | {"collapsed": trained.metrics()["pretraining"]["collapsed"]} | figures)
        folder.save()
        shutil.rmtree(checkpoints, ignore_errors=True)
        log.info("Scored %s.", draw.name)


def _planned(arm: Arm, folder: SweepFolder) -> Recipe:
    return Recipe.model_validate(folder.plans[arm.name]["recipe"])


def _kept(arm: Arm, folder: SweepFolder) -> Path:
    """The encoder's folder, under the name that it was given when the arm was planned."""
    return folder.pretrained / str(folder.plans[arm.name]["pretraining"])


def _trained(arm: Arm, collection: Collection, folder: SweepFolder, options: Options) -> Trained:
    """The first arm to need an encoder pretrains it, and keeps it as a run that `--from` takes."""
    kept = _kept(arm, folder)
    source = options.from_run or (kept if (kept / METRICS).exists() else None)
    run = RunFolder(folder.work / "loading" if source else kept, overwrite=True)
    unlabelled = replace(collection, train=[replace(sample, label=None) for sample in collection.train])
    planned = Options(_planned(arm, folder), device=options.device, from_run=source)
    trained = pretrain_on(unlabelled, planned, run, check=lambda readable: None)
    if not source:
        trained.save(run.work)
        run.finish(trained.metrics())
    return trained


def _members(trained: Trained, labels: Labels, checkpoints: Path) -> list[Member]:
    committee = committee_for(trained, labels, checkpoints)
    if len(committee.voters) == 1:
        return committee.join(np.ones(1)).members
    left_out = reasons_not_to_grade(labels, trained.space, np.zeros(len(labels.y), bool), chosen=False)
    counted = labels.known[left_out[labels.known] == ""]
    return committee.join(committee.weights(committee.held_out(), counted)).members


def _figures(metrics: dict[str, Any] | None) -> dict[str, Any] | None:
    return metrics and {key: metrics[key] for key in ("count", "accuracy_interval", *FIGURES)}


@contextmanager
def _quietly() -> Iterator[None]:
    """One fit's time is not the sweep's."""
    level = log.level
    log.setLevel("ERROR")
    try:
        yield
    finally:
        log.setLevel(level)
