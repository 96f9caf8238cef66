"""An image's texture on rings about its centre, where a turn or a zoom is only a shift."""

import math

import cv2
import numpy as np
import torch

SIZE = 64
RINGS, ANGLES = 24, 64
STEP = 2 * math.pi / ANGLES
"""Between angles in radians, and between rings in the logarithm of the radius, so that cells are square."""
RADII = (SIZE / 2 - 1) * np.exp(STEP * (np.arange(RINGS) - RINGS + 1))
MOST_ZOOM = 6
"""In rings: a factor of 1.8."""
PADDED = 32
FAINT = 0.5
"""Contrast, in grey levels, under which texture is taken for rounding noise."""
BLOCK = 256


def _blur(length: int, sigma: float, *, wrap: bool) -> np.ndarray:
    """A Gaussian blur along one axis, as a matrix."""
    gap = np.abs(np.arange(length)[:, None] - np.arange(length))
    weights = np.exp(-0.5 * ((np.minimum(gap, length - gap) if wrap else gap) / sigma) ** 2)
    return np.where(weights > 1e-6, weights / weights.sum(1, keepdims=True), 0).astype(np.float32)


# Sampled twice as densely as kept, since the outer rings would otherwise skip pixels.
_POINTS = RADII[0] * np.exp(STEP / 2 * (np.arange(-1, 2 * RINGS - 1)[:, None] + 1j * np.arange(2 * ANGLES)))
_X, _Y = ((part + (SIZE - 1) / 2).astype(np.float32) for part in (_POINTS.real, _POINTS.imag))
_HALVE = _blur(2 * RINGS, 1, wrap=False)[1::2].copy(), _blur(2 * ANGLES, 1, wrap=True)[::2].T.copy()
_SURROUND = _blur(RINGS, 2, wrap=False), _blur(ANGLES, 2, wrap=True)


def texture(image: np.ndarray) -> np.ndarray:
    """int8 `[RINGS, ANGLES]`: fine detail at even contrast, without colour, brightness or broad shapes."""
    pixels = np.atleast_3d(image).astype(np.float32)
    grey = pixels @ np.full(pixels.shape[2], 1 / pixels.shape[2], np.float32)
    grey = cv2.resize(
        grey, (SIZE, SIZE), interpolation=cv2.INTER_AREA if len(grey) > SIZE else cv2.INTER_CUBIC
    )
    detail = _HALVE[0] @ cv2.remap(grey, _X, _Y, cv2.INTER_LINEAR) @ _HALVE[1]
    detail -= detail.mean(1, keepdims=True)
    detail -= _SURROUND[0] @ detail @ _SURROUND[1]
    contrast = np.sqrt(_SURROUND[0] @ detail**2 @ _SURROUND[1] + FAINT**2)
    return (32 * detail / contrast).round().clip(-127, 127).astype(np.int8)


def signatures(textures: np.ndarray) -> np.ndarray:
    """Short unit rows that a turn or a flip leaves alone and a zoom changes little, for finding candidates."""
    window = torch.hann_window(RINGS + 6, periodic=False)[3:-3, None].sqrt()
    rows = []
    for block in torch.tensor(textures).split(BLOCK):
        spectrum = torch.fft.fft(torch.fft.rfft(block * window)[..., 1:17], n=PADDED, dim=1).abs()
        left, right = spectrum[:, :8], spectrum[:, -torch.arange(8)]  # A flip swaps the two.
        parts = torch.stack([left + right, (left - right).abs()], 1)
        parts = (
            parts
            / torch.nn.functional.avg_pool2d(parts, 5, 1, 2, count_include_pad=False).clamp(min=1) ** 0.5
        )
        rows.append(torch.nn.functional.normalize(parts.flatten(1)))
    return torch.cat(rows).numpy()


def match(first: np.ndarray, second: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """For each pair of a row of `first` and a row of `second`, whether the two textures are one."""
    zooms = torch.arange(-MOST_ZOOM, MOST_ZOOM + 1)
    found = [np.empty(0, bool)]
    for start in range(0, len(pairs), BLOCK):
        rows = pairs[start : start + BLOCK]
        a, b = (torch.tensor(t).float() for t in (first[rows[:, 0]], second[rows[:, 1]]))
        x, y = (
            torch.fft.rfft2(t / t.norm(dim=(1, 2), keepdim=True).clamp(min=1), s=(PADDED, ANGLES))
            for t in (a, b)
        )
        both = torch.stack([x * y.conj(), x * y[:, -torch.arange(PADDED)]], 1)
        peaks = torch.fft.irfft(torch.fft.ifft(both, dim=2)[:, :, zooms]).amax(3) / (1 - zooms.abs() / RINGS)
        best, mirrored = peaks.amax(2).sort(descending=True).values.T.numpy()
        found.append(1 - best < (1 - mirrored) * np.interp(mirrored, [0.35, 0.6], [0.65, 0.05]))
    return np.concatenate(found)
