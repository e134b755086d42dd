"""Choose an exposure for a modulo sensor (UnModNet supplement, section 7).

A *level* is the irradiance at which the sensor first rolls over: Algorithm 1's v.
"""

import numpy as np
import torch
from torch import Tensor

OVER_EXPOSED = (0.05, 0.30)
_GUESSES = 15


def scale_to_unit(image: Tensor) -> Tensor:
    """Scale each (B, C, H, W) image to relative irradiance in [0, 1] (equation 2).

    Zero stays zero, so that ratios of radiance are kept.
    """
    return image / image.amax((1, 2, 3), keepdim=True).clamp_min(torch.finfo(image.dtype).tiny)


def search_level(irradiance: Tensor, start: Tensor, rates: tuple[float, float] = OVER_EXPOSED) -> tuple[Tensor, Tensor]:
    """Bisect for a level that over-exposes a share of the samples within `rates` (Algorithm 1).

    Args:
        irradiance: (B, C, H, W) in [0, 1].
        start: (B,) first guesses in [0, 1]; the paper draws them at random.
        rates: Least and greatest share of over-exposed array elements.

    Returns:
        (B,) levels, and (B,) booleans that are false where the image is to be discarded.
    """

    def search(values: np.ndarray, level: float) -> tuple[float, bool]:
        low, high = 0.0, 1.0
        for _ in range(_GUESSES):  # NumPy counts several times quicker than torch.
            rate = np.count_nonzero(values >= level) / len(values)
            if rates[0] <= rate <= rates[1]:
                return level, True
            low, high = (level, high) if rate > rates[1] else (low, level)
            level = (low + high) / 2
        return level, False

    levels, found = zip(*map(search, irradiance.flatten(1).numpy(force=True), start.tolist()), strict=True)
    return start.new_tensor(levels), torch.tensor(found, device=start.device)


def quantile_level(irradiance: Tensor, rate: Tensor) -> Tensor:
    """Return the (B,) levels that the share `rate` (B,) of each image's samples reach."""
    samples = irradiance.flatten(1)
    ranks = ((1 - rate) * samples.shape[1]).long().clamp(0, samples.shape[1] - 1) + 1
    return torch.stack([row.kthvalue(rank).values for row, rank in zip(samples, ranks.tolist(), strict=True)])


def collect_charge(irradiance: Tensor, level: Tensor, period: int) -> Tensor:
    """Return (B, C, H, W) charge in counts, with each (B,) level at one period.

    This is equation 3 before its clip, times 2 ** B - 1, with Algorithm 1's exposure time.
    """
    return (irradiance / level.clamp_min(torch.finfo(level.dtype).tiny).view(-1, 1, 1, 1)).mul_(period)
