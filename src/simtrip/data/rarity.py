"""Where in each image the collection's rare colours lie. A small finding, such as a stained cell, is often there."""

from collections.abc import Iterable

import numpy as np

from simtrip.data.preprocessing import resized

CELLS, LEVELS = 16, 8
RAREST = 1e-4
SPOT, STANDS_OUT = 4, 1.8
"""A spot's side in cells, and the surprise that it needs. Tissue has under 1, skin lesions 1.5, blood cells over 2."""
CODES = 2**16 - 15
"""Colours of many bands are hashed into this many, a prime."""


def rarity_maps(images: Iterable[np.ndarray]) -> np.ndarray:
    """`[images, CELLS, CELLS]`: the surprise at each cell's mean colour, less the mean over its image."""
    codes = np.fromiter(map(_colour_codes, images), np.dtype((np.uint16, (CELLS, CELLS))))
    surprise = -np.log(np.bincount(codes.ravel()) / codes.size + RAREST).astype(np.float32)[codes]
    return surprise - surprise.mean((1, 2), keepdims=True)


def have_spots(images: Iterable[np.ndarray]) -> bool:
    """Whether most images have a small part whose colours are far rarer than those of the rest."""
    windows = np.lib.stride_tricks.sliding_window_view(rarity_maps(images), (SPOT, SPOT), axis=(1, 2))
    return bool(np.median(windows.mean((3, 4)).max((1, 2))) > STANDS_OUT)


def rarity_within(maps: np.ndarray, centres: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """`[tries, views]` sums over crops. Their `[tries, views, 2]` centres and `[views, 2]` half-sides run to 1."""
    cells = np.linspace(1 / CELLS - 1, 1 - 1 / CELLS, CELLS)
    # A turned crop loses its corners, so only the middle counts.
    inside = (np.abs(cells - centres[..., None]) < 0.85 * sides[..., None]).astype(np.float32)
    return (inside[:, :, 1, None] @ maps @ inside[:, :, 0, :, None])[..., 0, 0]


def _colour_codes(image: np.ndarray) -> np.ndarray:
    levels = resized(image, CELLS) // (256 // LEVELS)
    return levels @ [pow(LEVELS, band, CODES) for band in range(levels.shape[2])] % CODES
