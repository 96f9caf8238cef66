"""What to do after a run, the most pressing first."""

from collections.abc import Iterator

import numpy as np

from simtrip.analysis.audit import Findings
from simtrip.data.preprocessing import Crop
from simtrip.report.findings import crop_option
from simtrip.report.summary import WIDE, Figures

Step = tuple[str, str]
"""A sentence, and the command for it if there is one."""

SUGGEST = "simtrip suggest IMAGES -n {} --labels TABLE --from RUN --out more.csv"
LEAST_CONFUSION = 3


def next_steps(metrics: Figures, findings: Findings, crop: Crop | None) -> Iterator[Step]:
    if metrics["pretraining"]["collapsed"]:
        yield "Pretraining collapsed. Repeat it with a lower pretrain.rate, or with the default recipe.", ""
    if crop:
        yield "A mark near the edge gives the class away. Train again without it:", crop_option(crop)
    if findings.conflicts or any(suspect.flagged for suspect in findings.suspects):
        yield "Some labels may be wrong. Check them, and fit again:", "simtrip audit IMAGES --labels TABLE --from RUN"
    if "classes" not in metrics:
        yield "Choose the first images to label:", "simtrip suggest IMAGES -n 40 --from RUN --out labels.csv"
        yield "Fill in their labels, and fit:", "simtrip fit IMAGES --labels labels.csv --from RUN --out NEW_RUN"
        return
    estimate = metrics["estimate"]
    if not estimate or metrics["unscored_classes"]:
        yield "Label at least two cases of every class, so that each can be scored:", SUGGEST.format(40)
    elif not metrics["test"] and np.ptp(estimate["accuracy_interval"]) > WIDE:
        needed = metrics["labels_needed"]
        yield f"Label about {needed:,} more cases to know the accuracy within 5 points:", SUGGEST.format(needed)
    yield from _confusion(metrics["test"] or metrics[metrics["leading"]])
    if not metrics["data"]["unit"]:
        yield "If several images come from one patient or slide, add a group column to the labels and fit again.", ""
    where = "from another site or device" if metrics["test"] else "that took no part in training"
    yield f"Test the model on images {where}:", "simtrip evaluate RUN NEW_IMAGES"
    yield "Classify new images:", "simtrip predict RUN NEW_IMAGES --out predictions.csv"


def _confusion(figures: Figures | None) -> Iterator[Step]:
    if figures:
        mistakes = np.array(figures["confusion"]) * (1 - np.eye(len(figures["classes"]), dtype=int))
        true, called = (figures["classes"][at] for at in divmod(int(mistakes.argmax()), len(mistakes)))
        if mistakes.max() >= LEAST_CONFUSION:
            yield (
                f"The commonest mistake is {true} taken for {called} ({mistakes.max():,} times). Label more of both.",
                "",
            )
