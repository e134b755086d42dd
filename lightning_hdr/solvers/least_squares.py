"""Unweighted least-squares unwrapping (Ghiglia and Romero, 1994)."""

import torch

from lightning_hdr.contracts import Estimate, ModuloSample
from lightning_hdr.imaging.modulo import wrapped_differences
from lightning_hdr.solvers.offsets import anchored
from lightning_hdr.solvers.poisson import integrate


def least_squares(sample: ModuloSample) -> Estimate:
    """Integrate the wrapped differences by Poisson's equation and round to whole periods."""
    modulo, period = sample.modulo, sample.period
    smooth = integrate(wrapped_differences(modulo, period, -1), wrapped_differences(modulo, period, -2))
    periods = (smooth - modulo) / period
    angle = 2 * torch.pi * periods
    shift = torch.atan2(*(part.mean((2, 3), keepdim=True) for part in (angle.sin(), angle.cos()))) / (2 * torch.pi)
    return anchored(sample, (periods - shift).round())
