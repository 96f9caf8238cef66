"""What a model keeps of its training images, to tell when a new one is unlike them all."""

import numpy as np
import torch
from torch import Tensor

from simtrip.model.member import Standardise
from simtrip.model.predictor import squared_distances

KEPT = 2048
FLAGGED = 0.02
"""The share of ordinary images, from new groups, that is expected to be called unfamiliar."""


def remember(standardise: Standardise, embeddings: np.ndarray, units: np.ndarray) -> tuple[Tensor, float]:
    """A sample of the images' standard scores, and the farthest from it that is still familiar."""
    rows = np.random.default_rng(0).permutation(len(embeddings))[:KEPT]
    kept = standardise.scores(torch.from_numpy(embeddings[rows]).to(standardise.mean.device)).cpu()
    apart = units[rows, None] != units[rows] if len(set(units[rows])) > 1 else ~np.eye(len(rows), dtype=bool)
    nearest = np.where(apart, squared_distances(kept, kept).numpy(), np.inf).min(1)
    return kept, float(np.quantile(nearest, 1 - FLAGGED, method="higher"))
