"""Settle a bracket's exposures, response, black and white, and refuse what its pixels contradict."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from lightning_hdr.errors import InputError, naming, require, unknown
from lightning_hdr.imaging.blocks import Blocks, paired_blocks, thumbnail
from lightning_hdr.imaging.levels import clipping_level, fog_level
from lightning_hdr.imaging.likeness import likeness
from lightning_hdr.imaging.response import (
    Curve,
    Levels,
    decode_gamma,
    decode_typical,
    matching_levels,
    recover_response,
)
from lightning_hdr.inputs.bracket import Bracket
from lightning_hdr.inputs.estimated_exposures import estimate_steps, likely_response
from lightning_hdr.inputs.response import CURVES, above, black_of, contradicts, fit, is_power_law, simple_response

Response: TypeAlias = Literal["auto", "gamma", "srgb", "linear", "recover"]
MAX_STOPS = 40
_SLACK = 0.3  # Stops that a measured step may be off by in any case.
_LEAST_DRIFT, _WELL_MEASURED = 0.03, 0.1  # Stops: the least miss that is corrected, and the most scatter around it.
_RINGING = 0.08  # Share by which a JPEG's samples overshoot at the edge of a highlight.
_TOO_DARK = 0.2  # 8-bit frames that share only darker codes show more of their rounding than of their curve.
_UNRELATED = 0.15  # Frames that are less alike than this show different things.
_USUAL_GAMMAS = (1.75, 2.65)
_USUAL_CONTRASTS = (0.5, 1.7)  # Steps as a typical camera's curve measures them, over the true ones.


class Calibration(NamedTuple):
    """What a bracket's values mean.

    Attributes:
        order: Indices of the frames, darkest first.
        stops: Of the frames in that order, from 0.
        response: `gamma` for 2.2, `srgb`, `linear`, `profile` for an ICC profile's curve, or `recover`.
        curve: From codes, stretched between `black` and `white`, to linear values.
        black: (3,) code of no light.
        white: The code at which the frames clip.
        drifts: Stops by which each frame, in that order, is measured to be brighter than `stops` says.
    """

    order: list[int]
    stops: list[float]
    response: str
    curve: Curve
    black: np.ndarray
    white: float
    drifts: np.ndarray


class _Measured:
    """What the pixels of a bracket show when its frames are put in an order, darkest first."""

    def __init__(self, bracket: Bracket, thumbnails: list[np.ndarray], order: list[int]) -> None:
        frames, small = ([items[index] for index in order] for items in (bracket.frames, thumbnails))
        self.order = order
        self.names = [bracket.names[index] for index in order]
        self.blocks = paired_blocks(frames, small)
        self.white = 1.0 if bracket.developed else _white(bracket, self.blocks)
        if self.white < 1:
            self.blocks = [(dark.between(0, self.white), bright.between(0, self.white)) for dark, bright in self.blocks]
        self.levels = [matching_levels(*pair) for pair in self.blocks]

    def without_fog(self, step: float) -> tuple[np.ndarray, list[Levels]]:
        """Return the (3,) floor of the codes, and the levels above it; `step` parts the two darkest frames."""
        fog = fog_level(*self.blocks[0], step)
        if not fog.any():
            return fog, self.levels
        return fog, [matching_levels(dark.between(fog), bright.between(fog)) for dark, bright in self.blocks]

    def refuse(self, wrong: np.ndarray, steps: np.ndarray, seen: np.ndarray, advice: str = "") -> None:
        """Raise for the first pair whose step is `wrong`."""
        for pair in np.flatnonzero(wrong):
            raise InputError(
                f"they contradict the pixels: {self.names[pair + 1]} is given as {steps[pair]:.3g} stops above "
                f"{self.names[pair]}, but looks {seen[pair]:.1f} stops above it{advice}"
            )


def _white(bracket: Bracket, blocks: list[tuple[Blocks, Blocks]]) -> float:
    """Return the code at which the frames clip. Video levels and many converters stop short of 1."""
    apart = [pair for pair in blocks if pair[1].mean.mean() > 1.02 * pair[0].mean.mean()]
    white = 1.0
    if apart:
        darker, brightest = (np.median(each.codes, 0) for each in apart[-1])  # A median drops hot pixels.
        scene = apart[-1][0].high.min(1) < 0.98  # Not a date stamp, which is white in every frame.
        darker, brightest = darker[scene], brightest[scene]
        noise = float(np.median(apart[-1][0].high - apart[-1][0].low))
        if bracket.deep():  # White balance makes each colour clip at its own level; above the lowest lies a tint.
            found = [clipping_level(*pair, noise) for pair in zip(darker.T, brightest.T, strict=True)]
        else:
            found = [clipping_level(darker.ravel(), brightest.ravel(), noise + 2 / 255, _RINGING)]
        white = min(filter(None, found), default=1.0)
    if white == 1 and blocks[-1][1].high.max() < 0.25 and all(frame.dtype == np.uint16 for frame in bracket.frames):
        top = max(int(frame.max()) for frame in bracket.frames)
        message = f"{', '.join(bracket.names)} reach only {top} of 65535: scale them so that they would clip at 65535"
        require(top >= 2**14 or top == 0, message)
    return white if white < 0.992 else 1.0


def _recovered(measured: _Measured, steps: np.ndarray, asked: bool) -> tuple[Curve, np.ndarray]:
    """Return the curve and the black level that fit the frames; unless `asked` for, it must be a plausible one."""
    black, levels = measured.without_fog(steps[0])
    coded, camera = fit(levels, decode_gamma), fit(levels, decode_typical)
    if is_power_law(levels):
        seen, common = coded.steps, coded.ratio(steps)
        plausible = 2.2 / _USUAL_GAMMAS[1] < common < 2.2 / _USUAL_GAMMAS[0] and steps.sum() > 0.1
    else:
        seen, common = camera.steps, camera.ratio(steps)
        plausible = _USUAL_CONTRASTS[0] < common < _USUAL_CONTRASTS[1] and steps.sum() > 0.1
    if not plausible and not asked:
        misses = np.nan_to_num(np.abs(seen - steps))
        advice = "; if the frames have an unusual gamma, set the response (--response) to 'recover'"
        measured.refuse((misses > 0.9 * misses.max()) & (misses > 0.1), steps, seen, advice)
    curve = recover_response(levels, list(steps))
    # A curve bends to one wrong step, but cannot then fit the other pairs too.
    measured.refuse(fit(levels, curve).misses(steps) > _SLACK + 0.15 * steps, steps, seen)
    return curve, black


def _detect(bracket: Bracket, measured: _Measured, steps: np.ndarray) -> str:
    """Return the response that explains the steps between the frames."""
    expected = bracket.stated or "gamma"
    if steps.sum() < _SLACK:  # Frames of one exposure fit any curve.
        return expected
    unmeasured = np.isnan(fit(measured.levels, decode_gamma).steps).all()
    lit = any(dark.mean.max() > 0.004 and bright.mean.min() < 0.99 for dark, bright in measured.blocks)
    require(
        not (unmeasured and lit and bracket.deep() and not bracket.stated),
        "the frames share no tones that would show whether they are linear: give the response (--response)",
    )
    if found := simple_response(measured.levels, steps, _curves(bracket), expected):
        return found
    # A sensor's values are linear even where the light flickers.
    is_linear = expected == "linear" and (bracket.developed or not contradicts(measured.levels, CURVES["linear"]))
    return "linear" if is_linear else "recover"


def _settle(bracket: Bracket, measured: _Measured, steps: np.ndarray, response: str) -> Calibration:
    """Return the calibration for the steps between the frames, or raise the contradiction."""
    asked, drifts = response != "auto", np.zeros_like(steps)
    too_dark = not bracket.deep() and all(each.bright.max(initial=0) < _TOO_DARK for each in measured.levels)
    if not asked:
        response = (bracket.stated or "gamma") if too_dark else _detect(bracket, measured, steps)
    if response == "recover":
        curve, blacks = _recovered(measured, steps, asked)
    elif too_dark:
        curve, blacks = _curves(bracket)[response], np.zeros(3)
    else:
        black = black_of(measured.levels, response)
        curve, blacks = _curves(bracket)[response], np.full(3, black)
        seen = fit(above(measured.levels, black), curve)
        measured.refuse(seen.misses(steps) > _SLACK + 0.25 * steps, steps, seen.steps)
        # Shutters, apertures and lamps vary from frame to frame, which would leave seams where the frames join.
        clear = (seen.misses(steps) > np.maximum(_LEAST_DRIFT, 0.5 * seen.spreads)) & (seen.spreads < _WELL_MEASURED)
        drifts = np.where(clear, (seen.steps - steps).clip(-steps), 0)
    stops = [0.0, *steps.cumsum().tolist()]
    return Calibration(
        measured.order, stops, response, curve, blacks * measured.white, measured.white, np.append(0, drifts.cumsum())
    )


def _curves(bracket: Bracket) -> dict[str, Curve]:
    return CURVES | ({"profile": bracket.profile_curve} if bracket.profile_curve else {})


def _from_pixels(bracket: Bracket, thumbnails: list[np.ndarray], response: str) -> Calibration:
    """Return the calibration of frames without exposures."""
    measured = _Measured(bracket, thumbnails, np.argsort([each.mean() for each in thumbnails]).tolist())
    for pair, (first, second) in enumerate(zip(measured.order, measured.order[1:], strict=False)):
        different = f"{measured.names[pair]} and {measured.names[pair + 1]} show different things"
        require(
            not likeness(thumbnails[first], thumbnails[second]) < _UNRELATED, f"{different}: leave out what is no frame"
        )
    curves = _curves(bracket)
    if response == "auto" and bracket.developed:
        response = "linear"
    elif response == "auto":
        response = likely_response(measured.levels, measured.blocks, curves, bracket.stated, bracket.deep())
    if response == "recover":
        first = estimate_steps(measured.levels, decode_typical, measured.names)[0]
        steps = estimate_steps(measured.without_fog(first)[1], decode_typical, measured.names)
    else:
        levels = above(measured.levels, black_of(measured.levels, response))
        steps = estimate_steps(levels, curves[response], measured.names)
    return _settle(bracket, measured, steps, response)


def _from_stops(bracket: Bracket, thumbnails: list[np.ndarray], stops: Sequence[float], response: str) -> Calibration:
    """Return the calibration under one reading of the stated exposures."""
    require(max(stops) - min(stops) <= MAX_STOPS, f"they span more than {MAX_STOPS} stops")
    brightness = [each.mean() for each in thumbnails]
    order = sorted(range(len(stops)), key=lambda index: (stops[index], brightness[index]))
    steps = np.diff([stops[index] for index in order])
    for dark, bright, step in zip(order, order[1:], steps, strict=False):
        require(
            step < _SLACK or brightness[bright] >= 0.9 * brightness[dark],
            f"they contradict the pixels: {bracket.names[bright]} is given as {step:.3g} stops above "
            f"{bracket.names[dark]}, but is the darker one",
        )
    return _settle(bracket, _Measured(bracket, thumbnails, order), steps, response)


def calibrate(bracket: Bracket, response: Response = "auto") -> Calibration:
    """Check a bracket's stated exposures against its pixels, or estimate them; `auto` also finds the response."""
    if response not in get_args(Response):
        raise unknown("response", response, get_args(Response))
    thumbnails = list(map(thumbnail, bracket.frames))
    with naming(f"exposures from {bracket.source}"):
        if not bracket.readings:
            return _from_pixels(bracket, thumbnails, response)
        fitting, errors = [], []
        for stops in bracket.readings:
            try:
                fitting.append(_from_stops(bracket, thumbnails, stops, response))
            except InputError as error:
                errors.append(error)
        if not fitting:
            raise (
                errors[0] if len(errors) == 1 else InputError(f"read as stops, {errors[0]}; nor do they fit as seconds")
            )
        plain = [each for each in fitting if each.response != "recover"] or fitting
        require(
            np.allclose(plain[0].stops, plain[-1].stops, atol=0.01),
            "they could be stops or seconds, and the pixels fit both: write 'EV' or 's' after each value",
        )
        return plain[0]
