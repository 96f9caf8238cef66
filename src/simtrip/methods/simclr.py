"""SimCLR (Chen et al.): views of one image attract, and views of other images repel."""

from collections.abc import Sequence

import torch
from torch import Tensor, distributed, nn
from torch.distributed.nn.functional import all_gather
from torch.nn import functional

from simtrip.networks.heads import projection_head
from simtrip.recipes.settings import PretrainSettings


class NTXentLoss(nn.Module):
    """Normalised, temperature-scaled cross-entropy. With more than two views, the mean over a view's positives.

    Under `torch.distributed`, the other ranks' views are negatives too, and their gradients flow back.
    """

    def __init__(self, temperature: float = 0.1) -> None:
        super().__init__()
        self.temperature = temperature

    def forward(self, projections: Sequence[Tensor]) -> Tensor:
        """One `[batch, width]` tensor a view."""
        views, device = len(projections), projections[0].device
        with torch.autocast(device.type, enabled=False):
            z = functional.normalize(torch.stack(list(projections)).float(), dim=2)
            positive = (z * (z.sum(0) - z)).sum(2).mean() / (views - 1)
            own = z.flatten(0, 1)
            shared = distributed.is_available() and distributed.is_initialized()
            everyone = torch.cat(all_gather(own)) if shared else own
            similarity = own @ everyone.T / self.temperature
            similarity.diagonal(distributed.get_rank() * len(own) if shared else 0).fill_(-torch.inf)
            return similarity.logsumexp(1).mean() - positive / self.temperature


class SimCLR(nn.Module):
    def __init__(self, width: int, settings: PretrainSettings) -> None:
        super().__init__()
        self.project = projection_head(width, settings.projection, settings.projection_norm)
        self.loss = NTXentLoss(settings.temperature)

    def forward(self, views: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        projections = self.project(torch.cat(list(views))).chunk(len(views))
        return self.loss(projections), projections[0]


METHOD = SimCLR
