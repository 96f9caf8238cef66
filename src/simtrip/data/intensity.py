"""Which values of a 12-bit, 16-bit or floating-point image show as black and as white."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict

HEADROOM = 1.1
"""Leaves room for an image brighter than any in the sample to look brighter."""
DIM_SHOWN_AT = 0.25
LEAST_GAMMA = 1 / 3
FARTHEST = 1e6
"""Keeps a wild pixel finite."""


class Levels(BaseModel):
    """The display range of one band, or of all bands together, over a collection."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    low: float
    high: float
    gamma: float = 1.0
    """Below 1 where a few bright images would leave many others nearly black."""
    faintest: float = 0.0
    """The least contrast that a training image had, in the images' own units."""


def extent(pixels: np.ndarray) -> np.ndarray:
    """Each band's darkest and brightest value, hot and dead pixels aside: `[bands, 2]`, NaN for no data."""
    found = np.full((pixels.shape[2], 2), np.nan)
    for index in range(pixels.shape[2]):
        band = pixels[..., index].astype(np.float32)
        valid = np.isfinite(band)
        if len(values := band[valid]):
            some = np.sort(values[:: len(values) // 65_536 | 1])
            tail = (len(some) + 500) // 1000
            # Percentiles alone would clip small bright spots, which outlast a median filter.
            smooth = cv2.medianBlur(np.where(valid, band, some[len(some) // 2]), 3)
            low, high = min(some[tail], smooth.min()), max(some[-1 - tail], smooth.max())
            found[index] = (low, high) if low < high else (values.min(), values.max())
    return found


def joined(extents: np.ndarray) -> np.ndarray:
    """Several bands' extents as one, `[1, 2]`, which keeps the balance of colours."""
    return np.array([[np.fmin.reduce(extents[:, 0]), np.fmax.reduce(extents[:, 1])]])


def choose_levels(extents: np.ndarray) -> Levels:
    """Levels that hold all of `extents`, `[images, 2]`, but for images on another scale altogether."""
    extents = extents[np.isfinite(extents).all(1)]
    if not len(extents):
        return Levels(low=0, high=1)
    sizes = np.abs(extents).max(1)
    if usual := np.quantile(sizes, 0.9, method="lower"):
        extents = extents[sizes <= 256 * usual]
    lows, highs = extents.T
    low = lows.min()
    span = (highs.max() - low) * HEADROOM or max(abs(low), 1)
    contrasts = (highs - lows)[highs > lows]
    dim = np.quantile(highs[highs > low] - low, 0.1, method="lower") / span if highs.max() > low else 1
    gamma = max(LEAST_GAMMA, math.log(DIM_SHOWN_AT, dim)) if dim < DIM_SHOWN_AT else 1
    return Levels(low=low, high=low + span, gamma=gamma, faintest=min(contrasts, default=0))


@np.errstate(over="ignore")
def scale(pixels: np.ndarray, levels: Sequence[Levels], colour: bool) -> np.ndarray:
    """float32 in which 0 is black and 1 is white, unclipped."""
    if not levels and is_eight_bit(pixels):
        return pixels.astype(np.float32) / _nominal_white(pixels)
    own = extent(pixels)
    own = joined(own) if len(levels) == 1 or (colour and not levels) else own
    low, high = _fitted(own, levels) if levels else _unaided(own, pixels)
    scaled = (pixels - low.astype(np.float32)) / np.where(high > low, high - low, 1).astype(np.float32)
    gammas = np.array([each.gamma for each in levels], np.float32)
    if (gammas != 1).any():
        scaled = np.sign(scaled) * np.abs(scaled) ** gammas
    return scaled.clip(-FARTHEST, FARTHEST).astype(np.float32, copy=False)


def is_eight_bit(pixels: np.ndarray) -> bool:
    """Whether this is an 8-bit image that was divided by 255, or widened to fill 16 bits."""
    white = _nominal_white(pixels)
    if white == 255 or not pixels.min() >= 0:
        return False
    steps = pixels.astype(np.float32) * (255 / white)
    return bool(np.abs(steps - steps.round()).max() < 1e-3 and (steps.max() > 0.5 or not pixels.any()))


def _nominal_white(pixels: np.ndarray) -> int:
    if pixels.dtype.name == "uint16":
        return 65535
    return 1 if pixels.dtype.kind == "f" and pixels.max() <= 1 else 255


def _unaided(own: np.ndarray, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With no collection to go by: the customary range of the type if the image uses it, or else its own."""
    white = _nominal_white(pixels)
    low, high = own.T
    least = white * (0.9 if white == 65535 else 0.125)
    customary = (low >= 0) & (high <= white) & ((high - low >= least) | (high == low))
    return np.where(customary, 0, low), np.where(customary, white, high)


def _fitted(own: np.ndarray, levels: Sequence[Levels]) -> tuple[np.ndarray, np.ndarray]:
    """The collection's range, changed only for an image that it would clip or show as blank."""
    low = np.fmin([each.low for each in levels], own[:, 0])
    high = np.fmax([each.high for each in levels], own[:, 1])
    contrast = np.nan_to_num(own[:, 1] - own[:, 0])
    faintest = np.array([each.faintest / (each.high - each.low) for each in levels])
    if (contrast / (high - low) > faintest / 4).any():
        return low, high
    # Fill half of the range, at the dark or the bright end as before.
    below = contrast * (own[:, 0] - low) / (high - low - contrast)
    start = own[:, 0] - below
    return np.where(contrast > 0, start, low), np.where(contrast > 0, start + 2 * contrast, high)
