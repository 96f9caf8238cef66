"""Gathers what a run's report shows."""

from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from simtrip.analysis.audit import Findings, audit
from simtrip.classify.cases import Scored
from simtrip.classify.estimate import Fitted
from simtrip.files import write_text
from simtrip.report.summary import result_lines
from simtrip.workflows.run_folder import RunFolder
from simtrip.workflows.training import Trained


@dataclass(frozen=True)
class Outcome:
    model: Fitted
    test: Scored | None


def audit_training(trained: Trained) -> Findings:
    images = trained.images
    # A group's label need not show in each image, so it cannot be judged image by image.
    features = None if trained.found["labels_by_group"] else trained.space.features
    return audit(images.samples, np.zeros(len(images.samples), bool), images.loaded, features, images.prints)


def write_report(
    run: RunFolder,
    trained: Trained,
    findings: Findings,
    metrics: dict[str, Any],
    outcome: Outcome | None,
    anonymous: bool,
) -> None:
    write_text(run.work / "report.html", "".join(f"<p>{escape(line)}</p>" for line in result_lines(metrics)))
