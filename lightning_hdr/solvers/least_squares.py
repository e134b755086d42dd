"""Unweighted least-squares unwrapping (Ghiglia and Romero, 1994)."""

import numpy as np
import torch
from scipy import fft

from lightning_hdr.contracts import Estimate, ModuloSample
from lightning_hdr.imaging.modulo import rollovers, wrapped_differences


def least_squares(sample: ModuloSample) -> Estimate:
    """Integrate the wrapped differences by Poisson's equation and round to whole periods.

    The solution has a free constant per channel; the commonest count is taken to be zero.
    """
    modulo, period = sample.modulo, sample.period
    slopes = {dim: wrapped_differences(modulo, period, dim) for dim in (-1, -2)}
    divergence = torch.stack([slope - slope.roll(1, dim) for dim, slope in slopes.items()]).sum(0)
    rows, columns = (2 * np.cos(np.pi * np.arange(side) / side) - 2 for side in modulo.shape[2:])
    eigenvalues = (rows[:, None] + columns).astype(np.float32)
    eigenvalues[0, 0] = np.inf
    options = {"axes": (2, 3), "workers": torch.get_num_threads()}
    smooth = fft.idctn(fft.dctn(divergence.cpu().numpy(), **options) / eigenvalues, **options)
    periods = (torch.from_numpy(smooth).to(modulo.device) - modulo) / period
    angle = 2 * torch.pi * periods
    shift = torch.atan2(*(part.mean((2, 3), keepdim=True) for part in (angle.sin(), angle.cos()))) / (2 * torch.pi)
    counts = (periods - shift).round()
    for plane in counts.flatten(0, 1):
        plane -= plane.min()
        plane -= plane.flatten().long().bincount().argmax()
    return Estimate(modulo + period * counts.clamp_min(0).minimum(rollovers(sample.peak, period)))
