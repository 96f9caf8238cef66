"""An image network with its normalisation: from pixels to one vector an image."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from simtrip.errors import UserError
from simtrip.networks.bodies import build_body
from simtrip.networks.heads import dense_layers
from simtrip.recipes.settings import EncoderSettings


class Encoder(nn.Module):
    """Takes `[batch, channels, height, width]` pixels from 0 to 255, and gives the averages of its last stages."""

    mean: Tensor
    std: Tensor

    def __init__(self, settings: EncoderSettings, channels: int = 3) -> None:
        super().__init__()
        self.settings, self.channels = settings, channels
        self.body: Any = build_body(settings, channels)
        published = getattr(self.body, "pretrained_cfg", {})
        for name in ("mean", "std"):
            values = 255 * torch.tensor(published.get(name, (0.5, 0.5, 0.5)))
            values = values if len(values) == channels else values.mean().repeat(channels)
            self.register_buffer(name, values.view(1, -1, 1, 1))
        try:
            with torch.no_grad():
                maps = self.eval().maps(torch.zeros(1, channels, settings.size, settings.size))
        except (AssertionError, RuntimeError) as error:
            raise UserError(f"{settings.name} cannot take {settings.size} px. Change encoder.size.") from error
        stage_widths = [stage.shape[1] for stage in maps]
        self.dense = dense_layers([sum(stage_widths), *settings.dense])
        self.widths = list(settings.dense[-1:]) or stage_widths
        """The parts of the output, one for each stage."""
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, pixels: Tensor) -> Tensor:
        return self.pool(self.maps(pixels))

    def maps(self, pixels: Tensor) -> list[Tensor]:
        """The last stages, each `[batch, width, rows, columns]`."""
        images = (pixels.contiguous(memory_format=torch.channels_last) - self.mean) / self.std
        if self.settings.stages > 1 and hasattr(self.body, "forward_intermediates"):
            stages = min(self.settings.stages, len(self.body.feature_info))
            return list(self.body.forward_intermediates(images, indices=stages, norm=True, intermediates_only=True))
        last = self.body.forward_features(images)
        if last.ndim == 3:
            tokens = last[:, getattr(self.body, "num_prefix_tokens", 0) :]
            return [tokens.unflatten(1, (math.isqrt(tokens.shape[1]), -1)).permute(0, 3, 1, 2)]
        return [last.permute(0, 3, 1, 2) if getattr(self.body, "output_fmt", "") == "NHWC" else last]

    def pool(self, maps: list[Tensor]) -> Tensor:
        return self.dense(torch.cat([power_mean(stage, self.settings.power) for stage in maps], dim=1)).float()

    def resize(self, pixels: Tensor) -> Tensor:
        """Whole square images at the size that this encoder sees them."""
        size = self.settings.size
        if (factor := pixels.shape[-1] // size) > 1:
            pixels = functional.avg_pool2d(pixels.float(), factor)
        if pixels.shape[-1] != size:
            pixels = functional.interpolate(pixels.float(), (size, size), mode="bilinear")
        return pixels


def power_mean(maps: Tensor, power: float) -> Tensor:
    """Over rows and columns (Radenović et al. 2019). Any negative values add their plain mean."""
    if power == 1:
        return maps.mean((2, 3), dtype=torch.float32)
    positive = maps.float().relu()
    return ((positive**power).mean((2, 3)) + 0.01**power) ** (1 / power) + (maps - positive).mean((2, 3))


def starting_encoder(settings: EncoderSettings, channels: int, seed: int) -> Encoder:
    """Any random weights follow from the seed, so the same one can be built again as the baseline."""
    torch.manual_seed(seed)
    return Encoder(settings, channels)
