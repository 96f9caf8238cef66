"""Self-supervised methods: heads and a loss each.

A method is a file here whose `METHOD` is an `nn.Module` built from `(width, settings)`. It takes the encoder's
features, one `[batch, width]` tensor a view, and returns the loss and the outputs to watch for collapse.
"""

import pkgutil
from importlib import import_module

from torch import nn

from simtrip.errors import UserError
from simtrip.recipes.settings import PretrainSettings


def build_method(width: int, settings: PretrainSettings) -> nn.Module:
    names = [module.name for module in pkgutil.iter_modules(__path__)]
    if settings.method not in names:
        raise UserError(f"There is no method {settings.method}. pretrain.method is one of {', '.join(names)}.")
    method: nn.Module = import_module(f"{__name__}.{settings.method}").METHOD(width, settings)
    return method
