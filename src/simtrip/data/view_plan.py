"""Draws the random parameters of views. Every way of rendering them starts from these numbers."""

from dataclasses import dataclass

import numpy as np

from simtrip.data.rarity import rarity_within
from simtrip.recipes.settings import ViewSettings

LUMA = np.array([0.299, 0.587, 0.114])
TO_YIQ = np.array([LUMA, [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]])


@dataclass(frozen=True)
class ViewPlan:
    """One row for each view."""

    size: int
    warp: np.ndarray
    """`[views, 2, 3]`: from a point of the view to one of the image, both running from -1 to 1."""
    colour: np.ndarray
    """`[views, channels, channels]`"""
    lift: np.ndarray
    """The share of the view's mean level that is added back, which keeps it when contrast changes."""
    blur: np.ndarray
    """Sigma in pixels; 0 for none."""
    gamma: np.ndarray
    clahe: np.ndarray


def draw_views(
    settings: ViewSettings, count: int, channels: int, rng: np.random.Generator, rarity: np.ndarray | None = None
) -> ViewPlan:
    """`rarity` has a map for each view, of its image, for `settings.aim`."""
    if not settings.augment:
        settings = ViewSettings(size=settings.size)
    colour, lift = _colours(settings, count, channels, rng)
    return ViewPlan(
        size=settings.size,
        warp=_warps(settings, count, rng, rarity),
        colour=colour,
        lift=lift,
        blur=rng.uniform(*settings.blur_sigma, count) * (rng.random(count) < settings.blur),
        gamma=_log_uniform(settings.gamma_range, count, rng) ** (rng.random(count) < settings.gamma),
        clahe=rng.random(count) < settings.clahe,
    )


def blur_radius(sigma: float) -> int:
    return int(np.ceil(3 * sigma))


def _warps(settings: ViewSettings, count: int, rng: np.random.Generator, rarity: np.ndarray | None) -> np.ndarray:
    """Crop, shift, rotation and flips as one affine map."""
    area, aspect = rng.uniform(*settings.area, count), _log_uniform(settings.aspect, count, rng)
    sides = np.sqrt(np.stack([area * aspect, area / aspect], axis=1))
    sides = np.minimum(sides, np.sqrt(np.maximum(area, 1))[:, None])
    tries = rng.uniform(-1, 1, (settings.aim, count, 2)) * (np.maximum(1 - sides, 0) + 2 * settings.shift)
    centre = tries[0 if rarity is None else rarity_within(rarity, tries, sides).argmax(0), np.arange(count)]
    flipped = rng.random((count, 2)) < [settings.horizontal_flip, settings.vertical_flip]
    degrees = rng.uniform(-1, 1, count) * settings.rotation + 90 * (rng.random(count) < settings.turn)
    linear = sides[:, :, None] * _rotations(np.radians(degrees)) * np.where(flipped, -1, 1)[:, None, :]
    return np.concatenate([linear, centre[:, :, None]], axis=2).astype(np.float32)


def _colours(
    settings: ViewSettings, count: int, channels: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Brightness, contrast, saturation, hue, tint and greying as one matrix."""
    jittered = rng.random((count, 1)) < settings.jitter
    strengths = [settings.brightness, settings.contrast, settings.saturation, settings.hue]
    brightness, contrast, saturation, hue = (1 + jittered * rng.uniform(-1, 1, (count, 4)) * strengths).T
    gain = 1 + jittered * rng.uniform(-1, 1, (count, channels)) * settings.tint
    coloured = rng.random(count) >= settings.grey
    matrix = gain[:, :, None] * np.eye(channels)
    if channels == 3:  # Bands beyond RGB have no hue or saturation.
        chroma = np.zeros((count, 3, 3))
        chroma[:, 0, 0] = 1
        chroma[:, 1:, 1:] = _rotations(2 * np.pi * hue) * (saturation * coloured)[:, None, None]
        matrix = np.linalg.inv(TO_YIQ) @ chroma @ TO_YIQ @ matrix
    matrix = matrix * (brightness * contrast)[:, None, None]
    return matrix.astype(np.float32), (brightness * (1 - contrast)).astype(np.float32)


def _rotations(radians: np.ndarray) -> np.ndarray:
    cos, sin = np.cos(radians), np.sin(radians)
    return np.stack([cos, -sin, sin, cos], axis=1).reshape(-1, 2, 2)


def _log_uniform(span: tuple[float, float], count: int, rng: np.random.Generator) -> np.ndarray:
    return np.exp(rng.uniform(np.log(span[0]), np.log(span[1]), count))
