"""JumpNet2: score jumps with a half-size U-Net, and solve for whole counts."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from lightning_hdr.contracts import Estimate, ModuloSample
from lightning_hdr.errors import require
from lightning_hdr.networks.base import pad_to_multiple, stack_features
from lightning_hdr.networks.jump_scorer import LOGITS, JumpScorer, classifier, mean_scores, to_scores, turned_back
from lightning_hdr.networks.jumpnet_inputs import beat_planes, mosaic_planes, pixel_planes, slopes_of
from lightning_hdr.networks.tiles import Window, tile_on
from lightning_hdr.networks.unet import Residual, UNet, convolution

_TILE = 512
_BAND = 128  # The head's activations are the largest; in bands of this side squared, they stay in a CPU's cache.
_PIXEL_WIDTH = 32


class Features(NamedTuple):
    """What the U-Net makes of an image: `pixels` (B, 32, H, W), and `context` (B, C, H / 2, W / 2)."""

    pixels: Tensor
    context: Tensor


class Head(nn.Module):
    """Turns features into logits at full size, with 1 x 1 layers only."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.own = convolution(_PIXEL_WIDTH, width, 1, gain=1)
        self.spread = convolution(width, 4 * width, 1, gain=0.5)
        self.classify = classifier(width)

    def forward(self, pixels: Tensor, context: Tensor) -> Tensor:
        """Return (B, 7 classes, 3 kinds, 3 colours, H, W)."""
        batch, _, height, width = context.shape
        # A pixel shuffle and a sum in one pass, with the channels last.
        own = self.own(pixels).movedim(1, 3).reshape(batch, height, 2, width, 2, -1)
        spread = self.spread(context).movedim(1, 3).reshape(batch, height, width, 2, 2, -1)
        hidden = (own + spread.transpose(2, 3)).reshape(batch, 2 * height, 2 * width, -1)
        return self.classify(hidden.relu_().movedim(3, 1)).unflatten(1, LOGITS)


class JumpNet2(JumpScorer):
    """Scores each sample's jump to the right, its jump down and its count; a solver then finds whole counts.

    Args:
        widths: Channels at each level of the U-Net, from half size down; two to five levels.
    """

    reads_mosaics = True

    def __init__(self, widths: Sequence[int] = (48, 64, 96, 128)) -> None:
        super().__init__()
        require(1 < len(widths) <= 5, "JumpNet2 needs two to five widths")
        self.multiple = 2 ** len(widths)
        width = widths[0]
        self.read_pixels = convolution(32, _PIXEL_WIDTH, 1)
        self.read_mosaic = convolution(8, _PIXEL_WIDTH, 1, gain=0.5)
        self.read_mosaic.bias = None  # An RGB image gets nothing from this layer.
        self.context = nn.Sequential(
            convolution(_PIXEL_WIDTH, width, 2, 2, gain=1),
            Residual(width, normalised=True),
            UNet(widths, refined=3, normalised=True, plain_levels=0, normalised_mix=True),
        )
        self.head = Head(width)
        self.use_channels_last()

    def features(self, modulo: Tensor, period: int, peak: Tensor) -> Features:
        """Describe (B, 1, 3 or 4, H, W) sensor counts, padded for the U-Net. A fourth plane only adds evidence."""
        planes = pad_to_multiple(modulo, self.multiple) / period
        phase = planes[:, :3].expand(-1, 3, -1, -1)
        slopes = slopes_of(phase)
        pixels = self.read_pixels(
            stack_features([*pixel_planes(phase, slopes, period, peak), *beat_planes(phase, slopes)])
        )
        if planes.shape[1] == 4:
            pixels += self.read_mosaic(stack_features([mosaic_planes(planes[:, 1:2], planes[:, 3:])]))
        pixels = pixels.relu_()
        return Features(pixels, self.context(pixels))

    def forward(self, modulo: Tensor, period: int, peak: Tensor) -> Tensor:
        """Return the logits, (B, 7 classes, 3 kinds, 3 colours, H, W), as `solvers.regions` defines them."""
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
        return self.solved(sample, partial(self._evidence, sample), _TILE)
