"""ExpandNet (Marnerides et al., Eurographics 2018): a local, a dilated and a global branch."""

from itertools import pairwise
from types import MappingProxyType

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lightning_hdr.errors import require
from lightning_hdr.imaging.tone import GAMMA, power
from lightning_hdr.networks.dilated import DilatedConv
from lightning_hdr.networks.single_image import SingleImage
from lightning_hdr.networks.tiles import Window, tile_on, tiled

_TILE, _HALO = 512, 8


def _branch(widths: list[int], stride: int = 1, dilation: int = 1) -> nn.Sequential:
    layers = (DilatedConv(inputs, outputs, stride, dilation) for inputs, outputs in pairwise(widths))
    return nn.Sequential(*(nn.Sequential(layer, nn.SELU(True)) for layer in layers))


class ExpandNet(SingleImage):
    """Its output is the HDR image over its maximum.

    Args:
        width: Channels; the paper has 64.
        linear_ends: Whether the dilated and the global branch end without an activation, as the authors' do.
        stretched: Whether each photograph is first stretched to fill [0, 1], as the authors' command does.
    """

    added_settings = MappingProxyType({"linear_ends": False, "stretched": False})

    def __init__(self, width: int = 16, linear_ends: bool = True, stretched: bool = False) -> None:
        super().__init__()
        require(width > 0, "ExpandNet needs a positive width")
        self.stretched = stretched
        self.local = _branch([3, width, 2 * width])
        self.dilated = _branch([3, *[width] * 4], dilation=2)
        self.whole = nn.Sequential(_branch([3, *[width] * 6], stride=2), nn.Conv2d(width, width, 4), nn.SELU(True))
        if linear_ends:
            del self.dilated[-1][-1], self.whole[-1]  # type: ignore[index, union-attr, unused-ignore]
        self.fuse = nn.Sequential(nn.Conv2d(4 * width, width, 1), nn.SELU(True), nn.Conv2d(width, 3, 1))
        self.use_channels_last()

    def forward(self, image: Tensor) -> Tensor:
        """Return (B, 3, H, W) in [0, 1]."""
        coded = power(image, 1 / GAMMA).contiguous(memory_format=torch.channels_last)
        if self.stretched:
            coded = coded - coded.amin((1, 2, 3), keepdim=True)
            coded = coded / coded.amax((1, 2, 3), keepdim=True).clamp_min(1e-6)
        summary = self.whole(F.interpolate(coded, (256, 256), mode="bilinear"))

        def expand(window: Window) -> Tensor:
            part = coded[..., *window]
            branches = [self.local(part), self.dilated(part), summary.expand(-1, -1, *part.shape[2:])]
            return self.fuse(torch.cat(branches, 1)).float().sigmoid()

        return tiled(expand, image.shape[2:], tile_on(image.device, _TILE), _HALO)
