"""Find where frames clip and where their black lies, from their pixels. Codes are in [0, 1]."""

from collections.abc import Sequence

import numpy as np

from lightning_hdr.imaging.blocks import Blocks
from lightning_hdr.imaging.response import Levels
from lightning_hdr.imaging.tone import GAMMA

_PLATEAU = 0.005  # Clipped samples lie within this share of their level.
_BELOW = 0.04  # Their number is compared with that in this band below them.
_LEAST_CLIPPED = 6
_STRAYS = 2e-4  # Share of the samples that may lie above the clipping level, as hot pixels do.


def clipping_level(darker: np.ndarray, brightest: np.ndarray, noise: float, overshoot: float = 0.0) -> float | None:
    """Return the level at which the brightest frame's samples pile up, if next to nothing lies above it.

    Args:
        darker: (n,) samples of a darker frame.
        brightest: (n,) samples of the brightest frame, from the same places in the scene.
        noise: How far the darker samples of an even surface may lie apart.
        overshoot: Share by which samples may exceed that level, as JPEG's ringing does.
    """
    if len(brightest) < _LEAST_CLIPPED:
        return None
    peak = np.quantile(brightest, 1 - _STRAYS, method="lower")
    level = float(np.median(brightest[brightest >= peak * (1 - _PLATEAU - overshoot)]))
    floor = level * (1 - _PLATEAU)
    piled = (brightest >= floor) & (brightest <= level * (1 + _PLATEAU))
    below = np.count_nonzero((brightest < floor) & (brightest >= floor * (1 - _BELOW)))
    if level <= 0 or np.count_nonzero(piled) < max(_LEAST_CLIPPED, int(below)):
        return None
    # An even wall piles up too, but then it is as even in the darker frame, and darker.
    middle, high = np.quantile(darker[piled], [0.5, 0.98])
    return level if high > 1.1 * middle + noise or high >= floor else None


def offset_of(pairs: Sequence[Levels]) -> float:
    """Return the black level that a power law's codes would have.

    Above a black level k, matching codes are proportional. So they lie on a line that crosses the diagonal at k.
    """
    offsets, weights = [], []
    for dark, bright, _ in pairs:
        if len(dark) >= 5 and bright[-1] > 1.5 * bright[0]:
            slope, intercept = np.polyfit(bright, dark, 1, w=1 / dark)
            if slope < 0.85:  # Nearly equal exposures lie along the diagonal.
                offsets.append(intercept / (1 - slope))
                weights.append(dark[0] ** -2)
    return float(np.average(offsets, weights=weights)) if offsets else 0.0


def fog_level(darkest: Blocks, second: Blocks, step: float) -> np.ndarray:
    """Return each channel's floor, such as a film's fog: a level that more light does not raise."""
    gain = 2 ** (max(step, 1) / GAMMA)
    for share in (0.75, 0.5, 0.25, 0.1):  # The top of the floor, if enough of the frame lies on it.
        first, raised = (np.quantile(blocks.mean, share, axis=0) for blocks in (darkest, second))
        floor = first - (raised - first).clip(0) / (gain - 1)
        if step >= 1 and (floor > 0.85 * first).all() and (floor < 0.25).all():
            # Its noise goes too: the curve is so steep there that a code or two would tint the shadows.
            return floor + np.quantile(darkest.high - darkest.mean, share / 2, axis=0)
    return np.zeros(3)
