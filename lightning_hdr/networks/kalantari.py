"""Kalantari and Ramamoorthi (SIGGRAPH 2017): align by optical flow, then let a small network merge."""

from typing import Literal

import torch
from torch import Tensor, nn

from lightning_hdr.contracts import BracketSample, Estimate
from lightning_hdr.imaging.alignment import full_flows
from lightning_hdr.imaging.brackets import linearise, weight_maps
from lightning_hdr.imaging.warp import warp
from lightning_hdr.networks.fixed_bracket import FixedBracket
from lightning_hdr.networks.tiles import tile_on, tiled_estimate

_TILE, _HALO = 512, 6


class KalantariNet(FixedBracket):
    """Four convolutions on the aligned frames. Its maps are the blend weights, if it has any.

    Args:
        width: Channels of the first two layers; the paper has 100.
        frames: Frames per bracket. The middle one is the reference.
        variant: What it predicts: the image (`direct`), blend weights (`we`), or those and refined frames (`wie`).
    """

    def __init__(self, width: int = 32, frames: int = 3, variant: Literal["direct", "we", "wie"] = "we") -> None:
        super().__init__(width, frames)
        self.variant = variant
        outputs, half = {"direct": 3, "we": 3 * frames, "wie": 6 * frames}[variant], max(1, width // 2)
        self.layers = nn.Sequential(
            *(nn.Conv2d(6 * frames, width, 7, padding=3), nn.ReLU(True)),
            *(nn.Conv2d(width, width, 5, padding=2), nn.ReLU(True)),
            *(nn.Conv2d(width, half, 3, padding=1), nn.ReLU(True)),
            nn.Conv2d(half, outputs, 1),
        )
        self.use_channels_last()

    def aligned(self, sample: BracketSample) -> Tensor:
        """Return the (B, N, 3, H, W) frames, warped to the reference."""
        self.check(sample)
        frames = list(sample.frames.unbind(1))
        for index, flow in full_flows(sample.frames, sample.exposures, sample.reference, sample.camera_flow).items():
            frames[index] = warp(frames[index], flow, "bicubic").clamp_(0, 1)
        return torch.stack(frames, 1)

    def merge(self, frames: Tensor, exposures: Tensor, refine: bool = True) -> tuple[Estimate, Tensor]:
        """Merge aligned frames. Also return `wie`'s refined frames, which without `refine` are not blended."""
        inputs = torch.cat([frames, linearise(frames, exposures)], 1).flatten(1, 2)
        outputs = self.layers(inputs.contiguous(memory_format=torch.channels_last)).float().sigmoid()
        if self.variant == "direct":
            return Estimate(outputs), frames
        weights, refined = outputs.unflatten(1, (-1, 3)).split_with_sizes(
            [self.frames, outputs.shape[1] // 3 - self.frames], 1
        )
        weights = (weights + 1e-6) / (weights + 1e-6).sum(1, keepdim=True)
        radiance = linearise(refined if refine and self.variant == "wie" else frames, exposures)
        return Estimate((weights * radiance).sum(1), weight_maps(weights.detach())), refined

    def forward(self, frames: Tensor, exposures: Tensor) -> Tensor:
        """Return the (B, 3, H, W) radiance of aligned frames."""
        return self.merge(frames, exposures)[0].hdr

    def estimate(self, sample: BracketSample) -> Estimate:
        """Align and merge."""
        frames = self.aligned(sample)
        return tiled_estimate(
            lambda window: self.merge(frames[..., *window], sample.exposures)[0],
            frames.shape[3:],
            tile_on(sample.frames.device, _TILE),
            _HALO,
        )
