"""Tone-map an HDR image for an ordinary screen."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from lightning_hdr.imaging.flow import box_mean
from lightning_hdr.imaging.tone import GAMMA, luminance, power

_KEY = 0.17  # Where the median lands, as a share of white.
_ABOVE, _BELOW = 2.3, 3.2  # Stops that large areas may lie from the median.
_KNEE = 0.55
_CALM_RADIUS = 3  # Pixels.
_CALM_PALENESS = 0.7  # The share of its colour that an unsure area loses.


def _illumination(stops: Tensor) -> Tensor:
    """Smooth (B, 1, H, W) log luminance but keep strong edges (He and Sun, "Fast guided filter", 2015)."""
    step = max(1, min(stops.shape[2:]) // 160)
    small = stops[..., step // 2 :: step, step // 2 :: step]
    mean, squares = box_mean(torch.cat([small, small.square()], 1), 5).split(1, 1)
    variance = (squares - mean.square()).clamp_min(0)
    slope = variance / (variance + 0.7)
    line = F.interpolate(box_mean(torch.cat([slope, mean * (1 - slope)], 1), 5), stops.shape[2:], mode="bilinear")
    return line[:, 1:].addcmul(line[:, :1], stops)


def preview(hdr: Tensor) -> Tensor:
    """Return (1, C, H, W) display values in [0, 1] for linear values of any scale.

    Illumination is compressed as far as the scene needs and detail is kept, after Durand and Dorsey (2002).
    """
    level = luminance(hdr)
    stops = level.clamp_min(1e-6 * level.max().clamp_min(1e-20)).log2_()
    base = _illumination(stops)
    step = max(1, math.isqrt(base.numel() // 20_000))
    low, middle, high = base[..., ::step, ::step].quantile(base.new_tensor([0.03, 0.5, 0.99])).tolist()
    # Black surroundings must not set the exposure of a lit subject.
    middle = max(middle, high - 7)
    base -= middle
    above, below = min(1, _ABOVE / max(high - middle, 1e-6)), max(0.6, min(1, _BELOW / max(middle - low, 1e-6)))
    shown = hdr * torch.where(base > 0, base * (above - 1), base * (below - 1)).add_(math.log2(_KEY) - middle).exp2_()
    # A soft shoulder on each channel, which fades bright colours towards white as film does.
    over = (shown - _KNEE).clamp_min_(0).div_(1 - _KNEE)
    return power(shown.clamp_(0, _KNEE).add_(over.div_(over + 1), alpha=1 - _KNEE), 1 / GAMMA)


def calmed(hdr: Tensor, unsure: Tensor) -> Tensor:
    """Return a (1, C, H, W) image whose (1, H, W) unsure areas are smooth and pale, where wrong counts are confetti."""
    if not unsure.any():
        return hdr
    weight = box_mean(unsure[:, None].float(), _CALM_RADIUS).mul_(3).clamp_max_(1)
    smooth = box_mean(hdr, _CALM_RADIUS)
    return hdr.lerp(smooth.lerp(luminance(smooth), _CALM_PALENESS), weight)
