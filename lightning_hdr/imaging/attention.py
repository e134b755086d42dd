"""AttenDense's attention mask (section 2.2 of the paper)."""

from itertools import combinations, pairwise

import torch
from torch import Tensor

from lightning_hdr.imaging.brackets import expose, match_exposures
from lightning_hdr.imaging.flow import box_mean
from lightning_hdr.imaging.precision import exact


@exact
def spectral_angle(first: Tensor, second: Tensor, patch: int) -> Tensor:
    """Return the (B, H, W) angle in radians between two images' patches around each pixel (equation 5).

    A patch of (B, C, H, W) is one vector of all its channels. A black one has no direction, and gives 0.
    """
    products = torch.stack([(first * second).sum(1), first.square().sum(1), second.square().sum(1)], 1)
    inner, first_energy, second_energy = (box_mean(products, patch // 2) if patch > 1 else products).unbind(1)
    norms = first_energy.clamp_min(1e-30).sqrt() * second_energy.clamp_min(1e-30).sqrt()
    cosine = (inner / norms.clamp_min(1e-12)).clamp_min(-1 + 1e-7)
    # The arc cosine is infinitely steep at 1, so equal patches must not reach it: their gradient would be NaN.
    apart = (norms > 1e-12) & (cosine < 1)
    return cosine.where(apart, 0).arccos() * apart


def bracket_angle(frames: Tensor, patch: int, exposures: Tensor | None = None) -> Tensor:
    """Return the greatest (B, H, W) angle between frames (equation 6).

    Three frames are compared with their neighbours, and more frames in all pairs, as the paper has it.
    Given `exposures`, each pair is first clipped alike, so that clipping does not pass for motion.
    """
    count = frames.shape[1]
    angles = []
    for dark, bright in pairwise(range(count)) if count <= 3 else combinations(range(count), 2):
        darker = frames[:, dark]
        if exposures is not None:
            darker = match_exposures(darker, exposures[:, dark], exposures[:, bright])
        angles.append(spectral_angle(darker, frames[:, bright], patch))
    return torch.stack(angles).amax(0)


def limit(angle: Tensor, t1: float, t2: float) -> Tensor:
    """Return 0 up to `t1`, 1 from `t2` and a ramp between (equation 7).

    >>> limit(torch.tensor([0.0, 0.5, 1.0]), 0.25, 0.75).tolist()
    [0.0, 0.5, 1.0]
    """
    return ((angle - t1) / (t2 - t1)).clamp(0, 1)


def soften(mask: Tensor, alpha: float) -> Tensor:
    """Return loss weights in [1 - alpha, 1] (equation 4)."""
    return alpha * mask + (1 - alpha)


def moving_regions(frames: Tensor, exposures: Tensor, target: Tensor) -> Tensor:
    """Return (B, H, W) booleans: where any frame differs from what the (B, 3, H, W) target would look like in it.

    Differences are averaged over 7 x 7 pixels before their size is taken, so that noise does not pass for motion.
    """
    still = expose(target[:, None], exposures)
    return box_mean((frames - still).flatten(1, 2), 3).abs().amax(1) > 0.05
