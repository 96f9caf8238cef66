"""Samples with their pixels, and the account of what was found."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from simtrip.data.cache import Loaded, load_pixels
from simtrip.data.collection import Collection
from simtrip.data.preprocessing import Preprocessing
from simtrip.data.rarity import have_spots
from simtrip.data.sample import Sample, surveyed_rows
from simtrip.data.splits import join_groups
from simtrip.errors import UserError
from simtrip.measures.copies import copies_within, fingerprints
from simtrip.measures.families import link_copies
from simtrip.progress import log
from simtrip.recipes.settings import Recipe
from simtrip.training.feed import Feed
from simtrip.training.hardware import Hardware

MOST_NAMED = 20
SURVEY_SIZE = 128
"""The size at which to look for copies where no one recipe sets it."""


@dataclass(frozen=True, eq=False)
class Images:
    samples: list[Sample]
    """The readable ones, in the order of the pixels."""
    loaded: Loaded
    feed: Feed
    skipped: dict[str, str]
    """Each unreadable file's name, and why."""

    @cached_property
    def prints(self) -> np.ndarray:
        return fingerprints(self.loaded.pixels)

    @cached_property
    def copies(self) -> np.ndarray:
        """`[pairs, 2]` rows that link each family of copies."""
        return link_copies(self.loaded.pixels, copies_within(self.prints))

    @cached_property
    def families(self) -> np.ndarray:
        """A number for each image, which its copies share."""
        return join_groups([None] * len(self.samples), self.copies)

    @cached_property
    def units(self) -> np.ndarray:
        """A number for each image, which its copies and its group share."""
        return join_groups([sample.group for sample in self.samples], self.copies)

    def shifted_from(self, other: Images) -> np.ndarray:
        """The rows whose family has a shifted copy among the `other` images."""
        pixels, count = self.loaded.pixels.followed_by(other.loaded.pixels), len(self.samples)
        pairs = link_copies(pixels, np.vstack([self.copies, other.copies + count]))
        families = join_groups([None] * len(pixels), pairs)
        return np.flatnonzero(np.isin(families[:count], families[count:]))


def read_images(samples: Sequence[Sample], preprocessing: Preprocessing, size: int, hardware: Hardware) -> Images:
    loaded = load_pixels([sample.source for sample in samples], preprocessing, size)
    skipped = {samples[row].name: reason for row, reason in loaded.failures.items()}
    for name, reason in list(skipped.items())[:MOST_NAMED]:
        log.warning("Skipped %s: %s.", name, reason.rstrip("."))
    if len(skipped) > MOST_NAMED:
        log.warning("Skipped %d more unreadable files.", len(skipped) - MOST_NAMED)
    if not len(loaded.readable):
        name, reason = next(iter(skipped.items()))
        raise UserError(f"No image could be read. {name}: {reason.rstrip('.')}.")
    return Images([samples[row] for row in loaded.readable], loaded, Feed(loaded.pixels, hardware), skipped)


def shows_spots(samples: Sequence[Sample], preprocessing: Preprocessing, recipe: Recipe) -> bool:
    """Whether the recipe's plan for `spots` applies. Images no larger than a view hold no more for a closer look."""
    if "spots" not in recipe.plans:
        return False
    loaded = load_pixels([sample.source for sample in looked_at(samples)], preprocessing, recipe.images.size)
    large = len(loaded.readable) and np.median(loaded.original_sizes.min(1)) > recipe.views.size
    return bool(large and have_spots(loaded.pixels))


def looked_at(samples: Sequence[Sample]) -> list[Sample]:
    return [samples[row] for row in sorted(surveyed_rows(len(samples)))]


def account(collection: Collection, train: Images, test: Images | None = None) -> dict[str, Any]:
    """What was found, as `metrics.json` keeps it."""
    counts = Counter(sample.label for sample in train.samples if sample.label)
    return {
        "images": len(train.samples),
        "labelled": dict(sorted(counts.items())),
        "unlabelled": len(train.samples) - counts.total(),
        "test": len(test.samples) if test else 0,
        "unit": collection.unit,
        "groups": len({sample.group for sample in train.samples} - {None}),
        "labels_by_group": collection.by_group,
        "skipped": train.skipped | (test.skipped if test else {}),
        "notes": collection.notes + train.loaded.notes,
    }
