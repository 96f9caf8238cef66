"""Scores a model on test images, leaving out those that it has seen."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from simtrip.classify.cases import Case, Scored
from simtrip.data.tables import write_table
from simtrip.model.card import softmax
from simtrip.model.member import Member
from simtrip.model.predictor import Predictor
from simtrip.model.seen import Seen
from simtrip.training.embedding import embed
from simtrip.training.feed import Feed
from simtrip.workflows.images import Images


class TestSet:
    __test__ = False

    def __init__(self, images: Images, seen: Seen | None) -> None:
        self.images = images
        self.leaks = seen.leaks(images.samples, images.prints, images.families) if seen else [""] * len(images.samples)

    def scored(self, predictor: Predictor) -> Scored:
        return Scored.of(self.cases(probabilities_of(predictor.members, self.images.feed)), predictor.card)

    def cases(self, probabilities: np.ndarray) -> list[Case]:
        rows = zip(self.images.samples, probabilities, self.images.units.tolist(), self.leaks, strict=True)
        return [Case(*row) for row in rows if row[0].label]


def probabilities_of(members: Sequence[Member], feed: Feed) -> np.ndarray:
    """What a predictor with these members gives, from the cached embeddings where there are any."""
    logits = [member.logits_of(embed(member.encoder, feed, "Embedding the test images")) for member in members]
    return softmax(np.sum(logits, axis=0))


def write_scored(file: Path, parts: dict[str, Scored], hide_groups: bool) -> None:
    """With `hide_groups`, groups are numbered, because their names may come from a header."""
    classes = next(iter(parts.values())).card.classes
    numbers: dict[str, str] = {}

    def group(name: str | None) -> str | None:
        return numbers.setdefault(name, f"group {len(numbers) + 1}") if name and hide_groups else name

    rows = (
        [
            case.sample.name,
            part,
            case.sample.label,
            case.answer,
            group(case.sample.group),
            *case.probabilities.tolist(),
            case.left_out,
        ]
        for part, scored in parts.items()
        for case in scored.images
    )
    write_table(
        file,
        ["path", "part", "label", "predicted", "group", *(f"p_{name}" for name in classes), "left_out"],
        rows,
    )
