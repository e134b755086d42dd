"""SAFNet-S (Kong et al., ECCV 2024) with random weights, built from its published structure, as a timing peer."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lightning_hdr.imaging.warp import pixel_grid


def _layer(inputs: int, outputs: int, stride: int = 1, dilation: int = 1, groups: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation, groups), nn.PReLU(outputs))


def _warp(image: Tensor, flow: Tensor) -> Tensor:
    scale = 2 / (flow.new_tensor(flow.shape[:1:-1]) - 1)
    return F.grid_sample(
        image, (flow + pixel_grid(flow)).permute(0, 2, 3, 1) * scale - 1, padding_mode="border", align_corners=True
    )


class SAFNetS(nn.Module):
    """Coarse-to-fine flow and masks at half size, a weighted merge, and a full-size refiner."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(nn.Sequential(_layer(width, 40, 2), _layer(40, 40)) for width in (6, 40, 40, 40))
        grouped = (nn.Sequential(_layer(120, 120, groups=3), nn.ChannelShuffle(3)) for _ in range(3))
        self.decoder = nn.Sequential(_layer(126, 120), *grouped, _layer(120, 120), nn.ConvTranspose2d(120, 6, 4, 2, 1))
        dilated = (_layer(32, 32, dilation=dilation) for dilation in (1, 2, 4, 2, 1))
        self.refiner = nn.Sequential(_layer(27, 32), *dilated, nn.Conv2d(32, 3, 3, padding=1))

    def forward(self, frames: Tensor, exposures: Tensor) -> Tensor:
        """Merge (B, 3, 3, H, W) coded frames with (B, 3) exposures to (B, 3, H, W)."""
        size = frames.shape[3:]
        images = torch.cat([frames**2.2 / exposures[..., None, None, None], frames], 2).unbind(1)
        pyramids = []
        for image in images:
            levels = [F.interpolate(image, [-(-side // 32) * 16 for side in size], mode="bilinear")]
            for block in self.encoder:
                levels.append(block(levels[-1]))
            pyramids.append(levels[:0:-1])
        state = torch.zeros_like(pyramids[0][0][:, :6])
        for dark, middle, bright in zip(*pyramids, strict=True):
            change = self.decoder(
                torch.cat([_warp(dark, state[:, :2]), middle, _warp(bright, state[:, 2:4]), state], 1)
            )
            state = change + F.interpolate(state, scale_factor=2.0, mode="bilinear")
        flows, masks = F.interpolate(state, size, mode="bilinear").split([4, 2], 1)
        masks, dark, bright = masks.sigmoid(), _warp(images[0], flows[:, :2]), _warp(images[2], flows[:, 2:])
        ramp = 2 * frames[:, 1] - 1
        weights = ramp.clamp_min(0) * masks[:, :1], (-ramp).clamp_min(0) * masks[:, 1:]
        merged = (
            weights[0] * dark[:, :3] + (1 - weights[0] - weights[1]) * images[1][:, :3] + weights[1] * bright[:, :3]
        )
        return (merged + self.refiner(torch.cat([dark, images[1], bright, flows, masks, merged], 1))).clamp(0, 1)
