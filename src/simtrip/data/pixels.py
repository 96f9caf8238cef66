"""A collection's decoded images, wherever they are kept."""

import hashlib
import math
import mmap
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import IO

import numpy as np

REGION = 1 << 21
"""Reading one byte of a mapped file can make this many resident."""
MOST_RESIDENT = 256 << 20
DIGEST_BYTES = 16


def short_hash(data: bytes | memoryview) -> bytes:
    return hashlib.sha256(data).digest()[:DIGEST_BYTES]


class MappedImages:
    """Images of one shape, end to end in a file, which stays open so that they outlast its removal."""

    def __init__(self, file: IO[bytes], shape: tuple[int, int, int]) -> None:
        self.file, self.shape, self.step = file, shape, math.prod(shape)
        self.most_resident = MOST_RESIDENT
        self._map: mmap.mmap | None = None
        self._touched: set[int] = set()
        weakref.finalize(self, file.close)

    def __getitem__(self, row: int) -> np.ndarray:
        start, mapped = row * self.step, self._map
        if mapped is None or len(self._touched) * REGION > self.most_resident:
            # Dropping a mapping is the portable way to hand its pages back.
            mapped = self._map = mmap.mmap(self.file.fileno(), 0, access=mmap.ACCESS_READ)
            self._touched = set()
        self._touched.update(range(start // REGION, (start + self.step - 1) // REGION + 1))
        return np.ndarray(self.shape, np.uint8, mapped, start)


@dataclass(frozen=True, eq=False)
class Pixels:
    """A sequence of uint8 `[size, size, channels]` images."""

    size: int
    channels: int
    _blocks: Sequence[MappedImages | np.ndarray]
    _places: np.ndarray
    """`[images, 2]`: a block, and a row in it."""
    _digests: np.ndarray | None = None

    @classmethod
    def from_array(cls, array: np.ndarray) -> Pixels:
        if array.dtype != np.uint8 or array.ndim != 4 or array.shape[1] != array.shape[2]:
            raise ValueError(f"Expected uint8 [images, size, size, channels], not {array.dtype} {array.shape}")
        rows = np.arange(len(array))
        return cls(array.shape[1], array.shape[3], [array], np.column_stack([np.zeros_like(rows), rows]))

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: int | np.integer) -> np.ndarray:
        """A copy, which the caller may change or keep."""
        block, row = self._places[index].tolist()
        return self._blocks[block][row].copy()

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[index] for index in range(len(self)))

    def subset(self, rows: Sequence[int] | np.ndarray) -> Pixels:
        """The images at `rows`, which are indices or a mask. No pixels are copied."""
        chosen = np.asarray(rows) if len(rows) else np.empty(0, int)
        digests = None if self._digests is None else self._digests[chosen]
        return replace(self, _places=self._places[chosen], _digests=digests)

    def followed_by(self, other: Pixels) -> Pixels:
        """No pixels are copied."""
        places = np.vstack([self._places, other._places + np.array([len(self._blocks), 0])])
        return Pixels(self.size, self.channels, [*self._blocks, *other._blocks], places)

    def digest(self) -> str:
        """Equal for equal images in the same order."""
        known = self._digests
        each = b"".join(short_hash(image.data) for image in self) if known is None else known.tobytes()
        return short_hash(f"{self.size} {self.channels} ".encode() + each).hex()
