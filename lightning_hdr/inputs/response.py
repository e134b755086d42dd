"""Decide how a bracket's frames are coded, from their matching levels and the steps between them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lightning_hdr.imaging.blocks import stretch
from lightning_hdr.imaging.levels import offset_of
from lightning_hdr.imaging.response import Curve, Levels, decode_gamma, decode_linear, decode_srgb, decode_typical

CURVES: dict[str, Curve] = {"gamma": decode_gamma, "srgb": decode_srgb, "linear": decode_linear}

_MID_TONES = (0.12, 0.92)  # Codes between which noise and clipping hardly change a ratio.
_SHADOWS = np.array([0.04, 0.15])
_CRUSHED = 0.3  # Stops by which shadows may be darker than a curve predicts.
_ENOUGH_LEVELS = 4
_BEST_DOUBT = 0.03  # Stops. No level counts as better measured than this.
_STRAIGHT = 0.045  # A curve's shape fits if the steps that it implies vary by less than this share.
EXACT = 0.02
"""A curve is surely the frames' own if the steps that it implies vary by less than this share."""
_LEAST_LINEAR_BLACK = 0.0005  # Noise that is clipped at zero looks like a lower black level.
_CODED_BLACKS = np.arange(6, 34) / 255  # Video's is 16.


class Fit(NamedTuple):
    """What a curve makes of each pair of frames; both fields are (pairs,), in stops, and NaN without evidence.

    Attributes:
        steps: The step that the pair's levels imply.
        spreads: How far the single levels lie from it, on average. It is near 0 if the curve has the right shape.
    """

    steps: np.ndarray
    spreads: np.ndarray

    def bend(self) -> float:
        """Return the spreads as a share of the steps."""
        return float(np.nansum(self.spreads) / max(np.nansum(np.abs(self.steps)), 0.3))

    def ratio(self, stated: np.ndarray) -> float:
        """Return the sum of the implied steps over that of the stated ones; 1 if those are next to nothing."""
        total = stated[np.isfinite(self.steps)].sum()
        return float(np.nansum(self.steps) / total) if total > 0.1 else 1.0

    def misses(self, stated: np.ndarray) -> np.ndarray:
        """Return by how many stops each stated step is missed; 0 without evidence."""
        return np.nan_to_num(np.abs(self.steps - stated))


def mid_tones(levels: Levels) -> Levels:
    """Return the levels that tell most: the mid-tones, or in a dark or linear pair the brightest that there are."""
    levels = levels.where((levels.bright < _MID_TONES[1]) & (levels.dark > 1e-3))
    lit = levels.dark > _MID_TONES[0]
    return levels.where(lit if lit.sum() >= 2 * _ENOUGH_LEVELS else levels.dark > levels.dark.max(initial=0) / 3)


def fit(pairs: Sequence[Levels], curve: Curve) -> Fit:
    """Measure each pair's step under a curve."""
    rows = []
    for levels in map(mid_tones, pairs):
        if not len(levels.dark):
            rows.append((np.nan, np.nan))
            continue
        stops, weights = levels.stops(curve), np.hypot(_BEST_DOUBT, levels.doubt) ** -2
        step = np.quantile(stops, 0.5, weights=weights, method="inverted_cdf")
        rows.append((step, np.average(np.abs(stops - step), weights=weights)))
    return Fit(*np.transpose(rows))


def above(pairs: Sequence[Levels], black: float) -> list[Levels]:
    """Return the levels with a black level taken off."""
    return [Levels(stretch(dark, black), stretch(bright, black), doubt) for dark, bright, doubt in pairs]


def black_of(pairs: Sequence[Levels], response: str) -> float:
    """Return the black level under one of the `CURVES`, if taking one off clearly straightens the levels; else 0."""
    if response not in CURVES:
        return 0.0
    used = [each.where(each.bright < _MID_TONES[1]) for each in pairs]

    def bend(level: float, lowest: float) -> float:
        lit = [each.where(each.dark > lowest) for each in used]
        stops = [each.stops(CURVES[response]) for each in above(lit, level)]
        return sum(float(np.abs(each - np.median(each)).mean()) for each in stops if len(each))

    if response == "linear":
        black = offset_of(used)
        lowest = 1.3 * black  # Levels that are little more than black hold mostly noise.
        if not _LEAST_LINEAR_BLACK < black < 0.3:
            return 0.0
    else:
        darkest = min(each.dark.min(initial=1) for each in used)
        possible, lowest = _CODED_BLACKS[darkest + 1 / 255 > _CODED_BLACKS], darkest + _SHADOWS[0]
        black = float(min(possible, key=lambda level: bend(level, lowest), default=0.0))
    return black if bend(black, lowest) < 0.4 * bend(0.0, lowest) else 0.0


def contradicts(pairs: Sequence[Levels], curve: Curve) -> bool:
    """Tell whether sRGB or a typical camera's curve has a clearly better shape than a stated one."""
    own = fit(pairs, curve).bend()
    return own > EXACT / 2 and min(fit(pairs, other).bend() for other in (decode_srgb, decode_typical)) < 0.5 * own


def is_power_law(pairs: Sequence[Levels]) -> bool:
    """Tell whether the levels are proportional, over a range of brightness that would show a camera's curve."""
    straight = fit(pairs, decode_gamma).bend()
    return straight < min(EXACT, 0.5 * fit(pairs, decode_typical).bend())


def _explains(found: Fit, steps: np.ndarray, camera: Fit, slack: float) -> bool:
    """Tell whether a curve fits. Real shutters and lamps put single steps off by up to a quarter of a stop."""
    # What moved bends the levels too, but then a camera's curve fits them worse still.
    shaped = found.bend() < _STRAIGHT or found.bend() < min(3 * _STRAIGHT, 0.7 * camera.bend())
    return shaped and abs(found.ratio(steps) - 1) < slack and bool((found.misses(steps) < 0.2 + 0.06 * steps).all())


def _crushes_shadows(pairs: Sequence[Levels], curve: Curve, steps: np.ndarray) -> bool:
    """Tell whether darker frames lose shadows that the curve says they should show, as under a black point.

    Noise and flare can only make shadows brighter, so this is clear evidence even where the mid-tones fit.
    """
    excess = []
    for levels, step in zip(pairs, steps, strict=True):
        expected = curve(levels.bright) / 2**step
        shadows = levels.where((expected > curve(_SHADOWS[0])) & (expected < curve(_SHADOWS[1])))
        excess += list(shadows.stops(curve) - step) if step > 0.3 else []
    return len(excess) >= _ENOUGH_LEVELS and bool(np.median(excess) > _CRUSHED)


def simple_response(pairs: Sequence[Levels], steps: np.ndarray, curves: dict[str, Curve], expected: str) -> str | None:
    """Return the name of the curve that explains the pairs, or None if none does.

    Args:
        pairs: The levels of each two neighbouring frames.
        steps: (pairs,) stated stops between them.
        curves: The candidates, by name.
        expected: The one that the files state, or else the default. Another must fit clearly better to replace it.
    """
    camera, fits = fit(pairs, decode_typical), {}
    for name, curve in sorted(curves.items(), key=lambda item: item[0] != expected):
        black = black_of(pairs, name)
        if black and expected in fits:  # Above a black level, sRGB looks like a power law. The simpler reading wins.
            continue
        levels = above(pairs, black)
        found = fit(levels, curve)
        # Exposures that are all wrong by one factor look like another gamma, so a rival must fit them closely.
        slack = 0.06 if name == expected and not black else 0.05
        if _explains(found, steps, camera, slack) and not _crushes_shadows(levels, curve, found.steps):
            fits[name] = found
    best = min(fits, key=lambda key: fits[key].bend() + 0.3 * abs(fits[key].ratio(steps) - 1), default=None)
    if expected not in fits or best is None:
        return best
    straighter = fits[best].bend() < 0.6 * fits[expected].bend() and fits[expected].bend() > 0.004
    return (
        best if straighter and fits[best].misses(steps).max() < fits[expected].misses(steps).max() + 0.1 else expected
    )
