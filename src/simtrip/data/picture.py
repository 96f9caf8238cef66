"""A decoded image, and the rules that every format shares."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from simtrip.errors import UserError

PIXEL_LIMIT = 80_000_000
"""The most pixels in one frame. An image of more than four bands gets proportionally fewer."""
TILE_IT = "cut it into tiles (with QuPath or libvips, say) or save a smaller copy"
MOST_UNNAMED_BANDS = 16
"""An axis with no name is taken for bands up to this length."""
NO_DATA_MARKS = (-9999, -32768)


class Unreadable(UserError):
    """The message is the reason. It does not name the file, which the caller knows by a better name."""


@dataclass(frozen=True, eq=False)
class Picture:
    pixels: np.ndarray
    """`[height, width, bands]`, upright. uint8 is ready to show; NaN marks no data."""
    size: tuple[int, int]
    """Width and height of the upright original."""
    format: str
    frames: int = 1
    windowed: bool = False
    """The file has its own display range, which is 0..1 in `pixels`."""
    colour: bool = True
    """Three bands are red, green and blue, rather than three separate measurements."""
    doubt: Literal["alpha", "pages"] | None = None
    """The last band may be transparency, or the bands may be frames. The collection decides."""

    @property
    def bands(self) -> int:
        return self.pixels.shape[2]

    def as_ordinary(self) -> Picture:
        """The grey or colour reading of a doubtful picture, if it has one."""
        if self.doubt == "pages":
            return replace(self, pixels=self.pixels[..., [middle(self.bands)]], frames=self.bands, doubt=None)
        if self.doubt == "alpha" and _is_transparency(self.pixels[..., -1]):
            return replace(self, pixels=over_white(self.pixels), doubt=None)
        return self


def middle(frames: int) -> int:
    """The frame that stands for a stack or a clip, whose ends are often empty."""
    return (frames - 1) // 2


def check_size(width: int, height: int, bands: int = 1) -> None:
    limit = PIXEL_LIMIT * 4 // max(bands, 4)
    if width * height > limit:
        raise Unreadable(f"its {width:,} × {height:,} pixels are past the limit of {limit:,}: {TILE_IT}")
    if not width * height * bands:
        raise Unreadable("it has no pixels")


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Undo an EXIF or TIFF orientation."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    return pixels[::-1] if orientation in (3, 4, 7, 8) else pixels


def over_white(pixels: np.ndarray, premultiplied: bool = False) -> np.ndarray:
    """Flatten the last band, which is opacity."""
    colour, alpha = pixels[..., :-1], pixels[..., -1:]
    opaque = _opaque(alpha)
    if alpha.min() == opaque:
        return colour
    # A deep image seldom fills its type, so its own brightest value stands for white.
    white = 255 if pixels.dtype == np.uint8 else float(np.nanmax(colour))
    share = alpha / np.float32(opaque)
    flat = (colour if premultiplied else colour * share) + white * (1 - share)
    return flat if pixels.dtype.kind == "f" else np.minimum(flat, white).round().astype(pixels.dtype)


def without_no_data(pixels: np.ndarray, declared: float | None = None) -> np.ndarray:
    """NaN in place of the declared no-data value, the customary ones and infinities."""
    if pixels.dtype == np.uint8:
        return pixels
    missing = np.abs(pixels) > np.float32(1e30) if pixels.dtype.kind == "f" else np.zeros(pixels.shape, bool)
    lowest = float(np.fmin.reduce(pixels, axis=None))
    for mark in (declared, lowest if lowest in NO_DATA_MARKS else None):
        if mark is not None:
            missing |= pixels == mark
    return np.where(missing, np.nan, pixels).astype(np.float32) if missing.any() else pixels


def _opaque(alpha: np.ndarray) -> float:
    if alpha.dtype.kind == "u":
        return np.iinfo(alpha.dtype).max
    return 1 if alpha.max() <= 1 else 255


def _is_transparency(band: np.ndarray) -> bool:
    """Transparency is mostly all or nothing, and a measurement is not."""
    solid = np.mean(band == _opaque(band))
    return bool(solid > 0.01 and solid + np.mean(band == 0) > 0.75)
