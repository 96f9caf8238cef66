"""SimTrip (Ren et al.): each of three views predicts the other two, with no negatives."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from simtrip.networks.heads import prediction_head, projection_head
from simtrip.recipes.settings import PretrainSettings


class TriLoss(nn.Module):
    """The mean negative cosine of each view's prediction and every other view's stopped projection.

    Its minimum is -1; equation 7 of the paper is three times this. It takes any number of views from two.

    >>> views = [torch.ones(4, 8)] * 3
    >>> round(TriLoss()(views, views).item(), 4)
    -1.0
    """

    def __init__(self, stop_gradient: bool = True) -> None:
        super().__init__()
        self.stop_gradient = stop_gradient

    def forward(self, predictions: Sequence[Tensor], projections: Sequence[Tensor]) -> Tensor:
        """Two sequences of one `[batch, width]` tensor a view."""
        if len(predictions) != len(projections) or len(predictions) < 2:
            raise ValueError("Give one prediction and one projection for each of two or more views.")
        z, v = (functional.normalize(torch.stack(list(views)).float(), dim=2) for views in (predictions, projections))
        if self.stop_gradient:
            v = v.detach()
        others = (v.sum(0) - v) / (len(v) - 1)
        return -(z * others).sum(2).mean()


class SimTrip(nn.Module):
    def __init__(self, width: int, settings: PretrainSettings) -> None:
        super().__init__()
        self.project = projection_head(width, settings.projection, settings.projection_norm)
        self.predict = prediction_head([width, *settings.projection][-1], settings.prediction)
        self.loss = TriLoss(settings.stop_gradient)

    def forward(self, views: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        projections = self.project(torch.cat(list(views)))
        predictions = self.predict(projections).chunk(len(views))
        return self.loss(predictions, projections.chunk(len(views))), predictions[0]


METHOD = SimTrip
