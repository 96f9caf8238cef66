"""Images for the browser, made from pixels alone, so that no header or metadata of a file travels with them."""

import io
import struct

import cv2
import numpy as np
from fastapi import Response
from PIL import Image

from simtrip.data.preprocessing import Preprocessing, as_rgb
from simtrip.data.sample import Source

MOST_PIXELS = 16_000_000
"""A larger image is reduced to this, which is what a phone's canvas holds."""


def for_viewer(source: Source, preprocessing: Preprocessing) -> Response:
    """What `Viewer.show(url)` in viewer.js expects: the cropped image at its full depth.

    The body is four little-endian uint32 (width, height, channels, bytes a value) and then the values:
    uint8 where that loses nothing, or else float32 in which 0..1 is the default window.
    """
    deep = _grey_or_rgb(preprocessing.read_deep(source))
    steps = deep * 255
    eight_bit = steps.round().clip(0, 255)
    values = eight_bit.astype(np.uint8) if np.abs(steps - eight_bit).max() < 1e-3 else deep.astype("<f4")
    values = _reduced(values, (MOST_PIXELS / values[..., 0].size) ** 0.5)
    height, width, channels = values.shape
    header = struct.pack("<4I", width, height, channels, values.itemsize)
    return Response(header + values.tobytes(), media_type="application/octet-stream")


def preview(source: Source, preprocessing: Preprocessing, side: int) -> np.ndarray:
    """uint8 RGB of the cropped image, in its own proportions, with its longer side `side`."""
    square = preprocessing.show(source, side)  # Asking for a size spares a large JPEG most of its decoding.
    left, top, right, bottom = preprocessing.crop or (0, 0, 1, 1)
    shape = np.multiply(square.size, (right - left, bottom - top))
    width, height = (max(1, round(length)) for length in shape * side / shape.max())
    return cv2.resize(as_rgb(square.pixels), (width, height), interpolation=cv2.INTER_AREA)


def jpeg(rgb: np.ndarray) -> bytes:
    file = io.BytesIO()
    Image.fromarray(rgb).save(file, "JPEG", quality=90)
    return file.getvalue()


def thumbnail(source: Source, preprocessing: Preprocessing, side: int = 256) -> Response:
    """For an `<img>`."""
    return Response(jpeg(preview(source, preprocessing, side)), media_type="image/jpeg")


def _grey_or_rgb(deep: np.ndarray) -> np.ndarray:
    """The colours of `as_rgb`, at full depth."""
    if deep.shape[2] > 3:
        deep = np.dstack([part.mean(2) for part in np.array_split(deep, 3, axis=2)])
    deep = as_rgb(deep)
    return deep[..., :1] if (deep == deep[..., :1]).all() else deep


def _reduced(pixels: np.ndarray, scale: float) -> np.ndarray:
    if scale >= 1:
        return pixels
    height, width = (max(1, int(length * scale)) for length in pixels.shape[:2])
    return np.atleast_3d(cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA))
