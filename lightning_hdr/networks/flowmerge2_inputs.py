"""What FlowMerge2's reduced-size network is shown. Each plane is (B, C, h, w) and of about unit size."""

import torch
from torch import Tensor
from torch.nn import functional as F

from lightning_hdr.contracts import BracketSample
from lightning_hdr.imaging.alignment import Alignment, reduce
from lightning_hdr.imaging.flow import box_mean
from lightning_hdr.imaging.tone import GAMMA
from lightning_hdr.imaging.warp import pixel_grid, sample_each
from lightning_hdr.networks.aligned_merger import exposure_of, grain

CLIP = (0.93, 0.99)
"""Codes between which a sample stops being trusted."""

_DARK = 0.05  # Added to codes before their logarithm, so that noise near black stays of moderate size.


def code_gain(sample: BracketSample, index: int) -> Tensor:
    """Return the (B, 1, 1, 1) factor that takes a frame's codes to the reference frame's exposure."""
    return (exposure_of(sample, sample.reference) / exposure_of(sample, index)) ** (1 / GAMMA)


def _texture(image: Tensor) -> Tensor:
    """Return the logarithm of the local contrast of logarithmic planes."""
    return box_mean((image - box_mean(image, 1)).abs_(), 1).add_(2e-3).log_().add_(4)


def reference_planes(sample: BracketSample, alignment: Alignment) -> list[Tensor]:
    """Return 8 channels that describe the reference frame."""
    frame, small = sample.frames[:, sample.reference], alignment.frames[:, sample.reference]
    clipped = reduce((frame.amax(1, keepdim=True) > CLIP[1]).float(), alignment.factor)
    headroom = exposure_of(sample, sample.reference).log2().clamp_max(6).expand_as(clipped)
    level = (small + _DARK).log_()
    return [
        level + 2 * small,
        2 * clipped,
        grain(frame, alignment.factor),
        _texture(level.mean(1, keepdim=True)),
        headroom / 3,
    ]


def frame_planes(sample: BracketSample, alignment: Alignment, index: int) -> list[Tensor]:
    """Return 24 channels that show how another frame's two warps agree with the reference."""
    flows, gain = alignment.flows[index], code_gain(sample, index)
    kept = (alignment.frames[:, sample.reference] + _DARK).log_()
    ceiling = (gain.clamp_max(1) + _DARK).log()  # Where the brighter of the two frames clips.
    kept_alike = kept.minimum(ceiling)
    grid = pixel_grid(kept)
    places = flows + grid
    planes = [(-GAMMA / 3 * gain.log2()).clamp(-2, 2).expand_as(kept[:, :1])]
    warps = sample_each(alignment.frames[:, index], places, "bilinear")
    for place, coded in zip(places.unbind(1), warps.unbind(1), strict=True):
        seen = (coded * gain).add_(_DARK).log_()
        mismatch = seen.minimum(ceiling).sub_(kept_alike)
        margin = torch.minimum(place, grid[:, -1:, -1:] - place).amin(1, keepdim=True)
        planes += [
            (seen - kept).mul_(2),
            F.softsign(10 * mismatch).mul_(3),
            # A camera's tone and colour errors are smooth, while those of a wrong flow have texture.
            _texture(mismatch.mean(1, keepdim=True)),
            margin.clamp_(-1, 0),
            coded.amax(1, keepdim=True).square_().square_().mul_(2),
            coded.amin(1, keepdim=True).add_(_DARK).log_().add_(1.5),
        ]
    dense, camera = flows.unbind(1)
    roughness = (dense - box_mean(dense, 2)).abs_().sum(1, keepdim=True)
    apart = (dense - camera).abs_().sum(1, keepdim=True)
    between = (torch.pi * alignment.factor * camera).sin_().square_()  # A warp blurs most halfway between pixels.
    return [*planes, roughness.log1p_(), apart.log1p_(), between.sum(1, keepdim=True)]
