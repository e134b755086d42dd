"""The spike camera, and its modulo mode SpiCam-Mod (UnModNet supplement, section 11)."""

import torch
from torch import Tensor

from lightning_hdr.imaging.exposure import OVER_EXPOSED

SPIKE_PERIOD = 256


def fire(irradiance: Tensor, frames: int, charge: Tensor | None = None, drain: bool = True) -> Tensor:
    """Simulate the accumulate, fire and reset cycle (equation 11).

    Args:
        irradiance: (..., H, W) charge per frame, as a share of the dispatch threshold.
        frames: Readouts to simulate.
        charge: (..., H, W) accumulators at the start, in [0, 1); the default is empty.
        drain: Whether a readout that finds a spike empties the accumulator, as the paper has it. If false,
            charge collected since the spike is kept, and the count is proportional to the irradiance.

    Returns:
        (frames, ..., H, W) booleans.
    """
    charge = torch.zeros_like(irradiance) if charge is None else charge.clone()
    spikes = torch.empty(frames, *irradiance.shape, dtype=torch.bool, device=irradiance.device)
    for fired in spikes:
        torch.ge(charge.add_(irradiance), 1, out=fired)
        charge = charge.masked_fill_(fired, 0) if drain else charge.frac_()
    return spikes


def choose_threshold(counts: Tensor) -> int:
    """Return the threshold V whose share of rolled-over pixels is nearest to the middle of `OVER_EXPOSED`.

    That share is inside that range whenever some threshold's is. `counts` are whole spike counts.
    """
    histogram = counts.flatten().long().bincount(minlength=3)
    reaching = 1 - histogram.cumsum(0)[1:] / counts.numel()  # For V = 2, 3, ...
    return int((reaching - sum(OVER_EXPOSED) / 2).abs().argmin()) + 2


def spike_modulo(counts: Tensor, threshold: int) -> Tensor:
    """Count spikes modulo the threshold and quantise to an 8-bit modulo image.

    >>> spike_modulo(torch.tensor([0.0, 9.0, 10.0, 15.0]), 10).tolist()
    [0.0, 230.0, 0.0, 128.0]
    """
    return (counts.remainder(threshold) * SPIKE_PERIOD).div(threshold, rounding_mode="floor")


def spike_counts(unwrapped: Tensor, threshold: int) -> Tensor:
    """Turn an unwrapped `spike_modulo` image back into spikes; exact for thresholds up to 256."""
    return (unwrapped.double() * threshold / SPIKE_PERIOD).ceil().float()
