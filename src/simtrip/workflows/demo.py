"""`demo`: the real `fit`, on the handwritten digits that scikit-learn ships (Alpaydin and Kaynak, UCI)."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_digits

from simtrip.data.sample import Sample
from simtrip.workflows.fit import fit
from simtrip.workflows.model import Model

TEST_IMAGES, LABELS_A_CLASS = 360, 4
BRIEF = {"images.size": 96, "encoder.size": 96, "pretrain.steps": 60, "classifier.steps": 60}


def demo(out: str | Path = "runs/demo", **options: Any) -> Model:
    """Fits on 1,437 digits of which 40 are labelled, and tests on 360 more."""
    digits = load_digits()
    images = (255 - digits.images * (255 / 16)).round().astype(np.uint8)
    rows = np.random.default_rng(0).permutation(len(images))
    test, train = rows[:TEST_IMAGES], rows[TEST_IMAGES:]
    labelled = {row for digit in range(10) for row in train[digits.target[train] == digit][:LABELS_A_CLASS]}

    def sample(row: int, known: bool) -> Sample:
        return Sample(images[row], f"digit-{row}", str(digits.target[row]) if known else None)

    training = [sample(row, row in labelled) for row in train.tolist()]
    return fit(training, test=[sample(row, True) for row in test.tolist()], out=out, settings=BRIEF, **options)
