"""Renders views from uint8 pixels: one at a time with OpenCV, or as one batch of tensor operations."""

from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from simtrip.data.rarity import rarity_maps
from simtrip.data.view_plan import ViewPlan, blur_radius, draw_views
from simtrip.recipes.settings import ViewSettings

MEAN_STRIDE = 4
"""A view's mean level is taken from every fourth row and column."""


class Views:
    """Augmented views for a training loop of your own: uint8 `[batch, side, side, channels]` to one tensor a view.

    >>> views = Views(ViewSettings(count=3, size=32, rotation=180))(np.zeros((8, 64, 64, 3), np.uint8))
    >>> len(views), views[0].shape
    (3, torch.Size([8, 3, 32, 32]))
    """

    def __init__(self, settings: ViewSettings, seed: int | None = None) -> None:
        self.settings = settings
        self.rng = np.random.default_rng(seed)

    def __call__(self, images: Sequence[np.ndarray] | np.ndarray) -> tuple[Tensor, ...]:
        repeated = list(images) * self.settings.count
        rarity = np.tile(rarity_maps(images), (self.settings.count, 1, 1)) if self.settings.aim > 1 else None
        plan = draw_views(self.settings, len(repeated), repeated[0].shape[2], self.rng, rarity)
        return render(repeated, plan).chunk(self.settings.count)


def render(images: Sequence[np.ndarray], plan: ViewPlan) -> Tensor:
    """One view of each `[side, side, channels]` image, as uint8 `[views, channels, size, size]`, channels last."""
    size, channels = plan.size, images[0].shape[2]
    # The plan's coordinates run from -1 to 1 between the outer edges; OpenCV's count pixel centres.
    from_pixels = np.array([[2 / size, 0, 1 / size - 1], [0, 2 / size, 1 / size - 1], [0, 0, 1]])
    side = len(images[0])
    warps = plan.warp @ from_pixels * (side / 2) + [0, 0, (side - 1) / 2]
    colours = np.concatenate([plan.colour, np.zeros((len(images), channels, 1), np.float32)], axis=2)
    views = np.empty((len(images), size, size, channels), np.uint8)
    for i, image in enumerate(images):
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        view = cv2.warpAffine(image, warps[i], (size, size), flags=flags, borderMode=cv2.BORDER_REFLECT)
        if plan.lift[i]:
            colours[i, :, -1] = plan.lift[i] * view[::MEAN_STRIDE, ::MEAN_STRIDE].mean()
        view = cv2.transform(view, colours[i])
        if plan.clahe[i]:
            view = _equalised(view)
        if plan.gamma[i] != 1:
            view = cv2.LUT(view, np.rint(255 * np.linspace(0, 1, 256) ** plan.gamma[i]).astype(np.uint8))
        if plan.blur[i]:
            width = 2 * blur_radius(plan.blur[i]) + 1
            view = cv2.GaussianBlur(view, (width, width), plan.blur[i], borderType=cv2.BORDER_REPLICATE)
        views[i] = view.reshape(views.shape[1:])
    return torch.from_numpy(views).permute(0, 3, 1, 2)


def render_batch(images: Tensor, plan: ViewPlan) -> Tensor:
    """What `render` gives, but for CLAHE, in float16, on the device of uint8 `[images, side, side, channels]`.

    A plan with more views than there are images goes through the images again.
    """
    warp, colour, lift, gamma, sigma = (
        to_device(torch.as_tensor(values, dtype=torch.float32), images.device)
        for values in (plan.warp, plan.colour, plan.lift, plan.gamma, plan.blur)
    )
    views = _warped(images, warp, plan.size)
    offset = lift * views[:, :, ::MEAN_STRIDE, ::MEAN_STRIDE].mean((1, 2, 3), dtype=torch.float32)
    views = torch.baddbmm(offset.half().view(-1, 1, 1), colour.half(), views.flatten(2)).view_as(views).clamp_(0, 255)
    if (plan.gamma != 1).any():
        views = (255 * (views / 255) ** gamma.view(-1, 1, 1, 1)).half()
    if plan.blur.any():
        views = _blurred(views, sigma, blur_radius(plan.blur.max()))
    return views.contiguous(memory_format=torch.channels_last)


def to_device(tensor: Tensor, device: torch.device) -> Tensor:
    """Only a copy from pinned memory lets the host run ahead of a CUDA device."""
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def _equalised(view: np.ndarray) -> np.ndarray:
    """CLAHE on the mean of the channels, which leaves their differences, the colour, alone."""
    level = view.mean(axis=2).astype(np.uint8)
    change = cv2.createCLAHE(clipLimit=2.0, tileGridSize=(4, 4)).apply(level).astype(np.int16) - level
    return np.clip(view + change[..., None], 0, 255).astype(np.uint8)


def _warped(images: Tensor, warp: Tensor, size: int) -> Tensor:
    centres = torch.linspace(1 / size - 1, 1 - 1 / size, size, device=images.device)
    across, down, shift = warp[:, None, None].unbind(-1)
    grids = (across * centres[:, None] + shift + down * centres[:, None, None]).split(len(images))
    planes = images.permute(0, 3, 1, 2).to(torch.float32, memory_format=torch.contiguous_format)
    sample = partial(functional.grid_sample, planes, padding_mode="reflection", align_corners=False)
    return torch.cat([sample(grid).half() for grid in grids])


def _blurred(views: Tensor, sigma: Tensor, radius: int) -> Tensor:
    """A Gaussian with a sigma of its own for each view, as products with a banded matrix, which suit a GPU."""
    size, device = views.shape[-1], views.device
    offsets = torch.arange(-radius, radius + 1, device=device)
    kernels = (-0.5 * (offsets / sigma.clamp(min=1e-3)[:, None]) ** 2).softmax(1)
    shifts = torch.eye(size, device=device)[(torch.arange(size, device=device) + offsets[:, None]).clamp(0, size - 1)]
    bands = torch.tensordot(kernels.half(), shifts.half(), 1)
    return bands[:, None] @ (views.flatten(1, 2) @ bands.mT).view_as(views)
