"""The map of a collection, and each image's neighbours."""

import threading
from typing import Any

import numpy as np

from simtrip.analysis.maps import project
from simtrip.data.spelling import printable
from simtrip.measures.neighbors import nearest
from simtrip.workflows.labelling.loop import Labelling
from simtrip.workflows.model import Model

NEIGHBOURS = 8


class Exploring:
    """Predictions are those of `model` if there is one, and otherwise the quick classifier's."""

    def __init__(self, labelling: Labelling, model: Model | None) -> None:
        self.labelling, self.model, self._lock = labelling, model, threading.Lock()
        self._places: np.ndarray | None = None
        self._predicted: list[tuple[str | None, float | None]] = []

    def places(self) -> dict[str, Any]:
        """Each image's ID and its place in the unit square. The first call takes a while."""
        with self._lock:
            if self._places is None:
                points = project(self.labelling.space.features, "tsne", 0).astype(float)
                points -= (points.min(0) + points.max(0)) / 2
                self._places = (points / (np.ptp(points) or 1) + 0.5).round(5)
        x, y = self._places.T.tolist()
        return {"ids": self.labelling.ids, "x": x, "y": y}

    def colours(self) -> dict[str, Any]:
        """Each image's label and prediction as a position in `classes` or -1, and its confidence."""
        labels, predicted = [answer.label for answer in self.labelling.answers()], self._predictions()
        named = [*self.labelling.book.classes, *labels, *(label for label, _ in predicted)]
        index = {name: number for number, name in enumerate(dict.fromkeys(filter(None, named)))}
        return {
            "classes": list(index),
            "label": [index.get(label or "", -1) for label in labels],
            "prediction": [index.get(label or "", -1) for label, _ in predicted],
            "confidence": [round(confidence or 0, 3) for _, confidence in predicted],
            "by": printable(f"the model {self.model.run.name}") if self.model else "the quick classifier",
        }

    def about(self, image: str) -> dict[str, Any]:
        row, features = self.labelling.row(image), self.labelling.space.features
        rows = [other for other in nearest(features[[row]], features, NEIGHBOURS + 1)[1][0] if other != row]
        neighbours = [self.labelling.ids[other] for other in rows[:NEIGHBOURS]]
        return {"name": printable(self.labelling.samples[row].name), "neighbours": neighbours}

    def _predictions(self) -> list[tuple[str | None, float | None]]:
        if self.model:
            with self._lock:
                samples = self.labelling.samples
                self._predicted = self._predicted or [(p.label, p.confidence) for p in self.model.predict(samples)]
            return self._predicted
        self.labelling.refitting.result()
        if not (fitted := self.labelling.fitted):
            return [(None, None)] * len(self.labelling.ids)
        best, confidence = fitted.probabilities.argmax(1).tolist(), fitted.probabilities.max(1).tolist()
        return [(fitted.classes[column], value) for column, value in zip(best, confidence, strict=True)]
