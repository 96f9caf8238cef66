"""From a file, its bytes or pixels in memory to a `Picture`."""

import io
import logging
import threading
import warnings
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, UnidentifiedImageError

from simtrip.data.picture import (
    MOST_UNNAMED_BANDS,
    PIXEL_LIMIT,
    TILE_IT,
    Picture,
    Unreadable,
    check_size,
    without_no_data,
)
from simtrip.data.raster import from_pillow, read_raster
from simtrip.data.sample import Source

__all__ = ["IMAGE_SUFFIXES", "Picture", "Unreadable", "decode", "is_image", "patient_id"]

DICOM_SUFFIXES = frozenset({".dcm", ".dicom", ".ima"})
IMAGE_SUFFIXES = DICOM_SUFFIXES.union(
    (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".bmp", ".gif", ".webp", ".avif"),
    (".jp2", ".j2k", ".jpf", ".jpx", ".pbm", ".pgm", ".ppm", ".pnm", ".tif", ".tiff", ".btf"),
    (".svs", ".ndpi", ".heic", ".heif"),  # Mostly unreadable, but better named than passed over.
)
TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
BARE_DICOM_STARTS = (b"\x02\0", b"\x08\0")

# Their remarks on odd headers need no action, and pydicom's quote the header, identifiers included.
warnings.filterwarnings("ignore", module=r"(pydicom|PIL)\.")
for _library in ("imagecodecs", "tifffile"):
    logging.getLogger(_library).addHandler(logging.NullHandler())
_loading = threading.Lock()


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES or (path.stem.upper() != "DICOMDIR" and _is_dicom(path))


def patient_id(path: Path) -> str | None:
    """The patient that a DICOM file's header names."""
    suffix = path.suffix.lower()
    if suffix in DICOM_SUFFIXES or (suffix not in IMAGE_SUFFIXES and _is_dicom(path)):
        from simtrip.data.dicom import read_patient_id

        return read_patient_id(path)
    return None


def decode(source: Source, at_least: int | None = None) -> Picture:
    """The image as a viewer shows it. A JPEG may come reduced, with sides of `at_least` or more."""
    try:
        if isinstance(source, np.ndarray):
            return _from_array(source)
        if isinstance(source, Image.Image):
            check_size(*source.size)
            with _loading:  # One lazily opened image may be given to several threads.
                source.load()
            return from_pillow(source)
        with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
            return _from_file(file, at_least)
    except Unreadable:
        raise
    except Image.DecompressionBombError as error:
        raise Unreadable(f"it is past the limit of {PIXEL_LIMIT:,} pixels: {TILE_IT}") from error
    except UnidentifiedImageError as error:
        named = f" ({source.suffix})" if isinstance(source, Path) and source.suffix else ""
        raise Unreadable(
            f"it is damaged, or no decoder reads its encoding{named}: save it as PNG, JPEG or TIFF"
        ) from error
    except Exception as error:  # Decoders raise every kind of error on a damaged file.
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise Unreadable(f"it cannot be read ({reason})") from error


def _is_dicom(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return file.read(132)[128:] == b"DICM"
    except OSError:
        return False


def _from_file(file: BinaryIO, at_least: int | None) -> Picture:
    head = file.read(132)
    file.seek(0)
    if not head:
        raise Unreadable("it is empty")
    if head[128:] == b"DICM" or head.startswith(BARE_DICOM_STARTS):
        from simtrip.data.dicom import read_dicom

        return read_dicom(file)
    if head.startswith(TIFF_MAGIC):
        from simtrip.data.tiff import read_tiff

        return read_tiff(file)
    return read_raster(file, at_least)


def _from_array(array: np.ndarray) -> Picture:
    if array.ndim not in (2, 3) or array.dtype.kind not in "buif":
        raise Unreadable(
            f"it is a {array.dtype} array of shape {array.shape}: give numbers as height × width (× bands)"
        )
    height, width, bands = np.atleast_3d(array).shape
    check_size(width, height, bands)
    if height <= MOST_UNNAMED_BANDS < min(width, bands):
        raise Unreadable(f"its shape {array.shape} has the bands first: give height × width × bands")
    pixels = np.atleast_3d(array * np.uint8(255) if array.dtype == bool else without_no_data(array))
    return Picture(pixels, (width, height), "array", doubt="alpha" if bands in (2, 4) else None)
