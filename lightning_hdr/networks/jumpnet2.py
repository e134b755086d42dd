"""JumpNet2: score jumps with a half-size U-Net, and solve for whole counts."""

from collections.abc import Sequence
from functools import partial
from types import MappingProxyType
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lightning_hdr.contracts import Estimate, ModuloSample
from lightning_hdr.errors import require
from lightning_hdr.networks.base import pad_to_multiple, stack_features
from lightning_hdr.networks.jump_scorer import (
    LOGITS,
    JumpScorer,
    classifier,
    mean_scores,
    to_scores,
    turned_back,
    unless_clipped,
)
from lightning_hdr.networks.jumpnet_inputs import beat_planes, mosaic_planes, pixel_planes, slopes_of
from lightning_hdr.networks.tiles import WHOLE, Window, tile_on, tiled
from lightning_hdr.networks.unet import Residual, UNet, add_in_place, convolution

_TILE = 512
# The full-size layers run in parts that stay in a CPU's cache.
_READ_TILE = 176
_BAND = 128  # A band of the head has this side squared.
_REACH = 2  # How far from a pixel its input planes read.


class Features(NamedTuple):
    """What the U-Net makes of an image: `pixels` (B, P, H, W), and `context` (B, C, H / 2, W / 2)."""

    pixels: Tensor
    context: Tensor


class Head(nn.Module):
    """Turns features into logits at full size, with 1 x 1 layers only."""

    def __init__(self, pixel_width: int, width: int, normalised: bool) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(width) if normalised else nn.Identity()
        self.own = convolution(pixel_width, width, 1, gain=1)
        self.spread = convolution(width, 4 * width, 1, gain=0.5)
        self.classify = classifier(width)

    def forward(self, pixels: Tensor, context: Tensor) -> Tensor:
        """Return (B, 7 classes, 3 kinds, 3 colours, H, W)."""
        batch, _, height, width = context.shape
        # A pixel shuffle and a sum in one pass, with the channels last.
        own = self.own(pixels).movedim(1, 3).reshape(batch, height, 2, width, 2, -1)
        spread = self.spread(self.norm(context)).movedim(1, 3).reshape(batch, height, width, 2, 2, -1)
        hidden = add_in_place(own, spread.transpose(2, 3)).reshape(batch, 2 * height, 2 * width, -1)
        # A 64th output, which is dropped, makes this layer over twice as quick as it is with 63.
        kernel, bias = (torch.cat([each, each[:1]]) for each in self.classify.parameters())
        return F.conv2d(hidden.relu_().movedim(3, 1), kernel, bias)[:, :-1].unflatten(1, LOGITS)


class JumpNet2(JumpScorer):
    """Scores each sample's jump to the right, its jump down and its count; a solver then finds whole counts.

    Args:
        widths: Channels at each level of the U-Net, from half size down; two to five levels.
        pixel_width: Channels of the 1 x 1 layer that reads the image at full size.
        normalised_head: Whether the U-Net's output has batch norm, which keeps the head's units alive under Muon.
    """

    reads_mosaics = True
    added_settings = MappingProxyType({"pixel_width": 32, "normalised_head": False})

    def __init__(
        self, widths: Sequence[int] = (48, 64, 96, 128), pixel_width: int = 32, normalised_head: bool = True
    ) -> None:
        super().__init__()
        require(1 < len(widths) <= 5, "JumpNet2 needs two to five widths")
        self.multiple = 2 ** len(widths)
        width = widths[0]
        self.read_pixels = convolution(32, pixel_width, 1)
        self.read_mosaic = convolution(8, pixel_width, 1, gain=0.5)
        self.read_mosaic.bias = None  # An RGB image gets nothing from this layer.
        self.context = nn.Sequential(
            convolution(pixel_width, width, 2, 2, gain=1),
            Residual(width, normalised=True),
            UNet(widths, refined=3, normalised=True, plain_levels=0, normalised_mix=True),
        )
        self.head = Head(pixel_width, width, normalised_head)
        self.use_channels_last()

    def _read(self, planes: Tensor, period: int, peak: Tensor, is_mosaic: Tensor | None) -> Tensor:
        """Return the full-size features of (B, 1, 3 or 4, H, W) planes in periods."""
        phase = planes[:, :3].expand(-1, 3, -1, -1)
        slopes = slopes_of(phase)
        inputs = [*pixel_planes(phase, slopes, period, peak), *beat_planes(phase, slopes)]
        pixels = self.read_pixels(stack_features(inputs))
        if is_mosaic is not None:
            pixels += self.read_mosaic(stack_features([mosaic_planes(planes[:, 1:2], planes[:, 3:]) * is_mosaic]))
        return pixels.relu_()

    def features(self, modulo: Tensor, period: int, peak: Tensor) -> Features:
        """Describe (B, 1, 3 or 4, H, W) sensor counts, padded for the U-Net. A fourth plane only adds evidence."""
        planes = pad_to_multiple(modulo, self.multiple) / period
        # An RGB image joins a batch of mosaics by repeating its green.
        is_mosaic = (planes[:, 1:2] != planes[:, 3:]).any((1, 2, 3), keepdim=True) if planes.shape[1] == 4 else None

        def read(window: Window) -> Tensor:
            return self._read(planes[..., *window], period, peak, is_mosaic)

        size = planes.shape[2:]
        pixels = read(WHOLE) if self.training else tiled(read, size, tile_on(planes.device, _READ_TILE), _REACH)
        return Features(pixels, self.context(pixels))

    def forward(self, modulo: Tensor, period: int, peak: Tensor) -> Tensor:
        """Return the logits, (B, 7 classes, 3 kinds, 3 colours, H, W), as `solvers.jump_scores` defines them."""
        return self.head(*self.features(modulo, period, peak))[..., : modulo.shape[2], : modulo.shape[3]]

    def _scores(self, modulo: Tensor, period: int, peak: Tensor) -> Tensor:
        """Return the int8 scores of the first three planes, or of a grey image's one."""
        features, channels = self.features(modulo, period, peak), modulo.shape[1]
        batch, _, height, width = features.pixels.shape
        scores = modulo.new_empty(batch, height, width, *LOGITS[:2], min(channels, 3), dtype=torch.int8)
        scores = scores.movedim((1, 2), (-2, -1))
        rows = max(1, tile_on(modulo.device, _BAND) ** 2 // (2 * width))
        bands = features.pixels.split(2 * rows, 2), features.context.split(rows, 2), scores.split(2 * rows, -2)
        for pixels, context, band in zip(*bands, strict=True):
            band.copy_(to_scores(self.head(pixels, context), channels))
        return scores[..., : modulo.shape[2], : modulo.shape[3]]

    def _evidence(self, sample: ModuloSample, window: Window) -> Tensor:
        modulo = sample.modulo[..., *window]
        scores = self._scores(modulo, sample.period, sample.peak)
        if modulo.shape[1] < 4:
            return scores
        # In the transposed mosaic, the two greens change places.
        other = turned_back(self._scores(modulo[:, [0, 3, 2, 1]].mT, sample.period, sample.peak))
        mean_scores(scores[:, :, :, ::2], other[:, :, :, ::2])
        return torch.cat([scores, other[:, :, :, 1:2]], 3)

    def estimate(self, sample: ModuloSample) -> Estimate:
        """Unwrap. The map `confidence` is near 1 where the solver was sure."""
        return unless_clipped(sample, self.solved(sample, partial(self._evidence, sample), _TILE))
