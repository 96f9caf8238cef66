"""What a model keeps of its training images, to tell when a new one is unlike them all."""

import numpy as np
import torch
from torch import Tensor

KEPT = 2048
FLAGGED = 0.02
"""The share of ordinary images, from new groups, that is expected to be called unfamiliar."""


def remember(features: np.ndarray, units: np.ndarray) -> tuple[Tensor, float]:
    """A sample of unit-length features, and the least similarity to it that is still familiar."""
    rows = np.random.default_rng(0).permutation(len(features))[:KEPT]
    kept = torch.from_numpy(features[rows])
    apart = units[rows, None] != units[rows] if len(set(units[rows])) > 1 else ~np.eye(len(rows), dtype=bool)
    nearest = np.where(apart, (kept @ kept.T).numpy(), -1).max(1)
    return kept, float(np.quantile(nearest, FLAGGED, method="lower"))
