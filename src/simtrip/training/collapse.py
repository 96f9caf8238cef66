"""Watches for an encoder that gives every image the same output."""

from torch import Tensor
from torch.nn import functional

SMOOTHING = 0.9
COLLAPSED = 0.9
"""The level above which a run counts as collapsed."""


def collapse_level(outputs: Tensor) -> Tensor:
    """0 when `[batch, width]` outputs spread over the sphere, and 1 when they all point one way."""
    spread = functional.normalize(outputs.detach().float(), dim=1).std(0).mean()
    return (1 - outputs.shape[1] ** 0.5 * spread).clamp(min=0)
