"""Guess the steps between frames whose exposures nobody states.

Pixels alone cannot tell a step from the response's gamma (Grossberg and Nayar, "Determining the camera response from
images: what is knowable?", 2003). So a response is assumed first, and the result's scale is only as good as that.
"""

from collections.abc import Sequence

import numpy as np

from lightning_hdr.errors import require
from lightning_hdr.imaging.blocks import Blocks
from lightning_hdr.imaging.response import Curve, Levels, decode_gamma, decode_linear, decode_typical
from lightning_hdr.inputs.response import EXACT, above, black_of, contradicts, fit

_WIDEST_STEP = 5.5  # Stops. Cameras bracket in steps of at most 3, and people seldom go beyond 4.
_WHOLE = 0.03  # Steps this near to whole stops are hardly so by chance.


def _noise_growth(blocks: Sequence[tuple[Blocks, Blocks]]) -> float:
    """Return the power of the codes with which the smoothest blocks' roughness grows, or NaN without enough of them.

    It is 1 for texture, from 0 to 0.5 for the noise of linear frames, and below 0 for that of gamma-coded ones.
    """
    powers = []
    for darker, brighter in blocks:
        before, after = darker.high - darker.low, brighter.high - brighter.low
        usable = (darker.mean > 0.003) & (brighter.high < 0.95) & (brighter.mean > 1.1 * darker.mean)
        usable &= (before > 0) & (after > 0)
        powers.append(np.log(after[usable] / before[usable]) / np.log(brighter.mean[usable] / darker.mean[usable]))
    joined = np.concatenate(powers)
    return float(np.quantile(joined, 0.25)) if len(joined) > 100 else np.nan


def _whole(steps: np.ndarray) -> bool:
    return bool(np.nanmax(np.abs(steps - steps.round())) < _WHOLE)


def likely_response(
    pairs: Sequence[Levels], blocks: Sequence[tuple[Blocks, Blocks]], curves: dict[str, Curve], stated: str, deep: bool
) -> str:
    """Return the name of one of the `curves`, or `recover` for a camera's own.

    Args:
        pairs: The levels of each two neighbouring frames.
        blocks: Their blocks.
        curves: The candidates, by name.
        stated: The one that the files state, or empty.
        deep: Whether the frames have more than 8 bits, and so may be linear.
    """
    if stated == "linear" and not contradicts(pairs, decode_linear):
        return stated
    bends = {}
    for name, curve in curves.items():
        black = black_of(pairs, name)
        # Above a black level, sRGB looks like a power law, so that reading must fit clearly better.
        bends[name] = fit(above(pairs, black), curve).bend() * (1.5 if black and name == "srgb" else 1)
    limit = min(EXACT * (1 + deep), 0.5 * fit(pairs, decode_typical).bend())
    best = min((name for name in bends if deep or name != "linear"), key=bends.__getitem__)
    if stated and bends[stated] < min(limit, 1.5 * bends[best] + 0.002):
        return stated
    if bends[best] >= limit:
        return "recover"
    if best not in ("gamma", "linear"):
        return best
    if not deep or _noise_growth(blocks) < -0.1:
        return "gamma"
    straight = above(pairs, black_of(pairs, "linear"))
    coded, linear = fit(straight, decode_gamma).steps, fit(straight, decode_linear).steps
    if np.nanmax(coded) > _WIDEST_STEP or (_whole(linear) and not _whole(coded)):
        return "linear"
    require(
        _whole(coded) and not _whole(linear),
        f"the frames may be linear and {np.nanmedian(linear):.2g} stops apart, or have gamma 2.2 and be "
        f"{np.nanmedian(coded):.2g} stops apart: give the EVs (--ev), or the response (--response linear or gamma)",
    )
    return "gamma"


def estimate_steps(pairs: Sequence[Levels], curve: Curve, names: Sequence[str]) -> np.ndarray:
    """Return the stops between neighbouring frames under a curve; `names` are those of the frames, darkest first."""
    steps = fit(pairs, curve).steps
    for darker, brighter, step in zip(names, names[1:], steps, strict=False):
        require(np.isfinite(step), f"{darker} and {brighter} share too few mid-tones: give their exposures (--ev)")
    require(steps.sum() > 0.15, f"{', '.join(names)} look equally exposed, so they are no bracket")
    return steps.clip(0)
