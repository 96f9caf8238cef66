"""Families of copies in a collection whose pixels are at hand, which lets shifted copies be found too."""

from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import islice

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from simtrip.data.pixels import Pixels
from simtrip.data.threads import in_threads
from simtrip.measures.neighbors import mutual_search
from simtrip.measures.overlap import Scene, same_scene
from simtrip.measures.rings import small_grey

SHORTLIST = 16
PATIENCE, EARNED = 200, 16
"""Pairs are tried, the likeliest first, while tries last. A find earns more, so a clean collection costs little."""
AT_ONCE, REMEMBERED = 32, 2048
COLOURS, LEVELS, SLOPES, WIDTH = 12, 32, 8, 128


def link_copies(pixels: Pixels, known: np.ndarray) -> np.ndarray:
    """The `known` pairs of rows that are copies, then the shifted ones. Enough to link each family."""
    pairs = known.tolist()
    families = DisjointSet(range(len(pixels)))
    for pair in pairs:
        families.merge(*pair)

    @lru_cache(REMEMBERED)
    def scene(row: int, mirror: bool) -> Scene:
        return Scene.of(np.fliplr(pixels[row]) if mirror else pixels[row])

    def same(pair: tuple[int, int]) -> bool:
        return any(same_scene(scene(pair[0], False), scene(pair[1], mirror)) for mirror in (False, True))

    candidates, tries = _candidates(pixels, families), PATIENCE
    while tries > 0 and (batch := list(islice(candidates, AT_ONCE))):
        for pair, found in zip(batch, in_threads(same, batch), strict=True):
            tries = min(PATIENCE, tries + EARNED * found - 1)
            if found and families.merge(*pair):
                pairs.append(pair)
    return np.array(pairs, int).reshape(-1, 2)


def _candidates(pixels: Pixels, families: DisjointSet) -> Iterator[tuple[int, int]]:
    """Each family is stood for by one member, so that overlapping tiles do not chain a whole slide into one."""
    if families.n_subsets < 2:
        return
    mixing = np.random.default_rng(0).standard_normal((COLOURS**3 + LEVELS * SLOPES, WIDTH), np.float32)
    palettes = np.fromiter(map(partial(_palette, mixing=mixing), pixels), np.dtype((np.float32, WIDTH)))
    distances, neighbours = mutual_search(palettes - palettes.mean(0), SHORTLIST)
    tried = set()
    for place in np.argsort(distances, axis=None, kind="stable").tolist():
        first, second = sorted((families[place // neighbours.shape[1]], families[int(neighbours.flat[place])]))
        if first != second and (first, second) not in tried:
            tried.add((first, second))
            yield first, second


def _palette(image: np.ndarray, mixing: np.ndarray) -> np.ndarray:
    """How much there is of each colour, and of each slope at each grey level: a shift changes neither much."""
    colours = cv2.resize(image[..., np.arange(3) % image.shape[2]], (64, 64), interpolation=cv2.INTER_NEAREST)
    grey = small_grey(colours)
    slopes = np.log1p(cv2.magnitude(cv2.Sobel(grey, -1, 1, 0), cv2.Sobel(grey, -1, 0, 1)))
    by_colour = cv2.calcHist([colours], [0, 1, 2], None, [COLOURS] * 3, [0, 256] * 3)
    by_slope = cv2.calcHist([grey, slopes], [0, 1], None, [LEVELS, SLOPES], [0, 256, 1, 5])
    by_colour[0, 0, 0] = by_slope[0] = 0  # Black fills the corners of a turned image.
    counts = np.append(by_colour, by_slope)
    return np.sqrt(counts / max(1, counts.sum())) @ mixing
