"""`seen.safetensors`: enough about a model's training images that none is ever scored as a test image."""

import hashlib
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from simtrip.data.sample import Sample
from simtrip.data.spelling import fold
from simtrip.measures.copies import copies_between
from simtrip.tensors import read_tensors, write_tensors

SEEN = "seen.safetensors"
COPY, SAME_GROUP = "a copy of a training image", "in a group with a training image"


@dataclass(frozen=True)
class Seen:
    prints: np.ndarray
    """The fingerprints of this run's training images, then of their copies and of those that it inherited."""
    groups: np.ndarray
    salt: str
    embeddings: np.ndarray
    """The pretrained encoder's features of this run's training images."""
    labelled: list[tuple[int, str, str]]
    """The row, file and class of each labelled one."""

    @classmethod
    def of(cls, samples: Sequence[Sample], prints: np.ndarray, embeddings: np.ndarray, before: Seen | None) -> Seen:
        salt = before.salt if before else secrets.token_hex(16)
        groups = _hashed({sample.group for sample in samples if sample.group}, salt)
        if before:
            own = {row.tobytes() for row in prints}
            prints = np.vstack([prints, before.prints[[row.tobytes() not in own for row in before.prints]]])
            groups = np.append(groups, before.groups)
        labelled = [
            (row, str(sample.source.absolute()), sample.label)
            for row, sample in enumerate(samples)
            if sample.label and isinstance(sample.source, Path)
        ]
        return cls(prints, np.unique(groups), salt, embeddings, labelled)

    def leaks(self, samples: Sequence[Sample], prints: np.ndarray, families: np.ndarray) -> list[str]:
        """For each image, why it is no test image; empty if it is one. A copy of a copy is none."""
        copied = np.isin(families, families[copies_between(prints, self.prints)[:, 0]])
        shared = self.knows(sample.group or "" for sample in samples)
        return [COPY if copied[row] else SAME_GROUP if shared[row] else "" for row in range(len(samples))]

    def knows(self, groups: Iterable[str]) -> np.ndarray:
        return np.isin(_hashed(groups, self.salt), self.groups)

    def save(self, folder: Path) -> None:
        arrays = {
            "prints": self.prints,
            "groups": self.groups,
            "embeddings": self.embeddings.astype(np.float16),
        }
        tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
        write_tensors(folder / SEEN, tensors, {"salt": self.salt, "labelled": self.labelled})


def load_seen(run: Path) -> Seen | None:
    """None for a model that was copied without this file."""
    file = (run if run.is_dir() else run.parent) / SEEN
    if not file.exists():
        return None
    tensors, about = read_tensors(file)
    prints, groups, embeddings = (tensors[name].numpy() for name in ("prints", "groups", "embeddings"))
    labelled = [(row, path, label) for row, path, label in about["labelled"]]
    return Seen(prints, groups, about["salt"], embeddings.astype(np.float32), labelled)


def _hashed(groups: Iterable[str], salt: str) -> np.ndarray:
    digests = (hashlib.blake2b(fold(name).encode(), key=salt.encode(), digest_size=8).digest() for name in groups)
    return np.frombuffer(b"".join(digests), "<i8")
