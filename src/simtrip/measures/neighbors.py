"""Nearest neighbours by Euclidean distance, without an N × N matrix."""

import math

import numpy as np
import torch

BLOCK = 1 << 23
"""The most distances held at once."""
EXACT_UP_TO = 10_000
CELLS_SEARCHED = 8


def nearest(queries: np.ndarray, points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The distances to, and rows of, each query's `k` nearest points: two `[queries, k]` arrays, exact."""
    asked, known = (torch.as_tensor(a, dtype=torch.float32) for a in (queries, points))
    lengths = torch.linalg.vector_norm(known, dim=1).square()
    distances, rows = [], []
    for block in asked.split(max(1, BLOCK // len(known))):
        partial, best = torch.addmm(lengths, block, known.T, alpha=-2).topk(min(k, len(known)), largest=False)
        distances.append((partial + block.square().sum(1, keepdim=True)).clamp(min=0).sqrt())
        rows.append(best)
    return torch.cat(distances).numpy(), torch.cat(rows).numpy()


def mutual_search(points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Like `nearest`, for each point among the others. Approximate beyond `EXACT_UP_TO` points."""
    k = min(k, len(points) - 1)
    exact = len(points) <= EXACT_UP_TO
    distances, rows = nearest(points, points, k + 1) if exact else _search_by_cell(points, k + 1)
    # Among exact copies a point need not come first in its own list.
    others = np.argsort(rows == np.arange(len(points))[:, None], axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, others, 1), np.take_along_axis(rows, others, 1)


def _search_by_cell(points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """An inverted file: each point is compared with the members of the cells nearest to it."""
    centres = _cell_centres(points, count=2 * math.isqrt(len(points)))
    cells = nearest(points, centres, CELLS_SEARCHED)[1]
    members, askers = _by_cell(cells[:, :1], len(centres)), _by_cell(cells, len(centres))
    distances = np.full((len(points), k), np.inf, np.float32)
    rows = np.tile(np.arange(len(points))[:, None], k)
    for inside, asking in zip(members, askers, strict=True):
        if len(inside):
            new_distances, new_rows = nearest(points[asking], points[inside], k)
            joined = np.hstack([distances[asking], new_distances])
            best = np.argsort(joined, axis=1)[:, :k]
            distances[asking] = np.take_along_axis(joined, best, 1)
            rows[asking] = np.take_along_axis(np.hstack([rows[asking], inside[new_rows]]), best, 1)
    return distances, rows


def _cell_centres(points: np.ndarray, count: int) -> np.ndarray:
    """Three rounds of k-means on a sample."""
    sample = points[np.random.default_rng(0).permutation(len(points))[: 30 * count]].astype(np.float32)
    centres = torch.tensor(sample[:count])
    for _ in range(3):
        cell = torch.from_numpy(nearest(sample, centres.numpy(), 1)[1]).expand(sample.shape)
        centres.scatter_reduce_(0, cell, torch.from_numpy(sample), "mean", include_self=False)
    return centres.numpy()


def _by_cell(cells: np.ndarray, count: int) -> list[np.ndarray]:
    """For each cell, the rows of `cells` that name it."""
    rows = np.argsort(cells, axis=None, kind="stable") // cells.shape[1]
    return np.split(rows, np.cumsum(np.bincount(cells.ravel(), minlength=count))[:-1])
