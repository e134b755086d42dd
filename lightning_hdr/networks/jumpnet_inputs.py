"""What JumpNet is shown. Images are in periods, and each plane is (B, C, H, W) and of about unit size."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from lightning_hdr.imaging.modulo import differences

_AXES = (-1, -2)  # To the right, then down.
_DARK = 0.05  # Added before a logarithm, in periods.


def _wrapped(periods: Tensor) -> Tensor:
    """Remove whole periods in place, which leaves values in [-0.5, 0.5)."""
    return periods.sub_((periods + 0.5).floor_())


def slopes_of(phase: Tensor) -> list[Tensor]:
    """Return the wrapped differences to the right and down."""
    return [_wrapped(differences(phase, axis)) for axis in _AXES]


def pixel_planes(phase: Tensor, slopes: list[Tensor], period: int, peak: Tensor) -> list[Tensor]:
    """Return 16 channels: three colours as values and as angles, their slopes, and the depth of the HDR image."""
    angle = 2 * math.pi * phase
    depth = ((peak + 1) / period).log2() / 4 - 1
    return [3 * phase - 1, angle.sin(), angle.cos(), *(4 * slope for slope in slopes), depth.expand_as(phase[:, :1])]


def beat_planes(phase: Tensor, slopes: list[Tensor]) -> list[Tensor]:
    """Return 16 wrapped differences between colours and between slopes.

    Like the beat of two close frequencies, they stay readable on edges where each colour skips whole periods.
    """
    colours = [plane - plane.roll(1, 1) for plane in (phase, *slopes)]
    bends = [differences(slope, axis) for slope, axis in zip(slopes, _AXES, strict=True)]
    magenta = colours[0][:, 2:] - colours[0][:, 1:2]
    return [plane.sub_(plane.round()).mul_(4) for plane in (*colours, *bends, magenta)]


def guess_planes(guess: Tensor, slopes: list[Tensor]) -> list[Tensor]:
    """Return 16 channels that describe an earlier pass's unwrapped image."""
    # Shading changes all channels by one ratio, so a wrong count stands out in the logarithm.
    level = (guess + _DARK).log()
    ratios = [2 * differences(level, axis) for axis in _AXES]
    jumps = [(differences(guess, axis) - slope).clamp_(-3, 3) for axis, slope in zip(_AXES, slopes, strict=True)]
    return [level, *ratios, *jumps, torch.ones_like(guess[:, :1])]


def mosaic_planes(green: Tensor, other: Tensor) -> Tensor:
    """Return 8 channels that show a mosaic's other green, of which four samples touch each green's corners."""
    height, width = green.shape[2:]
    padded = F.pad(other, (0, 1, 1, 0), mode="replicate")
    corners = [padded[..., y : y + height, x : x + width] for y in (0, 1) for x in (0, 1)]
    angle = 2 * math.pi * other
    planes = [*(4 * _wrapped(corner - green) for corner in corners), 3 * other - 1, angle.sin(), angle.cos()]
    return torch.cat([*planes, torch.ones_like(green)], 1)
