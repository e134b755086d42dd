"""What both designs of FlowMerge share: any number of frames, aligned by the suite's optical flow."""

from typing import Any

import torch
from torch import Tensor

from lightning_hdr.contracts import BracketSample, Estimate, Maps
from lightning_hdr.imaging.alignment import Alignment, align
from lightning_hdr.imaging.flow import box_mean
from lightning_hdr.imaging.tone import inverse_mu_law
from lightning_hdr.networks.base import Network, pad_to_multiple

_HEADROOM = 16  # The most that the top of the range usually lies above the reference's clipping level in training.


def exposure_of(sample: BracketSample, index: int) -> Tensor:
    """Return a frame's (B, 1, 1, 1) exposure."""
    return sample.exposures[:, index].view(-1, 1, 1, 1)


def grain(frame: Tensor, factor: int) -> Tensor:
    """Return the finest detail's strength in brightness and in colour; noise has both, texture mostly the first.

    The frame is (B, 3, H, W), and the result (B, 2, H / factor, W / factor) and logarithmic.
    """
    frame = pad_to_multiple(frame, 2)
    a, b, c, d = (frame[..., y::factor, x::factor] for y in (0, 1) for x in (0, 1))
    detail = a - b - c + d
    grey = detail.mean(1, keepdim=True)
    strengths = torch.cat([grey.abs(), (detail - grey).abs().mean(1, keepdim=True)], 1)
    return (box_mean(strengths, 1) + 5e-4).log() + 5


def pool_sides(features: dict[int, Tensor], reference: int) -> list[Tensor]:
    """Return the mean of the darker frames' (B, C, h, w) features, and that of the brighter ones.

    Darker frames tell of highlights and brighter ones of shadows, so the two sides are pooled apart.
    """
    pooled = []
    for side in (range(reference), range(reference + 1, len(features) + 1)):
        first, *rest = [features[index] for index in side] or [torch.zeros_like(next(iter(features.values())))]
        pooled.append(sum(rest, first) / len(side) if rest else first)
    return pooled


class AlignedMerger(Network):
    """A merger that is given the flow. A subclass implements `merge` and `weight_maps`."""

    task = "merge"

    def merge(self, sample: BracketSample, alignment: Alignment) -> tuple[Tensor, Any]:
        """Return the (B, 3, H, W) mu-law of the merged image, not yet clipped to [0, 1], and the plan behind it."""
        raise NotImplementedError

    def weight_maps(self, sample: BracketSample, plan: Any) -> Maps:
        """Return each frame's and the fill's share of the blend, at reduced size."""
        raise NotImplementedError

    def forward(self, sample: BracketSample, alignment: Alignment | None = None) -> tuple[Tensor, Any]:
        """Return what `merge` does, with our own flow unless it is given."""
        alignment = alignment or align(sample.frames, sample.exposures, sample.reference, sample.camera_flow)
        return self.merge(sample, alignment)

    def estimate(self, sample: BracketSample, alignment: Alignment | None = None) -> Estimate:
        """Merge, with our own flow unless it is given. The maps give each frame's and the fill's weight, reduced."""
        # A wide bracket's shadows would sink into the mu-law's toe, so it is merged on a brighter scale.
        gain = (sample.exposures[:, sample.reference, None] / _HEADROOM).clamp_min(1)
        merged, plan = self(sample._replace(exposures=sample.exposures / gain), alignment)
        hdr = (inverse_mu_law(merged) / gain[..., None, None]).clamp(0, 1)
        return Estimate(hdr.contiguous(), self.weight_maps(sample, plan))
