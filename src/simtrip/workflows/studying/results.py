"""`study report`: readers and models, scored on the same cases."""

import json
from collections.abc import Mapping
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from simtrip.data.tables import write_table
from simtrip.errors import UserError
from simtrip.files import write_text
from simtrip.measures.metrics import Metrics, compare, score
from simtrip.report.study import study_page
from simtrip.workflows.studying.store import Reader, Study

Answers = Mapping[int, str]
"""A class for each case's number."""


def report_study(folder: str | Path) -> dict[str, Any]:
    """Writes `report.html`, `results.json` and `answers.csv` into the study's folder, and returns the results."""
    with Study.open(folder) as study:
        design, cases = study.design, {row["id"]: row for row in study.images(cases=True)}
        readings = {reader.name: _reading(study, reader) for reader in study.readers()}
        stages = {reader.name: study.progress(reader)["stage"] for reader in study.readers()}
        predictions = study.database.rows("SELECT * FROM predictions ORDER BY rowid")
        out = study.database.path.parent
    seen = {row["image"] for row in predictions if row["seen"]}
    truth = {case: row["label"] for case, row in cases.items() if case not in seen}
    if not truth:
        raise UserError("A model was trained on every case, or on its patient. Create a study with new test images.")
    readers = {name: {case: label for case, (label, _) in own.items()} for name, own in readings.items()}
    models: dict[str, dict[int, str]] = {}
    for row in predictions:
        models.setdefault(row["model"], {})[row["image"]] = row["label"]

    def scored(first: Answers, second: Answers) -> Metrics | None:
        if not (both := [case for case in truth if case in first and case in second]):
            return None
        a, b = ([answers[case] for case in both] for answers in (first, second))
        classes = [*design.classes, *sorted(set(b) - set(design.classes))]
        units = [cases[case]["unit"] for case in both]
        return score(a, b, classes, units=units, scale=classes if design.ordered else ())

    def tested(reader: Answers, model: Answers) -> dict[str, Any] | None:
        if not (both := [case for case in truth if case in reader]):
            return None
        own, theirs = (np.array([answers[case] == truth[case] for case in both]) for answers in (reader, model))
        counts = {"count": len(both), "reader_only": int((own > theirs).sum()), "model_only": int((own < theirs).sum())}
        return counts | compare(own, theirs, [cases[case]["unit"] for case in both])

    def described(name: str) -> dict[str, Any]:
        seconds = [taken for _, taken in readings[name].values()]
        return {
            "stage": stages[name],
            "metrics": scored(truth, readers[name]),
            "accuracy_of_all": sum(readers[name].get(case) == truth[case] for case in truth) / len(truth),
            "seconds_quartiles": np.percentile(seconds, [25, 50, 75]).tolist() if seconds else None,
            "against": {model: tested(readers[name], answers) for model, answers in models.items()},
        }

    results = {
        "cases": len(truth),
        "seen_by_a_model": len(seen),
        "minutes": design.minutes,
        "unit": design.unit,
        "readers": {name: described(name) for name in readers},
        "models": {name: {"metrics": scored(truth, answers)} for name, answers in models.items()},
        "agreement": [
            {"readers": [a, b], "metrics": scored(readers[a], readers[b])} for a, b in combinations(readers, 2)
        ],
    }
    answered: list[tuple[Any, ...]] = [
        (name, case, *answer) for name, own in readings.items() for case, answer in own.items()
    ]
    answered += [(row["model"], row["image"], row["label"], None) for row in predictions]
    rows = ([who, cases[c]["name"], cases[c]["label"], said, took, c in seen] for who, c, said, took in answered)
    write_table(out / "answers.csv", ["who", "path", "label", "answer", "seconds", "left_out"], rows)
    write_text(out / "results.json", json.dumps(results, indent=2, ensure_ascii=False, allow_nan=False))
    write_text(out / "report.html", study_page(results))
    return results


def _reading(study: Study, reader: Reader) -> dict[int, tuple[str, float]]:
    """Each answered case's class, and the seconds since the answer before."""
    answers = study.answers(reader)
    seconds = np.diff([reader.started or 0, *(row["at"] for row in answers)]).tolist()
    return {case: (row["label"], took) for case, row, took in zip(reader.sequence, answers, seconds, strict=False)}
