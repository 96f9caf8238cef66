"""A training step recorded as a CUDA graph. A GPU runs a small step faster than Python can launch its kernels."""

import warnings
from collections.abc import Callable

import torch
from torch import Tensor

Work = Callable[..., tuple[Tensor, ...]]

REHEARSALS = 3
"""Calls that run as they are, so that cuDNN has chosen its kernels before any is recorded."""


class Replayed:
    """Calls `work`, whose inputs keep their shapes. Each call overwrites the outputs and gradients of the last."""

    def __init__(self, work: Work) -> None:
        self.work, self.calls, self.waits = work, 0, False
        self.stream, self.graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        self.calls += 1
        if self.calls <= REHEARSALS:
            return self._rehearse(inputs)
        if self.waits:
            return self.work(*inputs)
        if self.calls == REHEARSALS + 1:
            self.inputs = [tensor.clone() for tensor in inputs]
            with torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local"):
                self.outputs = self.work(*self.inputs)
        for recorded, tensor in zip(self.inputs, inputs, strict=True):
            recorded.copy_(tensor)
        self.graph.replay()
        return self.outputs

    def _rehearse(self, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        """Also finds whether `work` reads a value back to the host, in which case it cannot be recorded."""
        torch.cuda.synchronize()
        with torch.cuda.stream(self.stream), warnings.catch_warnings(record=True, action="always") as warned:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                outputs = self.work(*inputs)
            finally:
                torch.cuda.set_sync_debug_mode("default")
        torch.cuda.synchronize()
        self.waits = any("called a synchronizing" in str(warning.message) for warning in warned)
        return outputs
