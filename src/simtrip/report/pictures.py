"""Small pictures for pages and figures."""

import base64
import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePath

import cv2
import numpy as np
from PIL import Image

from simtrip.analysis.maps import spread_out
from simtrip.data.preprocessing import as_rgb

STRONGEST = 0.55
"""The share of the heat's colour in the hottest pixel."""


@dataclass(frozen=True, eq=False)
class Tile:
    """A picture on a sheet or a page."""

    rgb: np.ndarray
    caption: str
    name: str = ""
    heat: np.ndarray | None = None

    @property
    def short_name(self) -> str:
        """An absolute path keeps only its last folder."""
        path = PurePath(self.name)
        return "/".join(path.parts[-2:]) if path.is_absolute() else self.name


def overlay(rgb: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """A heat map from 0 to 1, stretched over an image. Viridis gets lighter with heat, so it needs no colour vision."""
    stretched = cv2.resize(heat.astype(np.float32), (rgb.shape[1], rgb.shape[0])).clip(0, 1)
    colours = cv2.applyColorMap((255 * stretched).round().astype(np.uint8), cv2.COLORMAP_VIRIDIS)[..., ::-1]
    # On grey, the image's own colours cannot be taken for heat.
    grey = rgb.mean(2, keepdims=True)
    return np.asarray((1 - STRONGEST) * grey + STRONGEST * colours).round().astype(np.uint8)


def fitted(pixels: np.ndarray, side: int) -> np.ndarray:
    """RGB in the image's own shape, with a longer edge of `side`."""
    scale = side / max(pixels.shape[:2])
    size = [max(1, round(scale * length)) for length in pixels.shape[1::-1]]
    return cv2.resize(as_rgb(pixels), size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


def mosaic(points: np.ndarray, picture: Callable[[int], np.ndarray], cells: int, side: int) -> np.ndarray:
    """A map as thumbnails, one in each cell of a grid that holds any point."""
    canvas = np.full((cells * side, cells * side, 3), 255, np.uint8)
    for row, (column, line) in zip(*spread_out(points, cells), strict=True):
        small = fitted(picture(row), side - 2)
        height, width = small.shape[:2]
        top, left = (cells - 1 - line) * side + (side - height) // 2, column * side + (side - width) // 2
        canvas[top : top + height, left : left + width] = small
    return canvas


def data_uri(rgb: np.ndarray) -> str:
    """A JPEG for a page's `src`."""
    file = io.BytesIO()
    Image.fromarray(rgb).save(file, "JPEG", quality=85)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
