"""Dense heads: for pretraining, and for classes."""

from collections.abc import Sequence
from itertools import pairwise

from torch import nn

from simtrip.recipes.settings import ClassifierSettings

UKMLP = (256, 256, 256, 512, 512, 1024, 1024, 512, 512, 256, 256, 256)


def dense_layers(widths: Sequence[int], norm: str = "none") -> nn.Sequential:
    """Dense layers through `widths`, the input's first, with ReLU between them.

    `norm` puts batch norm after the `hidden` layers, after `all`, or after `all-but-last-affine`.
    """
    layers: list[nn.Module] = []
    for number, (inputs, outputs) in enumerate(pairwise(widths), start=2):
        last = number == len(widths)
        normed = norm.startswith("all") or (norm == "hidden" and not last)
        dense = nn.Linear(inputs, outputs, bias=not normed)
        layers.append(dense)
        if normed:
            layers.append(nn.BatchNorm1d(outputs, affine=not (last and norm == "all-but-last-affine")))
        if not last:
            layers.append(nn.ReLU())
            if not normed:  # With PyTorch's smaller default, no signal gets through UKMLP's twelve layers.
                nn.init.kaiming_normal_(dense.weight, nonlinearity="relu")
                nn.init.zeros_(dense.bias)
    return nn.Sequential(*layers)


def projection_head(inputs: int, widths: Sequence[int], norm: str = "all") -> nn.Sequential:
    return dense_layers([inputs, *widths], norm)


def prediction_head(width: int, hidden: int) -> nn.Sequential:
    """A bottleneck back to `width`; the identity if `hidden` is 0."""
    return dense_layers([width, hidden, width] if hidden else [width], "hidden")


def hidden_widths(settings: ClassifierSettings) -> tuple[int, ...]:
    return {"linear": (), "ukmlp": UKMLP, "dense": settings.dense}[settings.head]
