"""`fit` as a scikit-learn estimator."""

import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from simtrip.data.cells import as_text
from simtrip.data.finding import as_samples
from simtrip.data.sample import Sample
from simtrip.errors import UserError
from simtrip.recipes.loading import Changes
from simtrip.workflows.fit import fit
from simtrip.workflows.predictions import Predictions

CACHE = "SIMTRIP_CACHE"
_ONE_AT_A_TIME = threading.Lock()


class SimTripClassifier(ClassifierMixin, BaseEstimator):
    """`X` has one path, PIL image or array for each image. In `y`, -1 marks the unlabelled ones.

    Once fitted, `metrics_` is what a run's `metrics.json` holds.
    """

    def __init__(
        self,
        recipe: str | Path | None = None,
        *,
        settings: Changes = (),
        time: str | float | None = None,
        from_run: str | Path | None = None,
        random_state: int | None = None,
        device: str = "auto",
    ) -> None:
        self.recipe, self.settings, self.time = recipe, settings, time
        self.from_run, self.random_state, self.device = from_run, random_state, device

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        samples, y = _samples(X), np.asarray(y)
        groups = [None] * len(samples) if groups is None else list(groups)
        if y.shape != (len(samples),) or len(groups) != len(samples):
            raise UserError(f"There are {len(samples):,} images. Give y, and any groups, one value for each.")
        known, labels = _labelled(y), np.full(len(y), None)
        classes, numbers = np.unique(y[known].tolist(), return_inverse=True)
        # Classes go by number, padded to sort in order, because `fit` merges names such as "a" and "A".
        labels[known] = [str(number).zfill(len(str(len(classes)))) for number in numbers]
        rows = zip(samples, labels, groups, strict=True)
        samples = [replace(sample, label=label, group=as_text(group) or None) for sample, label, group in rows]
        options = self.get_params()
        with _scratch() as folder:
            self.model_ = fit(samples, out=folder / "run", seed=options.pop("random_state"), anonymous=True, **options)
            self.metrics_ = self.model_.metrics
        self.classes_ = classes[[int(name) for name in self.model_.classes]]
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._predictions(X).probabilities

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(1)
        return np.asarray(self.classes_[best])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the images that have a label."""
        samples, rows = _samples(X), np.flatnonzero(_labelled(np.asarray(y)))
        weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
        return float(super().score([samples[row] for row in rows], np.asarray(y)[rows].tolist(), weights))

    def _predictions(self, X: Any) -> Predictions:
        check_is_fitted(self)
        predictions = self.model_.predict(_samples(X))
        for row, reason in predictions.errors.items():
            raise UserError(f"{predictions.paths[row]} cannot be read: {reason.rstrip('.')}.")
        return predictions


def _samples(X: Any) -> list[Sample]:
    if isinstance(X, str | Path) or len(samples := as_samples(list(X))) != len(X):
        raise UserError("X needs one path or array for each image, not folders. `simtrip.fit` takes folders.")
    return samples


def _labelled(y: np.ndarray) -> np.ndarray:
    """Among names, NumPy turns -1 into text."""
    return np.array([as_text(label) not in ("", "-1") for label in y.tolist()], bool)


@contextmanager
def _scratch() -> Iterator[Path]:
    """A folder for the run and for its cache."""
    with _ONE_AT_A_TIME, tempfile.TemporaryDirectory(prefix="simtrip-", ignore_cleanup_errors=True) as folder:
        usual, os.environ[CACHE] = os.environ.get(CACHE), str(Path(folder, "cache"))
        try:
            yield Path(folder)
        finally:
            del os.environ[CACHE]
            os.environ.update({CACHE: usual} if usual else {})
