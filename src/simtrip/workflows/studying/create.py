"""`study create`: reference images, cases and models' answers, gathered into one file."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from random import Random
from typing import Any

from simtrip.data.collection import gather, match_classes
from simtrip.data.preprocessing import Crop, check_crop, choose_preprocessing
from simtrip.data.sample import Sample
from simtrip.errors import UserError, some
from simtrip.files import replacing
from simtrip.model.seen import load_seen
from simtrip.progress import log
from simtrip.training.hardware import find_hardware
from simtrip.workflows.fitting.goal import Goal
from simtrip.workflows.fitting.testing import TestSet, probabilities_of
from simtrip.workflows.images import SURVEY_SIZE, read_images
from simtrip.workflows.model import Model, load
from simtrip.workflows.studying.store import FILE, Design, Study

CANDIDATES = 4
"""Images looked at for each reference image, since some will be unreadable or copies of a case."""


def create_study(
    images: Any,
    labels: Any = None,
    *,
    out: str | Path,
    test: Any = None,
    models: Sequence[str | Path | Model] = (),
    readers: int | Sequence[str] = 2,
    minutes: float = 60,
    references: int = 6,
    cases: int | None = None,
    order: Sequence[str] | None = None,
    crop: Crop | None = None,
    columns: Mapping[str, str] | None = None,
    group_from: str | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Path:
    """Readers are shown `references` training images a class, and then class the test images, or `cases` of them."""
    file = Path(out).expanduser() / FILE
    if file.exists():
        raise UserError(f"{out} holds a study, and perhaps its answers. Choose another --out.")
    names = [f"reader {number + 1}" for number in range(readers)] if isinstance(readers, int) else list(readers)
    if not names or len(set(names)) < len(names):
        raise UserError("A study needs at least one reader, and each needs a name of their own.")
    if not 0 < minutes < math.inf or references < 0 or (cases is not None and cases < 1):
        raise UserError("--minutes and --cases must be above 0, and --references 0 or more.")
    loaded, random = [load(model, device) for model in models], Random(seed)
    collection = gather(images, labels, test=test, columns=columns, group_from=group_from)
    if collection.by_group:
        raise UserError("Readers class images, and this table labels groups. Give a table with a path column.")
    known, tested = ([sample for sample in part if sample.label] for part in (collection.train, collection.test))
    if not tested:
        raise UserError("There are no labelled test images to be the cases. Give --test, or a table with a split.")
    card = Goal(order=order).card(known + tested, by_group=False)
    classes = card.scale or card.classes
    tested = random.sample(tested, min(cases or len(tested), len(tested)))
    taken = {sample.group for sample in tested} - {None}
    apart = [sample for sample in random.sample(known, len(known)) if sample.group not in taken]
    samples = tested + _first_of_each_class(apart, CANDIDATES * references)
    files = {sample: sample.source for sample in samples if isinstance(sample.source, Path)}
    if len(files) < len(samples):
        raise UserError("A study is made from image files. Save the arrays or PIL images first.")

    rule = choose_preprocessing(list(files.values()), crop=_common_part(crop, loaded))
    readable = read_images(samples, rule, SURVEY_SIZE, find_hardware("cpu"))
    units = dict(zip(readable.samples, readable.units.tolist(), strict=True))
    if not (asked := {sample: units[sample] for sample in tested if sample in units}):
        raise UserError("No test image could be read. Give others with --test.")
    # A reference image of a case's patient, or a copy of a case, would give that case away.
    hidden = set(asked.values())
    shown = _first_of_each_class([sample for sample in units if units[sample] not in hidden], references)
    if references and (lacking := [name for name in classes if name not in {sample.label for sample in shown}]):
        log.warning("No reference image that is unrelated to the cases was found for %s.", some(lacking))

    design = Design(classes=classes, ordered=card.ordered, minutes=minutes, preprocessing=rule, unit=collection.unit)
    with replacing(file) as scratch, Study(scratch) as study:
        with study.database.transaction() as sql:
            sql.execute("INSERT INTO design VALUES (?)", (design.model_dump_json(),))
            rows = ((s in asked, s.name, s.label, units[s], files[s].read_bytes()) for s in [*asked, *shown])
            sql.executemany("INSERT INTO images VALUES (NULL, ?, ?, ?, ?, ?)", rows)
        study.add_readers(names)
        for model in loaded:
            _add_model(study, model, list(asked))
    log.info("The study has %d cases and %d reference images.", len(asked), len(shown))
    return file.parent


def _add_model(study: Study, model: Model, cases: list[Sample]) -> None:
    card, classes = model.card, study.design.classes
    own = match_classes(card.classes, classes)
    if not set(own) & set(classes):
        raise UserError(f"{model.run} knows {some(card.classes)}, and the study is of {some(classes)}. Give another.")
    images, seen = read_images(cases, card.preprocessing, card.size, model.hardware), load_seen(model.run)
    if images.skipped:
        raise UserError(
            f"{model.run} cannot read the cases {some(list(images.skipped))}. Take them out of the test set."
        )
    if not seen:
        log.warning("%s has no seen.safetensors, so cases that trained it cannot be recognised.", model.run)
    answers, leaks = card.answers(probabilities_of(model.module.members, images.feed)), TestSet(images, seen).leaks
    others = study.database.rows("SELECT DISTINCT model FROM predictions")
    name = f"model {len(others) + 1}: {model.run.absolute().name}"
    rows = zip(study.images(cases=True), answers, leaks, strict=True)
    with study.database.transaction() as sql:
        sql.executemany(
            "INSERT INTO predictions VALUES (?, ?, ?, ?)",
            [(name, image["id"], own[answer], bool(leak)) for image, answer, leak in rows],
        )


def _first_of_each_class(samples: Sequence[Sample], most: int) -> list[Sample]:
    counts, kept = Counter[str | None](), []
    for sample in samples:
        counts[sample.label] += 1
        if counts[sample.label] <= most:
            kept.append(sample)
    return kept


def _common_part(crop: Crop | None, models: Sequence[Model]) -> Crop | None:
    """What a model's crop hides, such as a burned-in name, readers do not see either."""
    check_crop(crop)
    crops = [each for each in (crop, *(model.card.preprocessing.crop for model in models)) if each]
    if not crops:
        return None
    left, top, right, bottom = zip(*crops, strict=True)
    return max(left), max(top), min(right), min(bottom)
