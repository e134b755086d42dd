"""What both SAFNets (Kong et al., ECCV 2024) share: learned flow and masks at half size, and a weighted merge."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lightning_hdr.contracts import BracketSample, Estimate
from lightning_hdr.imaging.brackets import linearise
from lightning_hdr.imaging.warp import resize_flow, warp
from lightning_hdr.networks.dilated import DilatedConv
from lightning_hdr.networks.fixed_bracket import FixedBracket

FLOW_UNIT = 20
"""The refiners see flows in units of this many pixels."""


def layer(inputs: int, outputs: int, stride: int = 1, dilation: int = 1, groups: int = 1) -> nn.Sequential:
    """Return a 3 x 3 convolution and a PReLU."""
    return nn.Sequential(DilatedConv(inputs, outputs, stride, dilation, groups), nn.PReLU(outputs))


def residual_output(width: int) -> nn.Conv2d:
    """Return a refiner's last layer. It starts at zero, as a random linear residual would drown the shadows."""
    output = nn.Conv2d(width, 3, 3, padding=1)
    for weight in output.parameters():
        nn.init.zeros_(weight)
    return output


class SelectiveAlignment(FixedBracket):
    """A merger of three frames, whose maps are the two outer frames' masks. A subclass implements `residual`."""

    def __init__(self, width: int) -> None:
        super().__init__(width, 3)
        wide = 3 * width
        self.encoder = nn.ModuleList(
            nn.Sequential(layer(inputs, width, 2), layer(width, width)) for inputs in (6, width, width, width)
        )
        grouped = (nn.Sequential(layer(wide, wide, groups=3), nn.ChannelShuffle(3)) for _ in range(3))
        self.decoder = nn.Sequential(
            layer(wide + 6, wide), *grouped, layer(wide, wide), nn.ConvTranspose2d(wide, 6, 4, 2, 1)
        )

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

    def residual(self, images: Sequence[Tensor], flows: list[Tensor], masks: Tensor, merged: Tensor) -> Tensor:
        """Return what is added to the (B, 3, H, W) merge. Each image is a frame's linear and coded channels."""
        raise NotImplementedError

    def merge(self, frames: Tensor, exposures: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the refined and the merged (B, 3, H, W) radiance, not clipped, and the masks."""
        radiance = linearise(frames, exposures)
        images = torch.cat([radiance, frames], 2).unbind(1)
        flows, masks = self._motion(images)
        ramp = 2 * frames[:, 1] - 1
        from_dark = ramp.clamp_min(0) * masks[:, :1]
        from_bright = (-ramp).clamp_min(0) * masks[:, 1:]
        merged = (
            from_dark * warp(radiance[:, 0], flows[0])
            + (1 - from_dark - from_bright) * radiance[:, 1]
            + from_bright * warp(radiance[:, 2], flows[1])
        )
        return merged + self.residual(images, flows, masks, merged), merged, masks

    def forward(self, frames: Tensor, exposures: Tensor) -> Tensor:
        """Return the (B, 3, H, W) radiance in [0, 1]."""
        return self.merge(frames, exposures)[0].clamp(0, 1)

    def estimate(self, sample: BracketSample) -> Estimate:
        """Merge."""
        self.check(sample)
        refined, _, masks = self.merge(sample.frames, sample.exposures)
        return Estimate(refined.clamp(0, 1), {"mask_1": masks[:, 0], "mask_3": masks[:, 1]})
