"""SAFNet-S (Kong et al., ECCV 2024): the small SAFNet, whose refiner reads the warped frames."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from lightning_hdr.errors import require
from lightning_hdr.imaging.warp import warp
from lightning_hdr.networks.safnet_base import FLOW_UNIT, SelectiveAlignment, layer, residual_output
from lightning_hdr.networks.tiles import Window, tile_on, tiled

_HALO = 12  # The refiner's reach.


class SAFNetS(SelectiveAlignment):
    """It takes three frames. Its maps are the two outer frames' masks.

    Args:
        width: Channels of the encoder, and a third of the decoder's; the paper has 40.
        refiner: Channels of the refiner; the paper has 32.
    """

    tile = 384

    def __init__(self, width: int = 40, refiner: int = 32) -> None:
        super().__init__(width)
        require(refiner > 0, "SAFNet-S needs a refiner of positive width")
        dilated = (layer(refiner, refiner, dilation=dilation) for dilation in (1, 2, 4, 2, 1))
        self.refiner = nn.Sequential(layer(27, refiner), *dilated, residual_output(refiner))
        self.use_channels_last()

    def residual(self, images: Sequence[Tensor], flows: list[Tensor], masks: Tensor, merged: Tensor) -> Tensor:
        """See the base class."""
        aligned = [warp(images[0], flows[0]), images[1], warp(images[2], flows[1])]
        planes = [*aligned, *(flow / FLOW_UNIT for flow in flows), masks, merged]

        def refine(window: Window) -> Tensor:
            return self.refiner(torch.cat([plane[..., *window] for plane in planes], 1))

        return tiled(refine, merged.shape[2:], tile_on(merged.device, self.tile), _HALO)
