"""Batches of pixels on the device."""

from collections.abc import Iterator
from functools import cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor

from simtrip.data.cache import Pixels
from simtrip.data.rarity import rarity_maps
from simtrip.data.view_plan import draw_views
from simtrip.data.views import render, render_batch, to_device
from simtrip.recipes.settings import ViewSettings
from simtrip.training.hardware import Hardware
from simtrip.training.ranks import rank, world_size

RESIDENT_SHARE = 0.25
"""The share of a GPU's free memory that the images may take."""


class Feed:
    """Images stay on a GPU as uint8 where they fit, and stream from the cache where they do not."""

    def __init__(self, pixels: Pixels, hardware: Hardware) -> None:
        self.pixels, self.hardware = pixels, hardware

    def whole(self, rows: np.ndarray) -> Tensor:
        """uint8 `[rows, channels, side, side]`, channels last."""
        if self._resident is None:
            return self._read(rows).permute(0, 3, 1, 2)
        return self._resident[to_device(torch.from_numpy(rows), self.hardware.device)].permute(0, 3, 1, 2)

    def views(self, rows: np.ndarray, settings: ViewSettings, rng: np.random.Generator, count: int = 1) -> Tensor:
        """`count` views of each row: all the first views, then all the second."""
        rarity = self._rarity[np.tile(rows, count)] if settings.aim > 1 else None
        plan = draw_views(settings, count * len(rows), self.pixels.channels, rng, rarity)
        if self.hardware.device.type == "cpu" or settings.clahe:
            return to_device(render([self.pixels[row] for row in rows] * count, plan), self.hardware.device)
        return render_batch(self.whole(rows).permute(0, 2, 3, 1), plan)

    def in_order(self, batch: int) -> Iterator[Tensor]:
        for start in range(0, len(self.pixels), batch):
            yield self._read(np.arange(start, min(start + batch, len(self.pixels)))).permute(0, 3, 1, 2)

    def _read(self, rows: np.ndarray) -> Tensor:
        return to_device(torch.from_numpy(np.stack([self.pixels[row] for row in rows])), self.hardware.device)

    @cached_property
    def _rarity(self) -> np.ndarray:
        return rarity_maps(self.pixels)

    @cached_property
    def _resident(self) -> Tensor | None:
        shape = (len(self.pixels), self.pixels.size, self.pixels.size, self.pixels.channels)
        if self.hardware.device.type != "cuda" or np.prod(shape) > RESIDENT_SHARE * self.hardware.free_bytes():
            return None
        resident = torch.empty(shape, dtype=torch.uint8, device=self.hardware.device)
        for part, images in zip(resident.split(256), self.in_order(256), strict=True):
            part.copy_(images.permute(0, 2, 3, 1))
        return resident


def shuffled_rows(count: int, batch: int, step: int, seed: int) -> np.ndarray:
    """This rank's rows for a step. They follow from the step alone, so a resumed run sees the same."""
    batch = min(batch, count) // world_size() * world_size()
    epoch, position = divmod(step, count // batch)
    return _order(count, epoch, seed)[position * batch : (position + 1) * batch][rank() :: world_size()].copy()


@lru_cache(maxsize=1)
def _order(count: int, epoch: int, seed: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(count)
