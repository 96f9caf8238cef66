"""Burned-in text and bars that differ by class, and the crop that removes them.

Tissue or land cover may tell the class everywhere, but its edges fall at random, so they cancel in a class's
mean image. An overlay's edges fall on the same pixels every time, and stay.
"""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np
from scipy import ndimage, stats

from simtrip.data.preprocessing import Crop, as_rgb

SIZE = 64
DEEPEST = 20
"""The most pixels that a crop takes from one side."""
REACH = 3
"""Telling pixels are widened by this much to join the letters of a word, or the parts of a subject."""
CLEAR_EFFECT = 1.0
FALSE_ALARM = 1e-3
NOISE = 4.0
"""A variance added so that a faint difference on a flat ground is not a large effect."""


@dataclass(frozen=True)
class Overlay:
    features: np.ndarray
    """`[images, values]`: the pixels of the mark."""
    crop: Crop


def shrink(image: np.ndarray) -> np.ndarray:
    """Three channels of `SIZE` by `SIZE`."""
    return cv2.resize(as_rgb(image), (SIZE, SIZE), interpolation=cv2.INTER_AREA)


def find_overlay(images: np.ndarray, y: np.ndarray) -> Overlay | None:
    """The marks near the edge of shrunk images that differ between the classes in `y`."""
    evidence = _evidence(images, y)
    # A mark's fainter pixels are taken with it, or the crop would leave some that still tell.
    faint = evidence > 0.7
    regions = ndimage.label(ndimage.maximum_filter(faint, 2 * REACH + 1))[0] * faint
    subject = np.union1d(regions[DEEPEST:-DEEPEST, DEEPEST:-DEEPEST], [0])
    mark = np.isin(regions, np.setdiff1d(regions[evidence > 1], subject))
    if not mark.any() or (crop := _crop_without(ndimage.maximum_filter(mark, 3))) is None:
        return None
    return Overlay(images[:, mark].reshape(len(images), -1), crop)


def _evidence(images: np.ndarray, y: np.ndarray) -> np.ndarray:
    """`[SIZE, SIZE]`: above 1 where a class's mean edge differs from the rest's, clearly and beyond luck."""
    counts = np.bincount(y)
    sums = np.array([_edge_sums(images[y == c]) for c in range(len(counts))])
    evidence = np.zeros((SIZE, SIZE))
    for own, count in zip(sums, counts, strict=True):
        rest = len(y) - count
        (mean, square), (rest_mean, rest_square) = own / count, (sums.sum(0) - own) / rest
        spread, rest_spread = square - mean**2 + NOISE, rest_square - rest_mean**2 + NOISE
        critical = stats.t.isf(FALSE_ALARM / sums[:, 0].size, 2 * min(count, rest) - 2)
        beyond_luck = critical * np.sqrt(spread / count + rest_spread / rest)
        clear = CLEAR_EFFECT * np.sqrt((spread + rest_spread) / 2)
        evidence = np.maximum(evidence, (np.abs(mean - rest_mean) / np.maximum(beyond_luck, clear)).max((0, 3)))
    return evidence


def _edge_sums(images: np.ndarray) -> np.ndarray:
    """`[sum or sum of squares, down or across, SIZE, SIZE, 3]` of the steps between adjacent pixels."""
    sums = np.zeros((2, 2, *images.shape[1:]), np.float32)
    for image in images:
        pixels = image.astype(np.float32)
        for total, step in (
            (sums[:, 0, 1:], np.diff(pixels, axis=0)),
            (sums[:, 1, :, 1:], np.diff(pixels, axis=1)),
        ):
            total[0] += step
            total[1] += step**2
    return sums


def _crop_without(mark: np.ndarray) -> Crop | None:
    """The largest rectangle that holds none of the mark."""
    options = []
    for top, bottom in product(range(DEEPEST + 2), range(SIZE - DEEPEST - 1, SIZE + 1)):
        columns = np.flatnonzero(mark[top:bottom].any(0))
        left = int(columns[columns < SIZE // 2].max(initial=-1)) + 1
        right = int(columns[columns >= SIZE // 2].min(initial=SIZE))
        if max(left, SIZE - right) <= DEEPEST + 1:
            crop = left / SIZE, top / SIZE, right / SIZE, bottom / SIZE
            options.append(((right - left) * (bottom - top), crop))
    return max(options)[1] if options else None
