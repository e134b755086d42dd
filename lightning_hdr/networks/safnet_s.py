"""SAFNet-S (Kong et al., ECCV 2024): learned flow and masks at half size, a weighted merge, and a refiner."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lightning_hdr.contracts import BracketSample, Estimate
from lightning_hdr.imaging.brackets import linearise
from lightning_hdr.imaging.warp import resize_flow, warp
from lightning_hdr.networks.dilated import DilatedConv
from lightning_hdr.networks.fixed_bracket import FixedBracket
from lightning_hdr.networks.tiles import Window, tile_on, tiled

_TILE, _HALO = 384, 12


def _layer(inputs: int, outputs: int, stride: int = 1, dilation: int = 1, groups: int = 1) -> nn.Sequential:
    return nn.Sequential(DilatedConv(inputs, outputs, stride, dilation, groups), nn.PReLU(outputs))


class SAFNetS(FixedBracket):
    """It takes three frames. Its maps are the two outer frames' masks.

    Args:
        width: Channels of the encoder, and a third of the decoder's; the paper has 40.
        refiner: Channels of the refiner; the paper has 32.
    """

    def __init__(self, width: int = 40, refiner: int = 32) -> None:
        super().__init__(min(width, refiner), 3)
        wide = 3 * width
        self.encoder = nn.ModuleList(
            nn.Sequential(_layer(inputs, width, 2), _layer(width, width)) for inputs in (6, width, width, width)
        )
        grouped = (nn.Sequential(_layer(wide, wide, groups=3), nn.ChannelShuffle(3)) for _ in range(3))
        self.decoder = nn.Sequential(
            _layer(wide + 6, wide), *grouped, _layer(wide, wide), nn.ConvTranspose2d(wide, 6, 4, 2, 1)
        )
        dilated = (_layer(refiner, refiner, dilation=dilation) for dilation in (1, 2, 4, 2, 1))
        self.refiner = nn.Sequential(_layer(27, refiner), *dilated, nn.Conv2d(refiner, 3, 3, padding=1))
        for weight in self.refiner[-1].parameters():  # A random linear residual would drown the shadows.
            nn.init.zeros_(weight)
        self.use_channels_last()

    def _motion(self, images: tuple[Tensor, ...]) -> tuple[list[Tensor], Tensor]:
        """Return the flows into the dark and the bright frame, and their (B, 2, H, W) masks."""
        size, pyramids = images[0].shape[2:], []
        for image in images:
            levels = [F.interpolate(image, [(side + 31) // 32 * 16 for side in size], mode="bilinear")]
            for block in self.encoder:
                levels.append(block(levels[-1]))
            pyramids.append(levels[:0:-1])
        state = images[0].new_zeros(len(images[0]), 6, *pyramids[0][0].shape[2:])
        doubling = state.new_tensor([2, 2, 2, 2, 1, 1])[:, None, None]
        for dark, middle, bright in zip(*pyramids, strict=True):
            change = self.decoder(torch.cat([warp(dark, state[:, :2]), middle, warp(bright, state[:, 2:4]), state], 1))
            state = change + doubling * F.interpolate(state, scale_factor=2.0, mode="bilinear")
        masks = F.interpolate(state[:, 4:], size, mode="bilinear").sigmoid()
        return [resize_flow(state[:, start : start + 2], size) for start in (0, 2)], masks

    def merge(self, frames: Tensor, exposures: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the refined and the merged (B, 3, H, W) radiance, not clipped, and the masks."""
        images = torch.cat([linearise(frames, exposures), frames], 2).unbind(1)
        flows, masks = self._motion(images)
        dark, middle, bright = warp(images[0], flows[0]), images[1], warp(images[2], flows[1])
        ramp = 2 * frames[:, 1] - 1
        from_dark, from_bright = ramp.clamp_min(0) * masks[:, :1], (-ramp).clamp_min(0) * masks[:, 1:]
        merged = from_dark * dark[:, :3] + (1 - from_dark - from_bright) * middle[:, :3] + from_bright * bright[:, :3]
        planes = [dark, middle, bright, *(flow / 20 for flow in flows), masks, merged]

        def refine(window: Window) -> Tensor:
            return self.refiner(torch.cat([plane[..., *window] for plane in planes], 1))

        return merged + tiled(refine, merged.shape[2:], tile_on(merged.device, _TILE), _HALO), merged, masks

    def forward(self, frames: Tensor, exposures: Tensor) -> Tensor:
        """Return the (B, 3, H, W) radiance in [0, 1]."""
        return self.merge(frames, exposures)[0].clamp(0, 1)

    def estimate(self, sample: BracketSample) -> Estimate:
        """Merge."""
        self.check(sample)
        refined, _, masks = self.merge(sample.frames, sample.exposures)
        return Estimate(refined.clamp(0, 1), {"mask_1": masks[:, 0], "mask_3": masks[:, 1]})
