"""What the first FlowMerge's reduced-size network is shown. Each plane is (B, C, h, w) and of about unit size."""

import torch
from torch import Tensor
from torch.nn import functional as F

from lightning_hdr.contracts import BracketSample
from lightning_hdr.imaging.alignment import Alignment, read_linear, reduce
from lightning_hdr.imaging.brackets import clipping
from lightning_hdr.imaging.flow import box_mean
from lightning_hdr.imaging.tone import GAMMA, mu_law, power
from lightning_hdr.imaging.warp import pixel_grid
from lightning_hdr.networks.aligned_merger import exposure_of, grain

CLIP = (0.88, 0.98)
"""Linear levels between which a sample stops being trusted."""


def reference_planes(sample: BracketSample, alignment: Alignment) -> list[Tensor]:
    """Return 9 channels that describe the reference frame."""
    frame, small = sample.frames[:, sample.reference], alignment.frames[:, sample.reference]
    clipped = reduce((frame > CLIP[1] ** (1 / GAMMA)).float(), alignment.factor)
    headroom = exposure_of(sample, sample.reference).log2().clamp_max(6).expand_as(small[:, :1])
    return [4 * small - 2, 2 * clipped, grain(frame, alignment.factor), headroom / 3]


def frame_planes(sample: BracketSample, alignment: Alignment, index: int) -> list[Tensor]:
    """Return 23 channels that show how another frame's two warps agree with the reference."""
    flows, small = alignment.flows[index], alignment.frames[:, sample.reference]
    exposure, own = exposure_of(sample, index), exposure_of(sample, sample.reference)
    kept, ceiling = mu_law(power(small, GAMMA) / own), mu_law(1 / exposure.maximum(own))
    grid = pixel_grid(small)
    planes = [(exposure / own).log2().clamp(-6, 6).expand_as(small[:, :1]) / 3]
    warps = read_linear(alignment.frames[:, index], flows + grid, "bilinear")
    for flow, linear in zip(flows.unbind(1), warps.unbind(1), strict=True):
        seen, places = mu_law(linear / exposure), flow + grid
        margin = torch.minimum(places, grid[:, -1:, -1:] - places).amin(1, keepdim=True)
        mismatch = seen.minimum(ceiling) - kept.minimum(ceiling)
        clipped = clipping(linear, *CLIP).mean(1, keepdim=True)
        planes += [6 * (seen - kept), 3 * F.softsign(25 * mismatch), margin.clamp(-1, 0), clipped]
    dense, camera = flows.unbind(1)
    roughness = (dense - box_mean(dense, 2)).abs().sum(1, keepdim=True)
    between = (torch.pi * alignment.factor * camera).sin().square()  # A warp blurs most halfway between pixels.
    apart = dense - camera
    return [*planes, roughness.log1p(), apart.abs().sum(1, keepdim=True).log1p(), between, (0.2 * apart).tanh()]
