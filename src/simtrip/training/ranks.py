"""Several processes under `torchrun`. With one process, everything here does nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import distributed

from simtrip.training.hardware import Hardware


def rank() -> int:
    return int(os.environ.get("RANK", 0))


def world_size() -> int:
    """How many processes share the work at this moment."""
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


@contextmanager
def together(hardware: Hardware) -> Iterator[None]:
    """Inside this block, all of torchrun's processes train one model."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield
        return
    distributed.init_process_group("nccl" if hardware.device.type == "cuda" else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


def highest(value: float, hardware: Hardware) -> float:
    """The largest of the ranks' values, so that all take the same decision from it."""
    if world_size() == 1:
        return value
    shared = torch.tensor(float(value), device=hardware.device)
    distributed.all_reduce(shared, distributed.ReduceOp.MAX)
    return shared.item()


def wait_for_all(hardware: Hardware) -> None:
    highest(0, hardware)
