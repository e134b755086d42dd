"""The full SAFNet (Kong et al., ECCV 2024), whose refiner warps the outer frames' features."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from lightning_hdr.errors import require
from lightning_hdr.imaging.warp import warp
from lightning_hdr.networks.dilated import DilatedConv
from lightning_hdr.networks.safnet_base import FLOW_UNIT, SelectiveAlignment, layer, residual_output
from lightning_hdr.networks.tiles import Window, tile_on, tiled

_TILE = 512
_HALO = 24  # The refiner reaches 23 pixels.


class _Block(nn.Module):
    """Two dilated layers added to their input, then a PReLU."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.first = layer(width, width, dilation=dilation)
        self.second = DilatedConv(width, width, dilation=dilation)
        self.activation = nn.PReLU(width)

    def forward(self, features: Tensor) -> Tensor:
        return self.activation(features + self.second(self.first(features)))


class SAFNet(SelectiveAlignment):
    """It takes three frames. Its maps are the two outer frames' masks.

    Args:
        width: Channels of the encoder, and a third of the decoder's; the paper has 40.
        refiner: Channels of the refiner, a multiple of 4; the paper has 80.
    """

    def __init__(self, width: int = 40, refiner: int = 80) -> None:
        super().__init__(width)
        require(refiner > 0 and refiner % 4 == 0, "SAFNet's refiner must be a positive multiple of 4")
        self.readers = nn.ModuleList(
            nn.Sequential(layer(inputs, outputs), layer(outputs, outputs))
            for inputs, outputs in ((6, refiner // 4), (15, refiner // 2), (6, refiner // 4))
        )
        blocks = (_Block(refiner, dilation) for dilation in (1, 2, 4, 2, 1))
        self.refiner = nn.Sequential(*blocks, residual_output(refiner))
        self.use_channels_last()

    def residual(self, images: Sequence[Tensor], flows: list[Tensor], masks: Tensor, merged: Tensor) -> Tensor:
        """See the base class."""
        read_dark, read_middle, read_bright = self.readers
        dark = warp(read_dark(images[0]), flows[0])
        bright = warp(read_bright(images[2]), flows[1])
        planes = [images[1], *(flow / FLOW_UNIT for flow in flows), masks, merged]

        def refine(window: Window) -> Tensor:
            middle = read_middle(torch.cat([plane[..., *window] for plane in planes], 1))
            return self.refiner(torch.cat([dark[..., *window], middle, bright[..., *window]], 1))

        return tiled(refine, merged.shape[2:], tile_on(merged.device, _TILE), _HALO)
