"""Tone curves. All are element-wise unless they say otherwise."""

import math

import torch
from torch import Tensor

from lightning_hdr.imaging.precision import exact

GAMMA = 2.2
MU = 5000.0
REC709_LUMINANCE = (0.2126, 0.7152, 0.0722)


@exact
def mu_law(hdr: Tensor) -> Tensor:
    """Compress linear [0, 1] to [0, 1] (AttenDense, equation 2). Negative values count as 0.

    >>> round(mu_law(torch.tensor(0.01)).item(), 4)
    0.4616
    """
    return torch.log1p(MU * hdr.clamp_min(0)) / math.log1p(MU)


@exact
def inverse_mu_law(compressed: Tensor) -> Tensor:
    """Undo `mu_law`."""
    return torch.expm1(compressed * math.log1p(MU)) / MU


@exact
def power(values: Tensor, exponent: Tensor | float) -> Tensor:
    """Raise values of 0 or more to a positive power; several times quicker than `pow` on a CPU."""
    # The floor keeps exp and log off their slow paths for zeros and denormals.
    return values.sign().mul_(values.clamp_min(1e-12).log_().mul_(exponent).exp_())


@exact
def pu21(luminance: Tensor) -> Tensor:
    """Encode cd/m^2 in [0.005, 10000] as perceptually uniform units; 100 cd/m^2 is about 256.

    The "banding + glare" fit of Mantiuk and Azimi, "PU21", PCS 2021.

    >>> round(pu21(torch.tensor(100.0)).item())
    256
    """
    p = (0.353487901, 0.3734658629, 8.277049286e-05, 0.9062562627, 0.09150303166, 0.9099517204, 596.3148142)
    powered = luminance.clamp(0.005, 10000) ** p[3]
    return (p[6] * (((p[0] + p[1] * powered) / (1 + p[2] * powered)) ** p[4] - p[5])).clamp_min(0)


def luminance(image: Tensor) -> Tensor:
    """Return (..., 1, H, W) luminance of linear Rec. 709 or grey images (..., C, H, W)."""
    if image.shape[-3] == 1:
        return image
    red, green, blue = image.split(1, -3)
    return (red * REC709_LUMINANCE[0]).add_(green, alpha=REC709_LUMINANCE[1]).add_(blue, alpha=REC709_LUMINANCE[2])
