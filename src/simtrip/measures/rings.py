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
_FREQUENCIES = np.hypot(np.fft.fftfreq(RINGS)[:, None], np.fft.fftfreq(ANGLES))


def small_grey(image: np.ndarray, size: int = SIZE) -> np.ndarray:
    """float32 `[size, size]`, the mean of the channels."""
    pixels = np.atleast_3d(image).astype(np.float32)
    grey = pixels @ np.full(pixels.shape[2], 1 / pixels.shape[2], np.float32)
    return cv2.resize(grey, (size, size), interpolation=cv2.INTER_AREA if len(grey) > size else cv2.INTER_CUBIC)


def evenness(grey: np.ndarray) -> int:
    """How evenly detail covers the middle: 0 for a few edges on a flat ground, up to 100 for texture."""
    middle = grey[10:-10, 10:-10]
    edges = np.abs(np.diff(middle, axis=0)[:, 1:]) + np.abs(np.diff(middle, axis=1)[1:])
    return min(100, round(100 * float(np.median(edges) / np.sqrt(np.mean(edges**2) + 1e-6))))


def texture(grey: np.ndarray) -> np.ndarray:
    """int8 `[RINGS, ANGLES]`: fine detail at even contrast, without brightness or broad shapes."""
    detail = _HALVE[0] @ cv2.remap(grey, _X, _Y, cv2.INTER_LINEAR) @ _HALVE[1]
    detail -= detail.mean(1, keepdims=True)
    detail -= _SURROUND[0] @ detail @ _SURROUND[1]
    contrast = np.sqrt(_SURROUND[0] @ detail**2 @ _SURROUND[1] + FAINT**2)
    return (32 * detail / contrast).round().clip(-127, 127).astype(np.int8)


def signatures(textures: np.ndarray) -> np.ndarray:
    """Short unit rows that a turn or a flip leaves alone and a zoom changes little."""
    window = torch.hann_window(RINGS + 6, periodic=False)[3:-3, None].sqrt()
    rows = []
    for block in torch.tensor(textures).split(BLOCK):
        spectrum = torch.fft.fft(torch.fft.rfft(block * window)[..., 1:17], n=PADDED, dim=1).abs()
        left, right = spectrum[:, :8], spectrum[:, -torch.arange(8)]  # A flip swaps the two.
        rows.append(torch.nn.functional.normalize(torch.cat([left + right, (left - right).abs()], 1).flatten(1)))
    return torch.cat(rows).numpy()


def correlations(first: np.ndarray, second: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """`[pairs, 2]`: how a row of `first` and of `second` agree at the best turn and zoom, and if flipped."""
    zooms = torch.arange(-MOST_ZOOM, MOST_ZOOM + 1)
    moved = torch.arange(RINGS)[:, None] + zooms
    overlaps = ((moved >= 0) & (moved < RINGS)).float()
    found = np.empty((len(pairs), 2), np.float32)
    for start in range(0, len(pairs), BLOCK):
        rows = pairs[start : start + BLOCK]
        a, b = (torch.from_numpy(t.astype(np.float32)) for t in (first[rows[:, 0]], second[rows[:, 1]]))
        x, y = (torch.fft.rfft2(t, s=(PADDED, ANGLES)) for t in (a, b))
        both = torch.stack([x * y.conj(), x * y[:, -torch.arange(PADDED)]], 1)
        peaks = torch.fft.irfft(torch.fft.ifft(both, dim=2)[:, :, zooms]).amax(3)
        energy = (a.square().sum(2) @ overlaps.flip(1)) * (b.square().sum(2) @ overlaps)
        found[start : start + BLOCK] = (peaks / energy.sqrt().clamp(min=1)[:, None]).amax(2).numpy()
    return found


def stretched(textures: np.ndarray, ratio: float) -> np.ndarray:
    """The textures that the images would have with their width over their height multiplied by `ratio`."""
    angles = STEP * np.arange(ANGLES)
    source = np.log(np.cos(angles) / ratio**0.5 + 1j * np.sin(angles) * ratio**0.5) / STEP
    ring = (np.arange(RINGS)[:, None] + source.real).astype(np.float32)
    angle = np.tile(source.imag % ANGLES, (RINGS, 1)).astype(np.float32)
    closed = np.dstack([textures, textures[..., :1]]).astype(np.float32)
    return np.reshape([cv2.remap(one, angle, ring, cv2.INTER_LINEAR) for one in closed], textures.shape)


def sharpness(texture: np.ndarray) -> int:
    """The percentage of a texture's energy that is in waves of five cells or shorter."""
    power = np.abs(np.fft.fft2(texture)) ** 2
    return round(100 * power[_FREQUENCIES >= 0.2].sum() / (power.sum() + 1))
