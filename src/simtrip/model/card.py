"""What a model knows besides its weights, and how it turns probabilities into answers."""

import numpy as np

from simtrip.data.preprocessing import Preprocessing
from simtrip.recipes.settings import Settings


class Decision(Settings):
    """Answer `positive` from this probability up, and otherwise the likeliest other class."""

    positive: str
    sensitivity: float | None = None
    threshold: float | None = None
    group_threshold: float | None = None


class Pooling(Settings):
    """A group's logits are `mean` × its images' mean log-odds + `peak` × their highest + `bias`."""

    mean: float
    peak: float
    bias: tuple[float, ...]


class Card(Settings):
    classes: tuple[str, ...]
    ordered: bool = False
    """Whether the classes are grades, in order."""
    grades: tuple[str, ...] = ()
    """The whole scale, if it has more than the classes."""
    preprocessing: Preprocessing = Preprocessing()
    size: int = 0
    farthest_familiar: float = 1e30
    least_contrast: float = 0
    decision: Decision | None = None
    pooling: Pooling | None = None
    """Learned when the labels were given for groups."""

    @property
    def scale(self) -> tuple[str, ...]:
        """Empty if the classes have no order."""
        return self.grades or (self.classes if self.ordered else ())

    def answers(self, probabilities: np.ndarray, of_groups: bool = False) -> np.ndarray:
        """The index of each row's class."""
        decision = self.decision
        threshold = decision and (decision.group_threshold if of_groups else decision.threshold)
        if decision is None or threshold is None:
            return np.asarray(probabilities.argmax(1))
        positive = self.classes.index(decision.positive)
        scores = probabilities.copy()
        scores[:, positive] = np.where(probabilities[:, positive] >= threshold, 2, -1)
        return np.asarray(scores.argmax(1))

    def reordered(self, columns: list[int]) -> Card:
        pooling = self.pooling and self.pooling.but(bias=tuple(self.pooling.bias[column] for column in columns))
        return self.but(classes=tuple(self.classes[column] for column in columns), pooling=pooling)

    def pooled(self, probabilities: np.ndarray) -> np.ndarray:
        """One group's probabilities, from its images' `[images, classes]`."""
        if self.pooling:
            mean, peak = group_evidence(probabilities)
            return softmax(self.pooling.mean * mean + self.pooling.peak * peak + self.pooling.bias)
        if self.decision:  # One positive image makes a positive patient.
            return np.asarray(probabilities[probabilities[:, self.classes.index(self.decision.positive)].argmax()])
        return np.asarray(probabilities.mean(0))


def group_evidence(probabilities: np.ndarray) -> np.ndarray:
    """`[2, classes]`: the mean and the highest log-odds of each class among a group's images."""
    bounded = probabilities.astype(float).clip(1e-6, 1 - 1e-6)
    odds = np.log(bounded / (1 - bounded))
    return np.stack([odds.mean(0), odds.max(0)])


def softmax(logits: np.ndarray) -> np.ndarray:
    shifted = np.exp(logits - logits.max(-1, keepdims=True))
    return np.asarray(shifted / shifted.sum(-1, keepdims=True))
