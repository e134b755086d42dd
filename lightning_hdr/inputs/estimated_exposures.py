"""Guess the steps between frames whose exposures nobody states.

Pixels alone cannot tell a step from the response's gamma (Grossberg and Nayar, "Determining the camera response from
images: what is knowable?", 2003). So a response is assumed first, and the result's scale is only as good as that.
"""

from collections.abc import Sequence

import numpy as np

from lightning_hdr.errors import require
from lightning_hdr.imaging.blocks import Blocks
from lightning_hdr.imaging.response import Curve, Levels, decode_gamma, decode_linear, decode_typical
from lightning_hdr.inputs.response import EXACT, above, black_of, fit

_WIDEST_STEP = 4.2  # Stops. Cameras bracket in steps of at most 3, and people seldom go beyond 4.
_WHOLE = 0.04  # Steps this near to whole stops are hardly so by chance.


def _noise_falls_with_light(blocks: Sequence[tuple[Blocks, Blocks]]) -> bool:
    """Tell whether the brighter frames are the smoother ones. In linear frames, both noise and texture grow."""
    ratios = []
    for darker, brighter in blocks:
        usable = (darker.mean > 0.05) & (brighter.high < 0.95) & (darker.high > darker.low)
        ratios.append((brighter.high - brighter.low)[usable] / (darker.high - darker.low)[usable])
    joined = np.concatenate(ratios)
    return len(joined) > 100 and bool(np.quantile(joined, 0.25) < 0.9)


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
    if stated == "linear":
        return stated
    bends = {name: fit(above(pairs, black_of(pairs, name)), curve).bend() for name, curve in curves.items()}
    limit = min(EXACT * (1 + deep), 0.5 * fit(pairs, decode_typical).bend())
    best = min((name for name in bends if deep or name != "linear"), key=bends.__getitem__)
    if stated and bends[stated] < min(limit, 1.5 * bends[best] + 0.002):
        return stated
    if bends[best] >= limit:
        return "recover"
    if best not in ("gamma", "linear"):
        return best
    if not deep or _noise_falls_with_light(blocks):
        return "gamma"
    straight = above(pairs, black_of(pairs, "linear"))
    coded, linear = fit(straight, decode_gamma).steps, fit(straight, decode_linear).steps
    if np.nanmax(coded) > _WIDEST_STEP:
        return "linear"
    require(
        _whole(coded) != _whole(linear),
        f"the frames may be linear and {np.nanmedian(linear):.2g} stops apart, or have gamma 2.2 and be "
        f"{np.nanmedian(coded):.2g} stops apart: give the EVs (--ev), or the response (--response linear or gamma)",
    )
    return "gamma" if _whole(coded) else "linear"


def estimate_steps(pairs: Sequence[Levels], curve: Curve, names: Sequence[str]) -> np.ndarray:
    """Return the stops between neighbouring frames under a curve; `names` are those of the frames, darkest first."""
    steps = fit(pairs, curve).steps
    for darker, brighter, step in zip(names, names[1:], steps, strict=False):
        require(np.isfinite(step), f"{darker} and {brighter} share too few mid-tones: give their exposures (--ev)")
    require(steps.sum() > 0.15, f"{', '.join(names)} look equally exposed, so they are no bracket")
    return steps.clip(0)
