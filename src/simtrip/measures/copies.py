"""Copies of an image: exact, resized, recompressed, flipped, or turned, zoomed or stretched about the centre.

A fingerprint holds a digest of the pixels, which finds exact copies, and the texture on rings, which finds
the rest: signatures shortlist a few candidates for each image, and correlation decides.
"""

import hashlib
from collections.abc import Iterable
from itertools import product

import numpy as np

from simtrip.measures import rings
from simtrip.measures.neighbors import mutual_search, nearest

DIGEST = 16
EVENNESS, SHARPNESS, TEXTURE = DIGEST, DIGEST + 1, DIGEST + 2
WIDTH = TEXTURE + rings.RINGS * rings.ANGLES
SHORTLIST = 8
"""How many of an image's nearest signatures are examined as copies."""
NEIGHBOURS, RIVALS = 32, 3
"""The last few neighbours lie past most families of copies, and show how well mere look-alikes correlate."""
LEAST_CORRELATION = 0.5
STRETCH = 1.25
STRETCH_GAINS = 0.2
"""A pair that falls short by less than this is tried again with each image made wider, then taller."""


def fingerprints(images: Iterable[np.ndarray]) -> np.ndarray:
    """One int8 row for each `[size, size, channels]` uint8 image, from its pixels alone."""
    return np.fromiter(map(_fingerprint, images), np.dtype((np.int8, WIDTH)))


def copies_within(prints: np.ndarray) -> np.ndarray:
    """`[pairs, 2]` rows that are copies, the lower first. Enough to link a family, not all its pairs."""
    distinct, original = _distinct(prints)
    pairs = np.column_stack([distinct[original], np.arange(len(prints))])
    if len(distinct) > 1:
        kept = prints[distinct]
        signatures = rings.signatures(_textures(kept))
        neighbours = mutual_search(_spread(signatures, signatures), NEIGHBOURS)[1]
        near = np.unique(np.sort(_pairs(neighbours[:, :SHORTLIST])), axis=0)
        pairs = np.vstack([pairs, distinct[_confirmed(near, kept, kept, neighbours)]])
    return np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0)


def copies_between(prints: np.ndarray, known: np.ndarray) -> np.ndarray:
    """`[pairs, 2]`: a row of `prints` and one of `known` that it copies, the first if several are equal."""
    if not len(prints) or not len(known):
        return np.empty((0, 2), np.int64)
    distinct = _distinct(known)[0]
    kept = known[distinct]
    asked, stored = rings.signatures(_textures(prints)), rings.signatures(_textures(kept))
    neighbours = nearest(_spread(asked, stored), _spread(stored, stored), NEIGHBOURS)[1]
    near = _confirmed(_pairs(neighbours[:, :SHORTLIST]), prints, kept, neighbours)
    row_of = {digest.tobytes(): row for row, digest in enumerate(kept[:, :DIGEST])}
    twins = np.array([row_of.get(digest.tobytes(), -1) for digest in prints[:, :DIGEST]])
    pairs = np.vstack([_pairs(twins[:, None])[twins >= 0], near])
    return np.unique(np.column_stack([pairs[:, 0], distinct[pairs[:, 1]]]), axis=0)


def _fingerprint(image: np.ndarray) -> np.ndarray:
    digest = np.frombuffer(hashlib.sha256(image.tobytes()).digest()[:DIGEST], np.int8)
    grey = rings.small_grey(image)
    texture = rings.texture(grey)
    return np.concatenate([digest, [rings.evenness(grey), rings.sharpness(texture)], texture.ravel()])


def _confirmed(pairs: np.ndarray, first: np.ndarray, second: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """The pairs that correlate beyond chance. `neighbours` has rows of `second` for each row of `first`."""
    scores = rings.correlations(_textures(first), _textures(second), pairs).max(1)
    hopeful = scores > LEAST_CORRELATION - STRETCH_GAINS
    pairs, scores = pairs[hopeful], scores[hopeful]
    (a, in_a), (b, in_b) = (np.unique(rows, return_inverse=True) for rows in pairs.T)
    needed = np.maximum(
        _needed_alone(first[a]), _needed_among(first[a], second, neighbours[a, SHORTLIST:][:, -RIVALS:])
    )
    needed = np.maximum(needed[in_a], _needed_alone(second[b])[in_b])
    again = np.flatnonzero((scores <= needed) & (scores > needed - STRETCH_GAINS) & (needed < 1 - STRETCH_GAINS))
    for start in range(0, len(again), rings.BLOCK):
        block = again[start : start + rings.BLOCK]
        scores[block] = _when_stretched(_textures(first[pairs[block, 0]]), _textures(second[pairs[block, 1]]))
    return pairs[scores > needed]


def _when_stretched(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The best correlation row by row. A crop to another shape, once squashed to a square, is a stretch."""
    rows = _pairs(np.arange(len(a))[:, None])
    trials = product([(a, b), (b, a)], [STRETCH, 1 / STRETCH])
    return np.hstack([rings.correlations(rings.stretched(x, ratio), y, rows) for (x, y), ratio in trials]).max(1)


def _needed_alone(prints: np.ndarray) -> np.ndarray:
    """The correlation that proves a copy of each image. The plainer the image, the more it takes."""
    textures = _textures(prints)
    mirrored = rings.correlations(textures, textures, _pairs(np.arange(len(prints))[:, None]))[:, 1]
    return np.maximum.reduce(
        [
            # Stripes, discs and chests match their own mirror image, and others of their kind just as well.
            np.interp(mirrored, [0.27, 0.45, 0.6, 0.9, 1], [LEAST_CORRELATION, 0.8, 0.93, 0.98, 0.9999]),
            # A few edges, or a blur, leave two different images few ways to differ.
            np.interp(prints[:, EVENNESS], [2, 15, 42], [0.98, 0.9, LEAST_CORRELATION]),
            np.interp(prints[:, SHARPNESS], [7, 12, 22], [0.985, 0.92, LEAST_CORRELATION]),
        ]
    )


def _needed_among(prints: np.ndarray, others: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """The same, for images that match many others that are not their copies, as under a shared overlay."""
    if not rivals.size:
        return np.zeros(len(prints))
    scores = rings.correlations(_textures(prints), _textures(others), _pairs(rivals)).max(1)
    usual = np.median(scores.reshape(rivals.shape), axis=1)
    return np.interp(usual, [0.28, 0.42, 0.85], [LEAST_CORRELATION, 0.88, 0.98])


def _spread(signatures: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Unit rows without what the `reference` signatures have in common."""
    spread = (signatures - reference.mean(0)) / np.sqrt(reference.std(0) + 1e-4)
    return spread / np.linalg.norm(spread, axis=1, keepdims=True).clip(min=1e-9)


def _distinct(prints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first row of each different image, and for every row which of those it equals."""
    _, first, which = np.unique(prints[:, :DIGEST], axis=0, return_index=True, return_inverse=True)
    return np.sort(first), np.argsort(np.argsort(first))[which.ravel()]


def _textures(prints: np.ndarray) -> np.ndarray:
    return prints[:, TEXTURE:].reshape(-1, rings.RINGS, rings.ANGLES)


def _pairs(neighbours: np.ndarray) -> np.ndarray:
    return np.column_stack([np.arange(len(neighbours)).repeat(neighbours.shape[1]), neighbours.ravel()])
