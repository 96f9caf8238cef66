"""A collection in two dimensions."""

import numpy as np

from simtrip.errors import UserError, some
from simtrip.measures.neighbors import nearest

METHODS = ("tsne", "pca", "random")
LANDMARKS = 5000
"""t-SNE lays out this many images at most. The others are placed among their neighbours."""
COMPONENTS = 50
NEIGHBOURS = 8


def check_method(method: str) -> None:
    if method not in METHODS:
        raise UserError(f"There is no map method {method}. Choose one of {some(METHODS)}.")


def project(features: np.ndarray, method: str = "tsne", seed: int = 0) -> np.ndarray:
    """`[images, 2]`, by t-SNE from a PCA start, by PCA, or by a Gaussian random projection."""
    check_method(method)
    rng = np.random.default_rng(seed)
    if method == "random":
        return features @ rng.normal(0, 0.5**0.5, (features.shape[1], 2)).astype(np.float32)
    landmarks = np.sort(rng.permutation(len(features))[:LANDMARKS])
    if not np.ptp(features[landmarks], axis=0).any():
        return np.zeros((len(features), 2), np.float32)
    reduced = _principal_components(features, landmarks, seed)
    if method == "pca" or len(features) <= NEIGHBOURS:
        return reduced[:, :2]
    return _tsne(reduced, landmarks, seed)


def spread_out(points: np.ndarray, cells: int) -> tuple[np.ndarray, np.ndarray]:
    """Lays a square grid over a map, and picks the point nearest the middle of each cell that has any.

    Returns their rows, and their cells as `[picked, 2]` columns and lines. Thumbnails in those never overlap.
    """
    scaled = (points - points.min(0)) / np.maximum(np.ptp(points, axis=0), 1e-12) * (cells - 1)
    cell = scaled.round().astype(int)
    central_first = np.argsort(np.square(scaled - cell).sum(1), kind="stable")
    rows = central_first[np.unique(cell[central_first], axis=0, return_index=True)[1]]
    return rows, cell[rows]


def _principal_components(features: np.ndarray, landmarks: np.ndarray, seed: int) -> np.ndarray:
    from sklearn.decomposition import PCA

    count = min(COMPONENTS, len(landmarks), features.shape[1])
    reduced = PCA(count, random_state=seed).fit(features[landmarks]).transform(features).astype(np.float32)
    return np.pad(reduced, ((0, 0), (0, max(0, 2 - count))))


def _tsne(reduced: np.ndarray, landmarks: np.ndarray, seed: int) -> np.ndarray:
    from sklearn.manifold import TSNE

    perplexity = min(30, (len(landmarks) - 1) / 3)
    tsne = TSNE(perplexity=perplexity, init="pca", max_iter=500, angle=0.7, random_state=seed)
    laid_out = tsne.fit_transform(reduced[landmarks])
    if len(landmarks) == len(reduced):
        return np.asarray(laid_out)
    distances, rows = nearest(reduced, reduced[landmarks], NEIGHBOURS)
    around = laid_out[rows]
    # Neighbours that lie far from the nearest one count for little, or an image would land between two clusters.
    weights = 1 / (distances + 1e-6) / (1 + np.square(around - around[:, :1]).sum(2))
    points = (weights[..., None] * around).sum(1) / weights.sum(1, keepdims=True)
    points[landmarks] = laid_out
    return np.asarray(points)
