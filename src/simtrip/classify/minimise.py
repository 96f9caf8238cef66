"""Fits a few numbers to a smooth loss."""

from collections.abc import Callable

import torch
from torch import Tensor


@torch.enable_grad()
def minimise(loss: Callable[[], Tensor], unknowns: list[Tensor]) -> None:
    optimiser = torch.optim.LBFGS(unknowns, max_iter=50, tolerance_change=1e-6, line_search_fn="strong_wolfe")

    def evaluate() -> Tensor:
        optimiser.zero_grad()
        value = loss()
        value.backward()
        return value

    optimiser.step(evaluate)
