"""What the user wants decided, checked against the classes."""

from collections.abc import Sequence
from dataclasses import dataclass

from simtrip.data.cells import as_text
from simtrip.data.collection import match_classes
from simtrip.data.sample import Sample
from simtrip.errors import UserError, some
from simtrip.model.card import Card, Decision, Pooling


@dataclass
class Goal:
    positive: str | None = None
    sensitivity: float | None = None
    prevalence: float | None = None
    order: Sequence[str] | None = None

    def __post_init__(self) -> None:
        # In Python, classes may be numbers.
        self.positive = None if self.positive is None else as_text(self.positive)
        self.order = None if self.order is None else list(map(as_text, self.order))
        for name, value in (("sensitivity", self.sensitivity), ("prevalence", self.prevalence)):
            if value is not None and not 0 < value < 1:
                raise UserError(f"--{name} is a fraction between 0 and 1, such as 0.95, not {value}.")

    def card(self, samples: Sequence[Sample], by_group: bool) -> Card:
        """The card of a model of these samples, before anything is fitted."""
        classes = sorted({sample.label for sample in samples if sample.label})
        if not classes:
            raise UserError(
                "No image has a label. Type labels in a table and give it with --labels, or give no table and put the "
                "images in one subfolder a class. `simtrip suggest` picks the images to label."
            )
        if len(classes) == 1:
            raise UserError(f"The labels have one class only, {classes[0]}. Label some images of another.")
        card = Card(
            classes=tuple(classes),
            pooling=Pooling(mean=1, peak=1, bias=(0,) * len(classes)) if by_group else None,
        )
        card = self.applied_to(card.but(classes=self.ordered(classes)))
        cases = {s.group or s.name for s in samples if card.decision and s.label == card.decision.positive}
        if self.sensitivity and len(cases) < 2:
            raise UserError(f"A threshold needs held-out cases of {self.positive}. Label at least two, and ideally 20.")
        return card

    def ordered(self, classes: Sequence[str]) -> tuple[str, ...]:
        return tuple(name for name in self._scale(classes) if name in classes)

    def _scale(self, classes: Sequence[str]) -> tuple[str, ...]:
        """It may have grades that no label has."""
        scale = tuple(label or "" for label in match_classes(list(self.order or classes), classes))
        if len(set(scale)) < len(scale) or "" in scale or not set(classes) <= set(scale):
            raise UserError(f"--order must name each class once: {some(classes, 40)}.")
        return scale

    def applied_to(self, card: Card) -> Card:
        if self.order:
            scale = self._scale(card.classes)
            card = card.but(ordered=True, grades=scale if len(scale) > len(card.classes) else ())
        if self.positive is None:
            if (self.sensitivity or self.prevalence) and not card.decision:
                raise UserError(f"--sensitivity and --prevalence need --positive, one of {some(card.classes, 40)}.")
            return card
        positive = match_classes([self.positive], card.classes)[0]
        if positive not in card.classes:
            raise UserError(f"--positive {self.positive} is not a class. The classes are {some(card.classes, 40)}.")
        if card.decision and card.decision.positive != positive:
            raise UserError(f"This model's threshold is for {card.decision.positive}. Drop --positive, or fit again.")
        return card.but(decision=card.decision or Decision(positive=positive, sensitivity=self.sensitivity))
