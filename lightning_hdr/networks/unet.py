"""The small U-Net behind JumpNet and FlowMerge."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import fuse_conv_bn_weights


def convolution(inputs: int, outputs: int, size: int, stride: int = 1, gain: float = 2**0.5) -> nn.Conv2d:
    """Return a convolution that multiplies the spread of its input by `gain`; the default suits a ReLU."""
    layer = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2)
    nn.init.normal_(layer.weight, std=gain / (inputs * size**2) ** 0.5)
    nn.init.zeros_(layer.bias)  # type: ignore[arg-type]
    return layer


def add_in_place(own: Tensor, other: Tensor) -> Tensor:
    """Return the sum. Where no gradient is recorded, it replaces `own`, as fresh memory is slow to get."""
    return own + other if torch.is_grad_enabled() or torch.compiler.is_compiling() else own.add_(other)


def _with_norm(layer: nn.Module, norm: nn.Module, features: Tensor) -> Tensor:
    """Return `norm(layer(features))` for a 3 x 3 layer. In inference the norm joins the kernel, to save a pass."""
    if norm.training or torch.is_grad_enabled() or not isinstance(norm, nn.BatchNorm2d):
        return norm(layer(features))
    kernel, bias = layer.parameters()
    mean, variance = norm.get_buffer("running_mean"), norm.get_buffer("running_var")
    kernel, bias = fuse_conv_bn_weights(kernel, bias, mean, variance, norm.eps, norm.weight, norm.bias)
    return F.conv2d(features, kernel, bias, padding=1)


class Residual(nn.Module):
    """Two 3 x 3 convolutions added to their input, with batch norm between them if `normalised`."""

    def __init__(self, width: int, normalised: bool = False) -> None:
        super().__init__()
        self.first = convolution(width, width, 3)
        self.norm = nn.BatchNorm2d(width) if normalised else nn.Identity()
        self.second = convolution(width, width, 3, gain=0.3)

    def forward(self, features: Tensor) -> Tensor:
        """Keep the shape (B, width, H, W)."""
        return self.second(_with_norm(self.first, self.norm, features).relu_()).add_(features)


def _add_doubled(fine: Tensor, coarse: Tensor) -> Tensor:
    """Add each coarse pixel to its four fine ones.

    `interpolate` would cost a pass more, and `torch.compile` loses its gradient here on a CPU (torch 2.13).
    """
    batch, channels, height, width = coarse.shape
    squares = fine.permute(0, 2, 3, 1).reshape(batch, height, 2, width, 2, channels)
    total = add_in_place(squares, coarse.permute(0, 2, 3, 1)[:, :, None, :, None])
    return total.reshape(batch, 2 * height, 2 * width, channels).permute(0, 3, 1, 2)


class UNet(nn.Module):
    """One level per width, each half the size of the last.

    Once trained, an output depends only on nearby inputs, so tiles join exactly.
    The first level, where work costs most, is left to the caller. The `refined` finest levels
    get a residual block on the way up. With `normalised`, the blocks below the `plain_levels` finest levels
    have batch norm: without it, Muon drives nearly all of their units below zero for good. With `normalised_mix`, so
    have the layers that mix two levels.
    """

    def __init__(
        self,
        widths: Sequence[int],
        refined: int = 0,
        normalised: bool = False,
        plain_levels: int = 2,
        normalised_mix: bool = False,
    ) -> None:
        super().__init__()
        steps = list(pairwise(widths))
        self.multiple = 2 ** len(steps)
        self.down = nn.ModuleList(
            nn.Sequential(
                convolution(fine, coarse, 2, 2, gain=1), Residual(coarse, normalised and level >= plain_levels)
            )
            for level, (fine, coarse) in enumerate(steps, 1)
        )
        self.mix = nn.ModuleList(convolution(width, width, 3, gain=0.7) for width in widths[1:-1])
        self.mix_norms = nn.ModuleList(
            nn.BatchNorm2d(width) if normalised_mix else nn.Identity() for width in widths[1:-1]
        )
        self.up = nn.ModuleList(convolution(coarse, fine, 1, gain=0.5) for fine, coarse in steps)
        self.refine = nn.ModuleList(
            Residual(width, normalised and level >= plain_levels)
            for level, width in enumerate(widths[: min(refined, len(steps))])
        )

    def forward(self, features: Tensor) -> Tensor:
        """Add context to (B, widths[0], H, W) features, whose sides divide by `multiple`; they may be overwritten."""
        skips = []
        for down in self.down:
            skips.append(features)
            features = down(features)
        for level in reversed(range(len(skips))):
            features = _add_doubled(skips[level], self.up[level](features))
            if level:
                mixed = _with_norm(self.mix[level - 1], self.mix_norms[level - 1], features)
                features = add_in_place(features, mixed.relu_())
            if level < len(self.refine):
                features = self.refine[level](features)
        return features
