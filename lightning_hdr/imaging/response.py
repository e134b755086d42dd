"""A camera's response, measured from the levels at which two frames show the same radiance. Codes are in [0, 1]."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from lightning_hdr.imaging.blocks import Blocks
from lightning_hdr.imaging.tone import GAMMA

Curve: TypeAlias = Callable[[np.ndarray], np.ndarray]
"""Takes codes to linear values, where 1 clips."""

_BANDS = np.concatenate([np.geomspace(0.002, 0.04, 9)[:-1], np.sin(np.linspace(0.04, 1.46, 44))])  # Up to 0.994.
_LEAST_BLOCKS = 6  # In a band of levels, for its median to count.
_KNOTS = np.sin(np.linspace(0, np.pi / 2, 41)[1:]) ** 2  # The recovered curve's control points.
_STIFFNESS = 0.3  # Cost of a change of the local gamma between them, against a misfit of one stop.
_LEAST_GAMMA = 0.1  # A black point makes the curve this flat near black.
_NOISY_BELOW = 0.08  # Darker codes count for less: rounding and noise change their ratios most.
_USUAL_DOUBT = 0.05  # Stops by which even well measured levels are off, from the camera's colour processing.


class Levels(NamedTuple):
    """Codes that show the same radiance in two frames, where neither clips. Each field is (n,), in rising order.

    Attributes:
        dark: In the darker frame.
        bright: In the brighter frame.
        doubt: Standard error of the logarithm of their ratio, in stops under gamma 2.2.
    """

    dark: np.ndarray
    bright: np.ndarray
    doubt: np.ndarray

    def where(self, kept: np.ndarray) -> "Levels":
        """Return the levels that (n,) booleans pick."""
        return Levels(*(field[kept] for field in self))

    def stops(self, curve: Curve) -> np.ndarray:
        """Return the step between the frames that each pair of levels implies under a curve."""
        return np.log2(curve(self.bright).clip(1e-9) / curve(self.dark).clip(1e-9))


def matching_levels(darker: Blocks, brighter: Blocks) -> Levels:
    """Return the median ratio of matching blocks in each band of brightness. A median ignores what moved."""
    usable = (np.maximum(darker.high, brighter.high) < 0.996) & (brighter.mean > _BANDS[0])
    # What is left of the misalignment changes flat blocks least.
    rough = (brighter.high - brighter.low)[usable]
    dark, bright = darker.mean[usable].clip(1e-6), brighter.mean[usable]
    bands, rows = np.digitize(bright, _BANDS), []
    members = np.split(np.lexsort((rough, bands)), np.bincount(bands, minlength=len(_BANDS)).cumsum())
    for band in members[1 : len(_BANDS)]:
        if len(band) >= min(_LEAST_BLOCKS, 1 + darker.mean.size // 300):  # A tiny image has no more.
            flat = band[: max(_LEAST_BLOCKS, len(band) // 2)]
            ratios = np.sort(np.log2(bright[flat] / dark[flat]))
            low, middle, high = (ratios[len(flat) * quarter // 4] for quarter in (1, 2, 3))
            level = bright[flat].mean()
            rows.append((level / 2**middle, level, GAMMA * (high - low) / len(flat) ** 0.5))
    return Levels(*np.array(rows, float).reshape(-1, 3).T)


def decode_linear(codes: np.ndarray) -> np.ndarray:
    """Return linear values that are stored as they are."""
    return codes


def decode_gamma(codes: np.ndarray) -> np.ndarray:
    """Return linear values under gamma 2.2."""
    return codes**GAMMA


def decode_srgb(codes: np.ndarray) -> np.ndarray:
    """Return linear values under the sRGB curve (IEC 61966-2-1).

    >>> float(decode_srgb(np.array(0.5)).round(4))
    0.214
    """
    return np.where(codes <= 0.04045, codes / 12.92, ((codes + 0.055) / 1.055) ** 2.4)


def decode_typical(codes: np.ndarray) -> np.ndarray:
    """Return linear values under a typical camera's JPEG curve, which has more contrast than sRGB and a shoulder.

    The three terms are fitted to the curves that `recover_response` finds for ten real cameras.
    """
    return 0.165 * codes + 0.405 * codes**3.2 + 0.43 * codes**11.4


def _interpolation(levels: np.ndarray) -> np.ndarray:
    """Return the matrix that takes a curve's values at the knots to its values at the levels."""
    return np.stack([np.interp(np.log(levels), np.log(_KNOTS), unit) for unit in np.eye(len(_KNOTS))], 1)


def recover_response(levels: Sequence[Levels], steps: Sequence[float]) -> Curve:
    """Return Debevec and Malik's (1997) smooth least-squares curve, kept rising.

    Args:
        levels: `matching_levels` of each pair of neighbouring frames.
        steps: Stops between the frames of each pair.
    """
    from scipy.optimize import lsq_linear  # Slow to import, and most data sets need no curve.

    # The unknowns are the curve's slopes between knots on log-log axes: its local gamma.
    gaps = np.diff(np.log2(_KNOTS))
    integral = -np.triu(np.ones((len(_KNOTS), len(gaps)))) * gaps
    typical, unit = np.diff(np.log2(decode_typical(_KNOTS))) / gaps, np.eye(len(gaps))
    # Where the levels say nothing, the curve bends as a typical camera's does.
    rows = [_STIFFNESS * np.diff(unit, axis=0), 0.01 * unit]
    wanted = [_STIFFNESS * np.diff(typical), 0.01 * typical]
    for pair, step in zip(levels, steps, strict=True):
        dark, bright, doubt = pair.where(pair.dark > 2 * _KNOTS[0])
        weight = np.minimum(1, dark / _NOISY_BELOW) / np.hypot(1, doubt / _USUAL_DOUBT)
        rows.append(weight[:, None] * (_interpolation(bright) - _interpolation(dark)) @ integral)
        wanted.append(weight * step)
    slopes = lsq_linear(np.vstack(rows), np.concatenate(wanted), bounds=(_LEAST_GAMMA, np.inf), method="bvls").x

    def curve(codes: np.ndarray) -> np.ndarray:
        linear = 2 ** np.interp(np.log(codes.clip(1e-9)), np.log(_KNOTS), integral @ slopes)
        return linear * np.minimum(1, codes / _KNOTS[0])

    return curve
