"""The one way in which an image becomes pixels, stored with each model."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, field_validator

from simtrip.data.decode import Picture, Unreadable, decode
from simtrip.data.intensity import Levels, choose_levels, extent, is_eight_bit, joined, scale
from simtrip.data.sample import Source, surveyed_rows
from simtrip.data.threads import in_threads
from simtrip.errors import UserError, some
from simtrip.progress import stage

Crop = tuple[float, float, float, float]
"""Left, top, right and bottom of the part that is kept, as fractions of the image."""

FIRST_LOOK = 32
"""If this many images are all ordinary, the collection is."""


class Preprocessing(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    channels: int = 3
    """How many come out. Grey becomes three."""
    bands: tuple[int, ...] | None = None
    """Those that are kept, counted from 1."""
    bands_in_file: int | None = None
    """How many an image must have, where that is not `channels`."""
    levels: tuple[Levels, ...] = ()
    """For deep images: one for all kept bands, or one each. With none, each image is scaled on its own."""
    crop: Crop | None = None

    @field_validator("crop")
    @classmethod
    def _crop_keeps_something(cls, crop: Crop | None) -> Crop | None:
        check_crop(crop)
        return crop

    def read(self, source: Source, size: int | None = None) -> np.ndarray:
        """uint8 `[height, width, channels]`. With `size`, the cropped image is squashed to that square."""
        return self.show(source, size).pixels

    def show(self, source: Source, size: int | None = None) -> Picture:
        """What `read` gives, with the facts about the original."""
        left, top, right, bottom = self.crop or (0, 0, 1, 1)
        picture = self._select(decode(source, size and math.ceil(size / min(right - left, bottom - top))))
        pixels = picture.pixels
        if pixels.dtype != np.uint8:
            pixels = (self._scaled(picture).clip(0, 1) * 255).round().astype(np.uint8)
        return replace(picture, pixels=self._spread(resized(pixels, size) if size else pixels))

    def read_deep(self, source: Source) -> np.ndarray:
        """float32 at full depth and unclipped, in which 0..1 is what `read` shows as 0..255."""
        return self._spread(self._scaled(self._select(decode(source))))

    def _select(self, picture: Picture) -> Picture:
        """The kept bands of the kept part."""
        found, wanted = picture.bands, self.bands_in_file or self.channels
        picture = picture if found == wanted else picture.as_ordinary()
        grey_for_colour = (picture.bands, wanted) == (1, 3) and (len(self.levels) <= 1 or self.bands)
        if picture.bands != wanted and not grey_for_colour:
            raise Unreadable(
                f"it has {found} band{'s' * (found > 1)} and the model takes {wanted}: "
                "give images with the same bands as the training images"
            )
        pixels = cropped(picture.pixels, self.crop)
        if self.bands:
            pixels = pixels[..., [min(band, picture.bands) - 1 for band in self.bands]]
        return replace(picture, pixels=pixels, colour=picture.colour and picture.bands == 3)

    def _scaled(self, picture: Picture) -> np.ndarray:
        if picture.pixels.dtype == np.uint8:
            return picture.pixels / np.float32(255)
        scaled = picture.pixels if picture.windowed else scale(picture.pixels, self.levels, picture.colour)
        return np.nan_to_num(scaled)

    def _spread(self, pixels: np.ndarray) -> np.ndarray:
        """A fresh array with grey in every channel."""
        return pixels.copy() if pixels.shape[2] == self.channels else pixels.repeat(self.channels, axis=2)


def as_rgb(pixels: np.ndarray) -> np.ndarray:
    """Three channels to look at. Of more, each third is averaged into one, so that none is hidden."""
    channels = pixels.shape[2]
    if channels == 3:
        return pixels
    if channels < 3:
        return pixels[..., [0, channels - 1, 0]].copy()  # Two are magenta and green, as in microscopy.
    return np.dstack([part.mean(2) for part in np.array_split(pixels, 3, axis=2)]).round().astype(np.uint8)


def check_crop(crop: Crop | None) -> None:
    if crop and not (len(crop) == 4 and 0 <= crop[0] < crop[2] <= 1 and 0 <= crop[1] < crop[3] <= 1):
        raise UserError(
            f"The crop {some(crop)} is not a part of the image. "
            "Give the left, top, right and bottom of the part to keep as fractions, such as 0,0.1,1,1."
        )


def cropped(pixels: np.ndarray, crop: Crop | None) -> np.ndarray:
    if crop is None:
        return pixels
    height, width = pixels.shape[:2]
    return pixels[_inside(crop[1], crop[3], height), _inside(crop[0], crop[2], width)]


def _inside(start: float, end: float, length: int) -> slice:
    """Rounded inwards, so that nothing of what was cut away stays, but never empty."""
    first = min(math.ceil(start * length - 1e-6), length - 1)
    return slice(first, max(math.floor(end * length + 1e-6), first + 1))


def resized(pixels: np.ndarray, size: int) -> np.ndarray:
    height, width, channels = pixels.shape
    if channels > 4:  # The most that OpenCV averages at once.
        return np.dstack([resized(pixels[..., at : at + 4], size) for at in range(0, channels, 4)])
    if max(height, width) > size:
        pixels = cv2.resize(pixels, (min(width, size), min(height, size)), interpolation=cv2.INTER_AREA)
    if min(height, width) < size:
        pixels = cv2.resize(pixels, (size, size), interpolation=cv2.INTER_CUBIC)
    return np.atleast_3d(pixels)


def choose_preprocessing(
    sources: Sequence[Source], *, bands: Sequence[int] | None = None, crop: Crop | None = None
) -> Preprocessing:
    """The rule for a collection, from a fixed sample of its training images."""
    check_crop(crop)
    sample = [sources[row] for row in surveyed_rows(len(sources))]
    looks = _look_at(sample[:FIRST_LOOK], crop)
    if not looks or any(readings != {3: None} for readings in looks):
        looks += _look_at(sample[FIRST_LOOK:], crop)
    count = _usual_bands(looks)
    if bands and not (len(set(bands)) == len(bands) and all(1 <= band <= count for band in bands)):
        raise UserError(f"The bands {some(bands)} do not fit these images: name each once, from 1 to {count}.")
    kept = [band - 1 for band in bands] if bands else list(range(count))

    deep = [look for look in (readings.get(count) for readings in looks) if look is not None]
    shared = all(look.colour for look in deep)
    extents = np.array([joined(look.extents[kept]) if shared else look.extents[kept] for look in deep])
    return Preprocessing(
        channels=len(kept) if len(kept) > 1 else 3,
        bands=tuple(bands) if bands else None,
        bands_in_file=count if bands else None,
        levels=tuple(map(choose_levels, extents.swapaxes(0, 1))) if deep else (),
        crop=crop,
    )


@dataclass(frozen=True)
class _Depth:
    extents: np.ndarray
    colour: bool


_Readings = dict[int, _Depth | None]
"""The numbers of bands that an image may have, likeliest first, with its values if they need scaling."""


def _look_at(sources: Sequence[Source], crop: Crop | None) -> list[_Readings]:
    looks = []
    with stage("Sampling images", len(sources)) as advance:
        for readings in in_threads(lambda source: _readings(source, crop), sources):
            looks += [readings] if readings else []
            advance()
    return looks


def _readings(source: Source, crop: Crop | None) -> _Readings:
    try:
        picture = decode(source, at_least=1)
    except Unreadable:
        return {}
    ordinary = picture.as_ordinary()
    readings: _Readings = {}
    for each in dict.fromkeys((picture, ordinary) if picture.doubt == "pages" else (ordinary, picture)):
        count, pixels = 3 if each.bands == 1 else each.bands, cropped(each.pixels, crop)
        ready = each.windowed or pixels.dtype == np.uint8 or is_eight_bit(pixels)
        colour = each.bands == 1 or (each.bands == 3 and each.colour)
        readings.setdefault(count, None if ready else _Depth(np.resize(extent(pixels), (count, 2)), colour))
    return readings


def _usual_bands(looks: Sequence[_Readings]) -> int:
    """The number of bands that reads the most images, and of those the likeliest."""
    readable = Counter(count for readings in looks for count in readings)
    likeliest = Counter(next(iter(readings)) for readings in looks)
    # A few odd files do not turn a collection of bands into one of frames.
    enough = [count for count in readable if readable[count] >= 0.9 * max(readable.values())]
    return max(enough, key=lambda count: likeliest[count], default=3)
