"""Settle a bracket's exposures and response, and refuse what its pixels contradict."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from lightning_hdr.errors import InputError, require
from lightning_hdr.imaging.response import (
    Blocks,
    apparent_stops,
    black_level,
    decode_srgb,
    gamma_misses,
    matching_levels,
    overlapping,
    sample_blocks,
)
from lightning_hdr.imaging.tone import GAMMA

Response: TypeAlias = Literal["auto", "gamma", "srgb", "linear", "recover"]
MAX_STOPS = 40
_SLACK = 0.3  # Stops that a measured step may be off by in any case.


class Calibration(NamedTuple):
    """What a bracket's values mean.

    Attributes:
        order: Indices of the frames, darkest first.
        stops: Of the frames in that order, from 0.
        response: `gamma` for 2.2, `srgb`, `linear`, or `recover` for a curve to be fitted to `levels`.
        levels: `matching_levels` of each pair of neighbours, above `black`.
        black: (3,) coded level of no light; only a recovered curve has one.
    """

    order: list[int]
    stops: list[float]
    response: Response
    levels: list[np.ndarray]
    black: np.ndarray


class _Pair(NamedTuple):
    """Neighbouring frames that share mid-tones: the stated step, and those that gamma 2.2 implies."""

    claim: str
    step: float
    seen: np.ndarray
    levels: np.ndarray
    misses: np.ndarray


def white_level(frame: np.ndarray) -> float:
    """Return the value that stands for clipping in a frame of this type."""
    return float(np.iinfo(frame.dtype).max) if frame.dtype.kind == "u" else 1.0


def _misfit(pairs: list[_Pair], low: float, high: float, slack: float) -> str | None:
    """Describe the first pair that no gamma from `low` to `high` explains."""
    for claim, step, seen, *_ in pairs:
        if not step * GAMMA / high - slack <= np.median(seen) <= step * GAMMA / low + slack:
            return f"{claim}, but looks {np.median(seen):.1f} stops above it"
    return None


def _fits_gamma(pair: _Pair) -> bool:
    """Accept either measure: misaligned texture misleads the levels, and moving objects the bands."""
    tolerance, errors = 0.1 + 0.05 * pair.step, pair.seen - pair.step
    by_levels = abs(np.median(errors)) < tolerance and np.quantile(np.abs(errors), 0.8) < 1.5 * tolerance
    return bool(by_levels or (len(pair.misses) > 1 and pair.misses.max() < tolerance))


def _detect(pairs: list[_Pair]) -> Response:
    """Return the simplest response that explains the pairs."""
    gamma_error = sum(np.abs(pair.seen - pair.step).mean() for pair in pairs)
    srgb_error = sum(np.abs(apparent_stops(pair.levels, decode_srgb) - pair.step).mean() for pair in pairs)
    if srgb_error < min(0.5 * gamma_error, 0.05 * len(pairs)):
        return "srgb"
    if all(map(_fits_gamma, pairs)):
        return "gamma"
    if any(np.ptp(np.quantile(pair.seen, [0.2, 0.8])) > 0.05 + 0.06 * abs(np.median(pair.seen)) for pair in pairs):
        return "recover"
    # A pure power law is left. Scaled exposures look just like another gamma, so only usual ones are believed.
    if not _misfit(pairs, 0.97, 1.03, 0.05):
        return "linear"
    if message := _misfit(pairs, 1.8, 2.6, 0.15):
        raise InputError(f"{message}; if the frames have an unusual gamma, set the response to 'recover'")
    return "recover"


def _judge(blocks: list[Blocks], names: Sequence[str], stops: Sequence[float], response: Response) -> Calibration:
    """Return the calibration under one reading of the exposures, or raise the contradiction."""
    require(max(stops) - min(stops) <= MAX_STOPS, f"they span more than {MAX_STOPS} stops")
    order = sorted(range(len(blocks)), key=lambda index: (stops[index], blocks[index].brightness()))
    levels, pairs = [], []
    for dark, bright in pairwise(order):
        step = stops[bright] - stops[dark]
        claim = f"they contradict the pixels: {names[bright]} is given as {step:.3g} stops above {names[dark]}"
        darker = blocks[bright].brightness() < 0.9 * blocks[dark].brightness()
        require(step < _SLACK or not darker, f"{claim}, but is the darker one")
        levels.append(matching_levels(blocks[dark], blocks[bright]))
        if len(seen := apparent_stops(levels[-1])):
            pairs.append(_Pair(claim, step, seen, levels[-1], gamma_misses(blocks[dark], blocks[bright], step)))
    gamma, response = GAMMA, _detect(pairs) if response == "auto" else response
    black = np.zeros(3)
    if response == "recover":
        black = black_level(blocks[order[0]], blocks[order[1]], stops[order[1]] - stops[order[0]])
        levels = [
            matching_levels(blocks[dark].above(black), blocks[bright].above(black)) for dark, bright in pairwise(order)
        ]
        implied = [pair.step * GAMMA / np.median(pair.seen) for pair in pairs if np.median(pair.seen) > _SLACK]
        gamma = float(np.clip(np.median(implied or [GAMMA]), 1.0, 3.5))
    if response != "linear" and (message := _misfit(pairs, gamma / 1.3, gamma * 1.3, _SLACK)):
        raise InputError(message)
    return Calibration(order, [stops[index] - stops[order[0]] for index in order], response, levels, black)


def _estimate(blocks: list[Blocks], names: Sequence[str]) -> list[float]:
    order = sorted(range(len(blocks)), key=lambda index: blocks[index].brightness())
    stops = [0.0] * len(blocks)
    for dark, bright in pairwise(order):
        seen = apparent_stops(matching_levels(blocks[dark], blocks[bright]))
        require(len(seen), f"{names[dark]} and {names[bright]} share too few mid-tones: give their exposures")
        alike = f"{names[dark]} and {names[bright]} look equally exposed: leave out what is no frame, or give the EVs"
        require(np.median(seen) > 0.15, alike)
        stops[bright] = stops[dark] + float(np.median(seen))
    return stops


def calibrate(
    frames: Sequence[np.ndarray], names: Sequence[str], readings: Sequence[Sequence[float]], response: Response = "auto"
) -> Calibration:
    """Check the stated exposures of (H, W, 3) frames against their pixels, or estimate them.

    Args:
        frames: uint8, uint16 or floats in [0, 1], in any order.
        names: For messages.
        readings: Stops of the frames: none, one list, or the two of a file that may hold stops or seconds.
        response: How the frames are coded; `auto` decides from the pixels.
    """
    linear = response == "linear"
    blocks = [sample_blocks(frame, white_level(frame), 1.0 if linear else GAMMA) for frame in overlapping(frames)]
    fitting, errors = [], []
    for stops in readings or [_estimate(blocks, names)]:
        try:
            fitting.append(_judge(blocks, names, stops, "gamma" if linear else response))
        except InputError as error:
            errors.append(error)
    if not fitting:
        raise errors[0] if len(errors) == 1 else InputError(f"read as stops, {errors[0]}; nor do they fit as seconds")
    plain = [each for each in fitting if each.response in ("gamma", "srgb")] or fitting
    require(
        np.allclose(plain[0].stops, plain[-1].stops, atol=0.01),
        "they could be stops or seconds, and the pixels fit both: write 'EV' or 's' after each value",
    )
    return plain[0]._replace(response="linear") if linear else plain[0]
