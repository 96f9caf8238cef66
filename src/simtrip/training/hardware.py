"""The device, and the fastest precision that it really has."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import psutil
import torch

from simtrip.errors import UserError

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: torch.dtype

    def autocast(self) -> torch.autocast:
        reduced = self.precision != torch.float32
        return torch.autocast(self.device.type, self.precision if reduced else None, enabled=reduced)

    def free_bytes(self) -> int:
        if self.device.type == "cuda":
            torch.cuda.empty_cache()
            return torch.cuda.mem_get_info(self.device)[0]
        return int(psutil.virtual_memory().available)

    def synchronise(self) -> None:
        if self.device.type != "cpu":
            getattr(torch, self.device.type).synchronize()

    def __str__(self) -> str:
        cpu = f"CPU ×{torch.get_num_threads()}"
        name = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else self.device.type
        return f"{cpu if name == 'cpu' else name}, {str(self.precision).removeprefix('torch.')}"


def find_hardware(device: str = "auto") -> Hardware:
    """`device` is `auto`, `cpu`, `cuda`, `cuda:N` or `mps`."""
    _keep_freed_memory()
    cards = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    present = ["cuda"] * bool(cards) + ["mps"] * torch.backends.mps.is_available() + ["cpu", *cards]
    if device not in ("auto", *present):
        raise UserError(f"This machine has no device {device}. Use one of auto, {', '.join(present)}.")
    name = present[0] if device == "auto" else device
    chosen = torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if name == "cuda" else name)
    if chosen.type == "cuda":
        torch.cuda.set_device(chosen)
        return Hardware(chosen, torch.bfloat16 if torch.cuda.get_device_capability()[0] >= 8 else torch.float16)
    return Hardware(chosen, torch.bfloat16 if chosen.type == "cpu" and _has_bfloat16() else torch.float32)


@contextmanager
def explaining_lack_of_memory(remedy: str = "Close other programs, or use --device cpu.") -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        # Only CUDA has an exception of its own. Apple's GPU and the CPU say so in a RuntimeError.
        said = any(words in str(error) for words in ("out of memory", "can't allocate memory", "not enough memory"))
        if said or isinstance(error, torch.OutOfMemoryError | MemoryError):
            raise UserError(f"The device ran out of memory. {remedy}") from None
        raise


@contextmanager
def tuned_kernels() -> Iterator[None]:
    """cuDNN tries its kernels anew on every shape, which only a shape that is used for many steps repays."""
    before, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, True
    try:
        yield
    finally:
        torch.backends.cudnn.benchmark = before


def _has_bfloat16() -> bool:
    """oneDNN also claims bfloat16 where it only emulates it, slowly, so the instructions are checked too."""
    return bool(
        torch.backends.mkldnn.is_available()
        and torch.cpu._is_avx512_bf16_supported()
        and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


@cache
def _keep_freed_memory() -> None:
    """By default glibc unmaps each freed activation, and the next step pays to fault it in again."""
    if platform.libc_ver()[0] == "glibc":
        for option in (M_TRIM_THRESHOLD, M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, 2**30)
