"""Small pictures for pages and figures."""

import base64
import io

import cv2
import numpy as np
from PIL import Image

from simtrip.data.preprocessing import as_rgb

STRONGEST = 0.55
"""The share of the heat's colour in the hottest pixel."""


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


def data_uri(rgb: np.ndarray) -> str:
    """A JPEG for a page's `src`."""
    file = io.BytesIO()
    Image.fromarray(rgb).save(file, "JPEG", quality=85)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
