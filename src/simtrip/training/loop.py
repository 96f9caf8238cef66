"""The one training loop, for every method and for fine-tuning."""

import math
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils._triton import has_triton

from simtrip.errors import UserError
from simtrip.networks.freezing import start_training
from simtrip.progress import stage
from simtrip.recipes.settings import TrainingSettings
from simtrip.training.checkpoint import load_checkpoint, save_checkpoint
from simtrip.training.collapse import SMOOTHING, collapse_level
from simtrip.training.hardware import Hardware, tuned_kernels
from simtrip.training.ranks import rank, world_size
from simtrip.training.replay import Replayed, Work

Batches = Callable[[int, np.random.Generator], tuple[Tensor, ...]]
"""From a step and its random numbers to a task's arguments."""

CHECKPOINT_SECONDS = 40
STEPS_BETWEEN_LOOKS = {"cpu": 1, "cuda": 50, "mps": 10}
"""Reading the loss makes the host wait for a GPU, so it is read rarely there."""
COMPILE_FROM_STEPS = 5000


def train(
    task: nn.Module,
    batches: Batches,
    settings: TrainingSettings,
    steps: int,
    hardware: Hardware,
    *,
    seed: int,
    name: str,
    checkpoint: Path | None = None,
    replay: bool = True,
) -> np.ndarray:
    """Trains `task`, which returns a loss and the outputs to watch. Gives each step's loss and collapse level.

    All randomness follows from the seed and the step, so a run that resumes from `checkpoint` ends as an unbroken one.
    With `replay`, a lone CUDA device runs the Python in `task` for the first few steps only.
    """
    device = hardware.device
    start_training(task.to(device))
    optimiser = build_optimiser(task, settings)
    scaler = torch.GradScaler(device.type, enabled=hardware.precision == torch.float16)
    history, done = torch.zeros(steps, 2, device=device), 0
    if checkpoint and checkpoint.exists():
        so_far = load_checkpoint(checkpoint, task, optimiser, scaler)
        done = len(so_far)
        history[:done] = so_far
    forward: Callable[..., tuple[Tensor, Tensor]] = task
    if world_size() > 1:
        forward = DistributedDataParallel(task, static_graph=True)
    if device.type == "cuda" and steps - done >= COMPILE_FROM_STEPS and has_triton():
        forward = torch.compile(forward)

    def gradients(*inputs: Tensor) -> tuple[Tensor, ...]:
        optimiser.zero_grad()
        with hardware.autocast():
            loss, outputs = forward(*inputs)
        scaler.scale(loss).backward()
        return loss.detach(), collapse_level(outputs)

    work: Work = Replayed(gradients) if replay and device.type == "cuda" and world_size() == 1 else gradients
    saved_at = time.monotonic()
    with stage(name, steps - done) as advance, tuned_kernels():
        for step in range(done, steps):
            rng = np.random.default_rng([seed, step, rank()])
            torch.manual_seed(rng.integers(2**62))
            optimiser.param_groups[0]["lr"] = rate_at(step, steps, settings)
            loss, level = work(*batches(step, rng))
            scaler.step(optimiser)
            scaler.update()

            history[step, 0] = loss
            history[step, 1] = level.lerp(history[step - 1, 1], SMOOTHING) if step else level
            if (step + 1) % STEPS_BETWEEN_LOOKS[device.type] and step + 1 < steps:
                continue
            advance(step + 1 - done, _describe(history[step], name, step))
            done = step + 1
            if checkpoint and rank() == 0 and time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                save_checkpoint(checkpoint, task, optimiser, scaler, history[:done])
                saved_at = time.monotonic()
    if checkpoint and rank() == 0:
        save_checkpoint(checkpoint, task, optimiser, scaler, history)
    task.eval().zero_grad()
    return history.cpu().numpy()


def build_optimiser(task: nn.Module, settings: TrainingSettings) -> torch.optim.Optimizer:
    weights = [weight for weight in task.parameters() if weight.requires_grad]
    if settings.optimiser == "sgd":
        sgd = torch.optim.SGD(weights, settings.rate, settings.momentum, weight_decay=settings.weight_decay, fused=True)
        # Fused SGD leaves its momentum uninitialised if float16 overflows in the first step.
        sgd.state.update({weight: {"momentum_buffer": torch.zeros_like(weight)} for weight in weights})
        return sgd
    return torch.optim.AdamW(
        weights, settings.rate, (settings.momentum, 0.999), weight_decay=settings.weight_decay, fused=True
    )


def rate_at(step: int, steps: int, settings: TrainingSettings) -> float:
    rising = int(settings.warmup * steps)
    if step < rising:
        return settings.rate * (step + 1) / (rising + 1)
    decayed = (step - rising) / (steps - rising) if settings.schedule == "cosine" else 0
    return settings.rate * (1 + math.cos(math.pi * decayed)) / 2


def _describe(row: Tensor, name: str, step: int) -> str:
    loss, level = row.tolist()
    if not math.isfinite(loss):
        raise UserError(
            f"{name} diverged: the loss was {loss} by step {step + 1}, and no model was written. "
            "Lower pretrain.rate or classifier.rate with --set, and add --overwrite."
        )
    return f"loss {loss:.3f}, collapse {level:.2f}"
