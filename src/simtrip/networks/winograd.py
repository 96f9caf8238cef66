"""A 3 × 3 convolution of small square maps in a quarter of the multiplications (Lavin and Gray 2016)."""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor

POINTS = (0, 1, -1, 2, -0.5)
LONGEST_TILE = len(POINTS) - 1


def convolve(maps: Tensor, weight: Tensor) -> Tensor:
    """`conv2d(maps, weight, padding=1)`, channels last. Its rounding errors are too large for half precision."""
    count, channels, side, _ = maps.shape
    from_maps, from_taps, to_maps = _transforms(side)
    tiles = (from_maps @ maps.permute(2, 3, 0, 1).reshape(side**2, -1)).view(len(from_taps), -1, channels)
    taps = (from_taps @ weight.permute(2, 3, 1, 0).reshape(9, -1)).view(len(from_taps), channels, -1)
    outputs = (to_maps @ torch.bmm(tiles, taps).view(len(from_maps), -1)).view(side, side, count, -1)
    return outputs.permute(2, 3, 0, 1).contiguous(memory_format=torch.channels_last)


@cache
def _transforms(side: int) -> tuple[Tensor, Tensor, Tensor]:
    """Each covers a whole map, so that padding and cutting into tiles cost no pass of their own."""
    inputs, taps, outputs = _along_a_line(side)
    inputs, outputs = (np.einsum("ath,buw->abtuhw", line, line).reshape(-1, side**2) for line in (inputs, outputs))
    from_maps, from_taps, to_maps = (torch.tensor(m).float() for m in (inputs, np.kron(taps, taps), outputs.T.copy()))
    return from_maps, from_taps, to_maps


def _along_a_line(side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`[products, tiles, side]`, `[products, 3]` and `[products, tiles, side]`."""
    if side == 2:  # Half of the tile is padding, and Karatsuba's three products are enough.
        inputs, outputs = np.array([[[1, 1], [0, 1], [1, 0]], [[1, 1], [1, 0], [0, 1]]])[:, :, None]
        return inputs, np.array([[0, 1, 0], [0, -1, 1], [1, -1, 0]]), outputs
    tile = math.ceil(side / math.ceil(side / LONGEST_TILE))

    def at_points(terms: int) -> np.ndarray:
        """Evaluates a polynomial at as many points as a tile has products; the last is infinity."""
        return np.vstack([np.vander(POINTS[: tile + 1], terms, increasing=True), np.eye(terms)[-1]])

    starts, interpolate = range(0, side, tile), np.linalg.inv(at_points(tile + 2)).T
    inputs = np.stack([interpolate @ np.eye(tile + 2, side, start - 1) for start in starts], 1)
    return inputs, at_points(3), np.stack([at_points(tile) @ np.eye(tile, side, start) for start in starts], 1)
