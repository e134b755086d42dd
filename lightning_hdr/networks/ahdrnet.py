"""AHDRNet (Yan et al., CVPR 2019): attention on the outer frames, then dilated dense blocks at full size."""

from types import MappingProxyType

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lightning_hdr.contracts import Maps
from lightning_hdr.networks.base import densely
from lightning_hdr.networks.dilated import DilatedConv
from lightning_hdr.networks.fixed_bracket import DirectMerger


class DilatedDenseBlock(nn.Module):
    """Six densely joined layers of dilation 2 and a 1 x 1, added to their input."""

    def __init__(self, width: int, growth: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(DilatedConv(width + index * growth, growth, dilation=2) for index in range(6))
        self.output = nn.Conv2d(width + 6 * growth, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        """Keep the shape (B, width, H, W)."""
        return features + self.output(densely(self.layers, features))


class AHDRNet(DirectMerger):
    """Its maps are each outer frame's attention, averaged over the channels.

    Args:
        width: Channels; the paper has 64. The dense blocks grow by half of it.
        frames: Frames per bracket. The middle one is the reference.
        residual: As in `AttenDense`; not in the paper.
        linear_end: Whether no activation stands between the last two layers, as in the authors' release.
    """

    added_settings = MappingProxyType({"linear_end": False})
    multiple = 1
    halo = 44
    tile = 512

    def __init__(self, width: int = 64, frames: int = 3, residual: bool = False, linear_end: bool = True) -> None:
        super().__init__(width, frames, residual)
        self.linear_end = linear_end
        self.encode = nn.Sequential(DilatedConv(6, width), nn.LeakyReLU(inplace=True))
        self.attention = nn.ModuleList(
            nn.Sequential(
                DilatedConv(2 * width, 2 * width),
                nn.LeakyReLU(inplace=True),
                DilatedConv(2 * width, width),
                nn.Sigmoid(),
            )
            for _ in range(frames - 1)
        )
        self.fuse = DilatedConv(frames * width, width)
        self.blocks = nn.ModuleList(DilatedDenseBlock(width, max(1, width // 2)) for _ in range(3))
        self.join = nn.Sequential(nn.Conv2d(3 * width, width, 1), DilatedConv(width, width))
        self.last = DilatedConv(width, width)
        self.output = self.output_layer(width, 3)
        self.use_channels_last()

    def logits(self, inputs: list[Tensor]) -> tuple[Tensor, Maps]:
        """See the base class."""
        encoded = [self.encode(each) for each in inputs]
        middle = self.frames // 2
        maps = {}
        outer = (index for index in range(self.frames) if index != middle)
        for index, attend in zip(outer, self.attention, strict=True):
            attention = attend(torch.cat([encoded[index], encoded[middle]], 1))
            encoded[index] = encoded[index] * attention
            maps[f"attention_{index + 1}"] = attention.detach().mean(1)
        stages = [self.fuse(torch.cat(encoded, 1))]
        for block in self.blocks:
            stages.append(block(stages[-1]))
        features = self.last(self.join(torch.cat(stages[1:], 1)) + encoded[middle])
        return self.output(features if self.linear_end else F.leaky_relu_(features)), maps
