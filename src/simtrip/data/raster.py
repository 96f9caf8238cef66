"""JPEG, PNG and the other formats that Pillow reads."""

import io
from dataclasses import replace
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image

from simtrip.data.picture import Picture, check_size, middle, over_white, upright, without_no_data

FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "JPEG2000", "AVIF")
PNG_DEPTH_AT = 24


def read_raster(file: BinaryIO, at_least: int | None) -> Picture:
    image = _open(file)
    check_size(*image.size)
    width, height = image.size
    frames = getattr(image, "n_frames", 1)
    if frames > 1 and image.format != "MPO":  # A camera's further pictures are previews and depth maps.
        image.seek(middle(frames))
    if at_least:
        image.draft(None, (at_least, at_least))
    picture = from_pillow(image, _deep_pixels(file, image) if frames == 1 else None)
    turned = _orientation(image) in (5, 6, 7, 8)
    return replace(picture, size=(height, width) if turned else (width, height), frames=frames)


def from_pillow(image: Image.Image, deep: np.ndarray | None = None) -> Picture:
    """The current frame of `image`, or `deep` in place of its pixels."""
    pixels = np.atleast_3d(_pixels(image) if deep is None else deep)
    doubtful = pixels.shape[2] in (2, 4) and image.format in ("TIFF", "JPEG2000")  # These also hold bands.
    if pixels.shape[2] in (2, 4) and not doubtful:
        pixels = over_white(pixels)
    pixels = upright(without_no_data(pixels), _orientation(image))
    size = (pixels.shape[1], pixels.shape[0])
    return Picture(pixels, size, image.format or "array", doubt="alpha" if doubtful else None)


def _open(file: BinaryIO) -> Image.Image:
    """Only `FORMATS` are tried: Pillow would hand some others to outside programs."""
    Image.preinit()
    try:
        return Image.open(file, formats=FORMATS[:5])
    except Image.UnidentifiedImageError:
        Image.init()  # Slow, so kept from the common formats.
        return Image.open(file, formats=[name for name in FORMATS if name in Image.OPEN])


def _orientation(image: Image.Image) -> int:
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def _pixels(image: Image.Image) -> np.ndarray:
    if image.mode.startswith(("I", "F")):
        return np.asarray(image)
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        from PIL import ImageCms

        screen = ImageCms.createProfile("sRGB")
        return np.asarray(ImageCms.profileToProfile(image, io.BytesIO(profile), screen, outputMode="RGB"))
    mode = ("L" if image.mode in ("1", "L", "LA") else "RGB") + "A" * image.has_transparency_data
    return np.asarray(image if image.mode == mode else image.convert(mode))


def _deep_pixels(file: BinaryIO, image: Image.Image) -> np.ndarray | None:
    """The pixels of a file that Pillow might cut to 8 bits."""
    file.seek(0)
    deep_png = image.format == "PNG" and file.read(PNG_DEPTH_AT + 1)[-1] == 16
    if not (deep_png or (image.format == "JPEG2000" and image.mode in ("I;16", "LA", "RGB", "RGBA"))):
        return None
    import imagecodecs

    file.seek(0)
    return (imagecodecs.png_decode if deep_png else imagecodecs.jpeg2k_decode)(file.read())
