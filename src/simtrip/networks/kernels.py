"""Other ways to compute the same layers, for where PyTorch's own kernels train slowly on a CPU."""

from itertools import product
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from simtrip.networks import winograd

LARGEST_UNFOLDED = 3
"""Up to 3 × 3 outputs, oneDNN's bfloat16 kernel takes twice as long as a matrix product."""
FEWEST_POSITIONS = 256
"""With fewer in a batch, transforming the weights costs more than Winograd's way saves."""


class SmallMapConv(nn.Conv2d):
    """A padded 3 × 3 convolution that trains through matrix products where its maps are small."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and input.is_cpu):
            return super().forward(input)
        (count, channels, rows, columns), stride = input.shape, self.stride[0]
        if input.dtype == torch.bfloat16 and max(rows, columns) <= LARGEST_UNFOLDED * stride:
            return self._unfolded(input)
        plain = input.dtype == torch.float32 and not torch.is_autocast_enabled("cpu") and self.bias is None
        small = stride == 1 and rows == columns > 1 and FEWEST_POSITIONS / count <= rows * columns <= channels
        return winograd.convolve(input, self.weight) if plain and small else super().forward(input)

    def _unfolded(self, input: Tensor) -> Tensor:
        (rows, columns), stride = input.shape[2:], self.stride[0]
        padded = functional.pad(input.permute(0, 2, 3, 1), (0, 0, 1, 1, 1, 1))
        taps = [padded[:, i : i + rows : stride, j : j + columns : stride] for i, j in product(range(3), repeat=2)]
        weights = self.weight.permute(0, 2, 3, 1).flatten(1)
        return functional.linear(torch.cat(taps, 3), weights, self.bias).permute(0, 3, 1, 2)


def use_quick_kernels(body: nn.Module) -> None:
    """Changes no weight and no name."""
    for layer in body.modules():
        if type(layer) is nn.Conv2d and layer.stride in ((1, 1), (2, 2)):
            shape = (layer.kernel_size, layer.padding, layer.dilation, layer.groups, layer.padding_mode)
            if shape == ((3, 3), (1, 1), (1, 1), 1, "zeros"):
                layer.__class__ = SmallMapConv
        elif getattr(layer, "fused_attn", False):
            layer.register_forward_pre_hook(_choose_attention)


def _choose_attention(attention: Any, _: object) -> None:
    """On a CPU, fused attention takes two to four times as long to train as timm's plain products."""
    attention.fused_attn = not (attention.training and torch.is_autocast_enabled("cpu"))
