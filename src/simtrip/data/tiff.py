"""TIFF of any depth and any number of bands, ImageJ and OME stacks included."""

import math
from dataclasses import replace
from typing import Any, BinaryIO, Literal

import numpy as np
import tifffile
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from simtrip.data.picture import (
    MOST_UNNAMED_BANDS,
    Picture,
    Unreadable,
    check_size,
    middle,
    over_white,
    upright,
    without_no_data,
)
from simtrip.data.raster import from_pillow


def read_tiff(file: BinaryIO) -> Picture:
    with tifffile.TiffFile(file) as tiff:
        if not tiff.series:
            raise Unreadable("it is a damaged TIFF with no image")
        # Smaller images beside the largest are thumbnails and slide labels.
        largest = max(map(_area, tiff.series))
        candidates = [series for series in tiff.series if _area(series) == largest]
        series = candidates[middle(len(candidates))]
        page = series.keyframe
        if page.compression not in tifffile.TIFF.DECOMPRESSORS:
            encoding = getattr(page.compression, "name", page.compression)
            raise Unreadable(f"no decoder reads its TIFF compression {encoding}: save it with LZW or Deflate")
        picture = _read_series(file, tiff, series)
        others = sum(len(s) for s in tiff.series if s is not series and not s.keyframe.is_reduced)
        return replace(picture, frames=picture.frames + others)


def _area(series: Any) -> int:
    return series.keyframe.imagewidth * series.keyframe.imagelength


def _read_series(file: BinaryIO, tiff: tifffile.TiffFile, series: Any) -> Picture:
    page = series.keyframe
    if series.axes == "QYX" and series.shape[2] <= MOST_UNNAMED_BANDS < min(series.shape[:2]):
        # tifffile saves a height × width × bands array as one narrow page a row, unless told otherwise.
        check_size(series.shape[1], series.shape[0], series.shape[2])
        return _interpret(series.asarray(), page, frames=1)
    stacked = series.axes == "QYX" and series.shape[0] <= MOST_UNNAMED_BANDS
    chosen, frames = _middle_pages(series, band_axes="Q" if stacked else "CSE")
    check_size(page.imagewidth, page.imagelength, page.samplesperpixel * len(chosen))
    if _needs_conversion(page):
        image = Image.open(file, formats=["TIFF"])
        image.seek(series[chosen[0]].index)
        return replace(from_pillow(image), frames=frames * len(chosen))
    # Pages, planes, depth, height, width, samples.
    block = tiff.asarray(key=chosen, series=series, maxworkers=1).reshape(-1, *page.shaped)
    pixels = block[:, :, middle(page.imagedepth)].transpose(2, 3, 0, 1, 4)
    picture = _interpret(pixels.reshape(*pixels.shape[:2], -1), page, frames * page.imagedepth)
    return replace(picture, doubt="pages") if stacked and len(chosen) > 1 else picture


def _middle_pages(series: Any, band_axes: str) -> tuple[list[int], int]:
    """The pages that hold the bands of the middle frame, and the number of frames."""
    count = series.size // series.keyframe.size
    outer = next(n for n in range(series.ndim + 1) if math.prod(series.shape[:n]) == count)
    grid = np.arange(count).reshape(series.shape[:outer])
    index = [slice(None) if a in band_axes else middle(n) for a, n in zip(series.axes, grid.shape, strict=False)]
    chosen = np.ravel(grid[tuple(index)]).tolist()
    return chosen, count // len(chosen)


def _needs_conversion(page: Any) -> bool:
    """Whether the samples are codes for colours, which Pillow knows how to show."""
    if page.photometric == PHOTOMETRIC.YCBCR:
        return page.compression != COMPRESSION.JPEG
    return page.photometric in (PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB)


def _interpret(pixels: np.ndarray, page: Any, frames: int) -> Picture:
    if pixels.dtype.kind == "c":
        raise Unreadable("its TIFF samples are complex numbers: save their magnitude")
    bits = page.bitspersample
    if page.photometric == PHOTOMETRIC.PALETTE and pixels.shape[2] == 1:
        palette = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        pixels = palette.astype(np.uint8).take(pixels[..., 0], axis=0)
    elif isinstance(bits, int) and bits < 8:
        pixels = pixels.astype(np.uint8) * np.uint8(255 // (2**bits - 1))
    if page.photometric == PHOTOMETRIC.MINISWHITE and "PhotometricInterpretation" in page.tags:
        pixels = 2 ** max(bits, 8) - 1 - pixels if pixels.dtype.kind == "u" else -pixels

    extra = page.extrasamples if pixels.shape[2] in (2, 4) else ()
    if extra == (EXTRASAMPLE.ASSOCALPHA,):
        pixels = over_white(pixels, premultiplied=True)
    # Common writers mark any fourth band as transparency.
    doubt: Literal["alpha"] | None = "alpha" if extra == (EXTRASAMPLE.UNASSALPHA,) else None
    no_data = page.tags.valueof("GDAL_NODATA")
    pixels = without_no_data(pixels, float(no_data) if no_data else None)
    pixels = upright(pixels, page.tags.valueof("Orientation", 1))
    colour = page.photometric != PHOTOMETRIC.MINISBLACK
    return Picture(pixels, (pixels.shape[1], pixels.shape[0]), "TIFF", frames, colour=colour, doubt=doubt)
