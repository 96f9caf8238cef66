"""Copies of an image: exact, resized, recompressed, flipped, turned or zoomed about the centre."""

import hashlib
from collections.abc import Iterable

import numpy as np

from simtrip.measures import rings
from simtrip.measures.neighbors import mutual_search, nearest

DIGEST = 16
WIDTH = DIGEST + rings.RINGS * rings.ANGLES
SHORTLIST = 8


def fingerprints(images: Iterable[np.ndarray]) -> np.ndarray:
    """One int8 row for each `[size, size, channels]` uint8 image: a digest of its pixels, then its texture."""
    rows = [np.concatenate([_digest(image), rings.texture(image).ravel()]) for image in images]
    return np.array(rows, np.int8).reshape(-1, WIDTH)


def copies_within(prints: np.ndarray) -> np.ndarray:
    """`[pairs, 2]` rows that are copies, the lower first. The pairs link each family, but are not all of its pairs."""
    distinct, original = _distinct(prints)
    pairs = np.column_stack([distinct[original], np.arange(len(prints))])
    if len(distinct) > 1:
        textures = _textures(prints[distinct])
        near = np.unique(np.sort(_pairs(mutual_search(rings.signatures(textures), SHORTLIST)[1])), axis=0)
        pairs = np.vstack([pairs, distinct[near[rings.match(textures, textures, near)]]])
    return np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0)


def copies_between(prints: np.ndarray, known: np.ndarray) -> np.ndarray:
    """`[pairs, 2]`: a row of `prints` and a row of `known` that it copies. Of identical known rows, the first."""
    if not len(prints) or not len(known):
        return np.empty((0, 2), np.int64)
    distinct = _distinct(known)[0]
    new, old = _textures(prints), _textures(known[distinct])
    near = _pairs(nearest(rings.signatures(new), rings.signatures(old), SHORTLIST)[1])
    row_of = {digest.tobytes(): row for row, digest in enumerate(known[distinct, :DIGEST])}
    twins = np.array([row_of.get(digest.tobytes(), -1) for digest in prints[:, :DIGEST]])
    pairs = np.vstack([_pairs(twins[:, None])[twins >= 0], near[rings.match(new, old, near)]])
    return np.unique(np.column_stack([pairs[:, 0], distinct[pairs[:, 1]]]), axis=0)


def _digest(image: np.ndarray) -> np.ndarray:
    return np.frombuffer(hashlib.sha256(image.tobytes()).digest()[:DIGEST], np.int8)


def _distinct(prints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first row of each different image, and for every row which of those it equals."""
    _, first, which = np.unique(prints[:, :DIGEST], axis=0, return_index=True, return_inverse=True)
    return np.sort(first), np.argsort(np.argsort(first))[which.ravel()]


def _textures(prints: np.ndarray) -> np.ndarray:
    return prints[:, DIGEST:].reshape(-1, rings.RINGS, rings.ANGLES)


def _pairs(neighbours: np.ndarray) -> np.ndarray:
    return np.column_stack([np.arange(len(neighbours)).repeat(neighbours.shape[1]), neighbours.ravel()])
