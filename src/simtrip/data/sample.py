"""One image and what is known about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

Source = Path | bytes | Image.Image | np.ndarray
"""A file, a file's bytes, or pixels in memory."""
SURVEYED = 256


@dataclass(frozen=True, eq=False)
class Sample:
    source: Source
    name: str
    """The path as tables show it."""
    label: str | None = None
    group: str | None = None
    """The patient, slide or recording. It can be an identifier, so it is never written into a run."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The other cells of its row in the label table, under lower-case headers."""


def surveyed_rows(count: int) -> list[int]:
    """The images by which a collection is judged: always the same ones, in a random order."""
    return list(np.random.default_rng(0).permutation(count)[:SURVEYED].tolist())
