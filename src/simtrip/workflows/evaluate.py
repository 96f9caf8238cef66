"""`evaluate`: a model's figures on labelled images."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from simtrip.classify.cases import Scored
from simtrip.data.collection import gather, match_classes
from simtrip.data.spelling import fold, respell
from simtrip.errors import UserError, some
from simtrip.model.seen import load_seen
from simtrip.workflows.fitting.goal import Goal
from simtrip.workflows.fitting.testing import TestSet, probabilities_of
from simtrip.workflows.images import read_images
from simtrip.workflows.model import Model, load


def evaluate(
    run: str | Path | Model,
    images: Any,
    labels: Any = None,
    *,
    by: str | None = None,
    columns: Mapping[str, str] | None = None,
    group_from: str | None = None,
    positive: str | None = None,
    prevalence: float | None = None,
    order: Sequence[str] | None = None,
    device: str = "auto",
) -> dict[str, Any]:
    """`test` holds the figures over the images that the model has not seen, and they are repeated at the top level.

    `test_as_given` is over all of them. Where the images have a test split, only that is scored.
    """
    model, goal = load(run, device), Goal(positive, None, prevalence, order)
    card = goal.applied_to(model.card)
    seen = load_seen(model.run)

    def trained_on(group: str) -> bool:
        return bool(seen and seen.knows([group])[0])

    collection = gather(images, labels, columns=columns, group_from=group_from, is_real=trained_on)
    labelled = [sample for sample in collection.test or collection.train if sample.label]
    if not labelled:
        raise UserError("No image has a label to score. Give --labels, or put the images in one subfolder a class.")
    if collection.test and collection.train:
        collection.notes.append(f"Only the test split is scored, and not the other {len(collection.train):,} images.")
    if collection.by_group and not card.pooling and not card.decision and len(card.classes) == 2:
        collection.notes.append("The labels are for groups: give --positive if one image can make a group positive.")
    respelled = match_classes([sample.label for sample in labelled], card.classes)
    samples = [replace(sample, label=label) for sample, label in zip(labelled, respelled, strict=True)]
    headers = {fold(header): header for sample in samples for header in sample.columns}
    if by is not None and fold(by) not in {*headers, "group", "label"}:
        raise UserError(f"--by {by} names no column. The table has {some([*headers.values(), 'group', 'label'], 20)}.")

    readable = read_images(samples, card.preprocessing, card.size, model.hardware)
    columns_in_order = [card.classes.index(name) for name in goal.ordered(card.classes)]
    probabilities = probabilities_of(model.module.members, readable.feed)[:, columns_in_order]
    cases, card = TestSet(readable, seen).cases(probabilities), card.reordered(columns_in_order)
    scored = Scored.of(cases, card, collection.by_group)
    unchecked = ["The run has no seen.safetensors, so images that trained it could not be recognised."]
    test = scored.metrics(prevalence)
    return (test or {"accuracy": None}) | {
        "test": test,
        "test_as_given": scored.metrics(prevalence, as_given=True),
        "left_out": Counter(case.left_out for case in cases if case.left_out),
        "by": None if by is None else _subgroups(scored, headers.get(fold(by), fold(by)), prevalence),
        "unit": collection.unit,
        "positive": card.decision and card.decision.positive,
        "skipped": readable.skipped,
        "notes": collection.notes + readable.loaded.notes + ([] if seen else unchecked),
    }


def _subgroups(scored: Scored, header: str, prevalence: float | None) -> dict[str, Any]:
    cases = scored.images
    values = [({"group": c.sample.group, "label": c.sample.label} | dict(c.sample.columns)).get(header) for c in cases]
    members = defaultdict(list)
    for case, value in zip(cases, respell(values, values), strict=True):
        members[value or "(blank)"].append(case)
    return {
        value: Scored.of(members[value], scored.card, scored.by_group).metrics(prevalence) for value in sorted(members)
    }
