"""LTrans, the light transformer of UKSSL (Ren et al.)."""

import torch
from timm.layers import resample_abs_pos_embed
from timm.models.vision_transformer import Block
from torch import Tensor, nn

PATCH, WIDTH, HEADS = 6, 64, 4


class LTrans(nn.Module):
    """Patches, a class token, learned positions and pre-norm transformer layers, named as timm's models are."""

    num_prefix_tokens = 1

    def __init__(self, size: int, channels: int = 3, depth: int = 1) -> None:
        super().__init__()
        self.patch_embed = nn.Conv2d(channels, WIDTH, PATCH, stride=PATCH)
        self.cls_token = nn.Parameter(torch.zeros(1, 1, WIDTH))
        self.pos_embed = nn.Parameter(0.02 * torch.randn(1, 1 + (size // PATCH) ** 2, WIDTH))
        self.blocks = nn.Sequential(*(Block(WIDTH, HEADS, mlp_ratio=2, qkv_bias=True) for _ in range(depth)))

    def forward_features(self, images: Tensor) -> Tensor:
        """`[batch, channels, size, size]` to `[batch, 1 + patches, 64]`."""
        grid = self.patch_embed(images)
        patches, positions = (
            grid.flatten(2).transpose(1, 2),
            resample_abs_pos_embed(self.pos_embed, list(grid.shape[2:])),
        )
        tokens = torch.cat([self.cls_token.expand(patches.shape[0], -1, -1).to(patches.dtype), patches], dim=1)
        return self.blocks(tokens + positions.to(tokens.dtype))
