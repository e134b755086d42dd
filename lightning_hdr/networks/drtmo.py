"""DrTMO (Endo et al., SIGGRAPH Asia 2017): predict a bracket from one image, and merge it."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from lightning_hdr.errors import require
from lightning_hdr.imaging.brackets import linearise, triangle_weights
from lightning_hdr.imaging.tone import GAMMA, power
from lightning_hdr.networks.base import pad_to_multiple
from lightning_hdr.networks.single_image import SingleImage
from lightning_hdr.networks.tiles import tile_on, tiled

STEPS = 8
_TILE = 512


def stack_exposures(like: Tensor) -> Tensor:
    """Return the (1, 17) exposures of the predicted bracket over the input's: half a stop apart, darkest first."""
    return 2 ** (torch.arange(-STEPS, STEPS + 1, device=like.device)[None] / 2)


class ExposureNet(nn.Module):
    """A 2-D encoder and a 3-D decoder, whose first three steps grow an axis of eight exposures."""

    def __init__(self, width: int, levels: int) -> None:
        super().__init__()
        widths = [3, *(width << min(level, 3) for level in range(levels))]
        self.encoder, self.decoder = nn.ModuleList(), nn.ModuleList()
        for level, (inputs, outputs) in enumerate(pairwise(widths)):
            # The innermost level may hold one value per channel, which batch norm cannot take.
            norm = nn.BatchNorm2d(outputs) if 0 < level < levels - 1 else nn.Identity()
            self.encoder.append(nn.Sequential(nn.Conv2d(inputs, outputs, 4, 2, 1), norm, nn.LeakyReLU(0.2, True)))
        for step, (inputs, outputs) in enumerate(pairwise(widths[::-1])):
            kernel, stride = ((4, 4, 4), (2, 2, 2)) if step < 3 else ((3, 4, 4), (1, 2, 2))
            layer = nn.ConvTranspose3d(2 * inputs if step else inputs, outputs, kernel, stride, 1)
            last = step == levels - 1
            self.decoder.append(layer if last else nn.Sequential(layer, nn.BatchNorm3d(outputs), nn.ReLU(True)))

    def forward(self, coded: Tensor) -> Tensor:
        """Map a (B, 3, H, W) frame to (B, 8, 3, H, W) frames, each half a stop further from it."""
        skips = [coded]
        for block in self.encoder:
            skips.append(block(skips[-1]))
        features = self.decoder[0](skips.pop()[:, :, None])
        for block in self.decoder[1:]:
            skip = skips.pop()[:, :, None].expand_as(features)
            features = block(torch.cat([features, skip], 1))
        return (features.float() + coded[:, :, None]).sigmoid().transpose(1, 2)


class DrTMO(SingleImage):
    """One network for darker frames and one for brighter ones.

    Args:
        width: Channels of the first level; the paper has 64.
        levels: Halvings, 3 or more. The paper's 9 take its 512-pixel input down to one pixel.
    """

    def __init__(self, width: int = 8, levels: int = 5) -> None:
        super().__init__()
        require(width > 0 and 3 <= levels <= 9, "DrTMO needs a positive width and 3 to 9 levels")
        self.multiple = 2**levels
        # Its reach; beyond six levels that would multiply the work, so tiles then see one coarsest pixel around them.
        self.halo = self.multiple * (3 if levels <= 6 else 1)
        self.darker, self.brighter = (ExposureNet(width, levels) for _ in range(2))

    def stack(self, image: Tensor) -> Tensor:
        """Return the (B, 17, 3, H, W) coded bracket, with the input in the middle."""
        coded = pad_to_multiple(power(image, 1 / GAMMA), self.multiple)
        frames = torch.cat([self.darker(coded).flip(1), coded[:, None], self.brighter(coded)], 1)
        return frames[..., : image.shape[2], : image.shape[3]]

    def _merged(self, image: Tensor) -> Tensor:
        frames = self.stack(image)
        return (triangle_weights(frames) * linearise(frames, stack_exposures(frames))).sum(1)

    def forward(self, image: Tensor) -> Tensor:
        """Return (B, 3, H, W) HDR on the input's scale, up to 16."""
        return tiled(
            lambda window: self._merged(image[..., *window]), image.shape[2:], tile_on(image.device, _TILE), self.halo
        )
