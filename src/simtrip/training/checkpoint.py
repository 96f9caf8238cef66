"""A training run's state in one safetensors file."""

from pathlib import Path

import torch
from torch import Tensor, nn

from simtrip.tensors import read_tensors, under, write_tensors


def save_checkpoint(
    file: Path, task: nn.Module, optimiser: torch.optim.Optimizer, scaler: torch.GradScaler, history: Tensor
) -> None:
    tensors = {"history": history} | {f"task.{name}": value for name, value in task.state_dict().items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser.{index}.{name}": value for name, value in state.items()}
    write_tensors(file, tensors, {"scaler": scaler.state_dict()})


def load_checkpoint(file: Path, task: nn.Module, optimiser: torch.optim.Optimizer, scaler: torch.GradScaler) -> Tensor:
    """Restores the state, and returns the history, which has one row for each step done."""
    tensors, about = read_tensors(file)
    task.load_state_dict(under("task", tensors))
    weights = optimiser.param_groups[0]["params"]
    state: dict[int, dict[str, Tensor]] = {}
    for key, value in under("optimiser", tensors).items():
        index, name = key.split(".")
        # A fused optimiser walks raw memory, so its moments must be laid out as their weights are.
        weight = weights[int(index)]
        state.setdefault(int(index), {})[name] = torch.empty_like(weight).copy_(value) if value.ndim else value
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    scaler.load_state_dict(about["scaler"])
    return tensors["history"]
