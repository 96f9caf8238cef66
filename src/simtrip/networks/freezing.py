"""Which of an encoder's layers train."""

from itertools import takewhile

from torch import nn

from simtrip.networks.encoder import Encoder
from simtrip.recipes.settings import Layers


def train_only(encoder: Encoder, layers: Layers) -> None:
    if layers == "late" and encoder.channels != 3:
        layers = "all"  # The first layer knows only RGB, and must learn to tell the bands apart.
    encoder.requires_grad_(layers in ("all", "late"))
    encoder.dense.requires_grad_(layers != "none")
    if layers == "late":
        for module in _early_modules(encoder):
            for weight in module.parameters(recurse=False):
                weight.requires_grad_(False)
    elif layers == "last-convolutions":
        for convolution in [m for m in encoder.body.modules() if isinstance(m, nn.Conv2d)][-3:]:
            convolution.requires_grad_(True)


def start_training(network: nn.Module) -> None:
    """Training mode, but for frozen batch norms, whose statistics would move."""
    network.train()
    for module in network.modules():
        weights = list(module.parameters(recurse=False))
        if hasattr(module, "running_mean") and weights and not any(w.requires_grad for w in weights):
            module.eval()


def _early_modules(encoder: Encoder) -> list[nn.Module]:
    """Everything up to the end of the first half of the stages that timm lists."""
    stages = list(getattr(encoder.body, "feature_info", []))
    if len(stages) < 2:
        return []
    last = encoder.body.get_submodule(stages[len(stages) // 2 - 1]["module"])
    return [*takewhile(lambda module: module is not last, encoder.body.modules()), *last.modules()]
