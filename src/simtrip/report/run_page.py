"""A run's `report.html`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simtrip.analysis.audit import Findings
from simtrip.classify.cases import Case
from simtrip.model.pretrained import Pretrained
from simtrip.recipes.settings import Recipe
from simtrip.report import charts
from simtrip.report.advice import next_steps
from simtrip.report.evaluation import OVERALL, PER_CLASS
from simtrip.report.findings import Gallery, crop_to_use
from simtrip.report.methods import citations, methods_paragraph, shown_settings
from simtrip.report.pages import page
from simtrip.report.summary import Figures, found_lines, result_lines


@dataclass(frozen=True, eq=False)
class MapView:
    title: str
    points: np.ndarray
    """`[images, 2]`, from 0 to 1."""
    classes: np.ndarray
    """Each point's label, or else its prediction, as a number."""
    labelled: np.ndarray
    thumbnails: np.ndarray | None
    """Shown in place of the points."""


def run_page(
    metrics: Figures,
    recipe: Recipe,
    pretrained: Pretrained,
    findings: Findings,
    *,
    cases: Sequence[Case],
    maps: Sequence[MapView],
    examples: Sequence[Gallery],
    troubles: Sequence[Gallery],
    inherited: bool,
    anonymous: bool,
) -> str:
    """`cases` are those behind the test figures, or behind the estimate if there are none."""
    classes, data = metrics.get("classes", []), metrics["data"]
    lines, leading = result_lines(metrics), 2 if classes else 1
    # Notes are free text that can name files, so an anonymous report has none.
    counts, *_ = found_lines(data)
    return page(
        "report.html",
        headline=lines[:leading],
        cautions=lines[leading:],
        steps=next_steps(metrics, findings, crop_to_use(findings, pretrained.preprocessing.crop)),
        classes=classes,
        figures=classes and (metrics["test"] or metrics[metrics["leading"]]),
        basis="test" if metrics.get("test") else "held-out labelled",
        overall=OVERALL,
        per_class=PER_CLASS | {"auroc": "AUROC"},
        quality=[charts.calibration(cases, classes), charts.roc(cases, classes)] if cases else [],
        maps=maps,
        examples=examples,
        curves=charts.curves(pretrained.history),
        counts=counts,
        labelled=data["labelled"] if classes else {},
        notes=[] if anonymous else data["notes"],
        skipped=[] if anonymous else list(data["skipped"].items()),
        found=metrics["audit"],
        troubles=troubles,
        methods=methods_paragraph(recipe, pretrained.recipe, metrics, inherited),
        citations=citations(recipe, pretrained.recipe, bool(examples)),
        settings=shown_settings(recipe),
        anonymous=anonymous,
    )
