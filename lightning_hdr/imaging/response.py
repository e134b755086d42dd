"""Measure exposure steps and the camera's response from a bracket's own pixels.

Values are coded, in [0, 1]. Matching quantiles, not pixels, makes the measurement tolerate motion
(Grossberg and Nayar, "Determining the camera response from images: what is knowable?", 2003).
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from lightning_hdr.imaging.tone import GAMMA

_BLOCK, _BLOCKS = 4, 12_000
_KNOTS = np.sin(np.linspace(0, np.pi / 2, 41)[1:]) ** 2


class Blocks(NamedTuple):
    """Small blocks spread over a frame: (samples, n) linear values, and (n,) coded mean, least and greatest value."""

    linear: np.ndarray
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def brightness(self) -> float:
        """Return the frame's mean coded value."""
        return float(self.mean.mean())

    def above(self, black: np.ndarray) -> "Blocks":
        """Return the blocks with a (3,) coded black level taken off."""
        mean, low, high = (above_black(values.reshape(-1, 3), black).ravel() for values in self[1:])
        return Blocks(self.linear, mean, low, high)


def above_black(codes: np.ndarray, black: np.ndarray) -> np.ndarray:
    """Stretch coded values so that `black` becomes 0."""
    return ((codes - black) / (1 - black)).clip(0)


def black_level(darkest: Blocks, second: Blocks, step: float) -> np.ndarray:
    """Return each channel's coded floor, such as a film's fog: a level that more light does not raise."""
    gain = 2 ** (max(step, 1) / GAMMA)
    for share in (0.75, 0.5, 0.25, 0.1):  # The top of the floor, if enough of the frame lies on it.
        first, raised = (np.quantile(blocks.mean.reshape(-1, 3), share, axis=0) for blocks in (darkest, second))
        floor = first - (raised - first).clip(0) / (gain - 1)
        if step >= 1 and (floor > 0.85 * first).all() and (floor < 0.25).all():
            # Its noise goes too: the curve is so steep there that a code or two would tint the shadows.
            return floor + np.quantile((darkest.high - darkest.mean).reshape(-1, 3), share / 2, axis=0)
    return np.zeros(3)


def overlapping(frames: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Return views of (H, W, 3) frames that show the same part of the scene, up to a shift of the camera."""
    size = np.array(frames[0].shape[:2])
    if size.min() < 8 * _BLOCK:
        return list(frames)
    stride = 1 + size.max() // 600
    greys = [frame[::stride, ::stride, 1].astype(np.float32) for frame in frames]
    order = sorted(range(len(frames)), key=lambda index: greys[index].mean())
    window = cv2.createHanningWindow(greys[0].shape[::-1], cv2.CV_32F)
    starts = np.zeros((len(frames), 2))
    for dark, bright in pairwise(order):
        shift, peak = cv2.phaseCorrelate(*((greys[index] - greys[index].mean()) * window for index in (dark, bright)))
        shift = stride * np.array(shift[::-1])
        starts[bright] = starts[dark] + (shift if peak > 0.05 and (np.abs(shift) < 0.1 * size).all() else 0)
    starts = (starts - starts.min(0)).round().astype(int)
    height, width = size - starts.max(0)
    return [frame[top : top + height, left : left + width] for frame, (top, left) in zip(frames, starts, strict=True)]


def sample_blocks(frame: np.ndarray, white: float, gamma: float = GAMMA) -> Blocks:
    """Summarise an (H, W, C) frame of this `gamma`, recoded to 2.2. The means average out its noise."""
    side = _BLOCK if min(frame.shape[:2]) >= 8 * _BLOCK else 1
    stride = max(side, int((frame.shape[0] * frame.shape[1] / _BLOCKS) ** 0.5))
    windows = np.lib.stride_tricks.sliding_window_view(frame, (side, side), (0, 1))[::stride, ::stride]
    linear = (np.ascontiguousarray(windows.reshape(-1, side * side).T, np.float32) / np.float32(white)) ** gamma
    return Blocks(linear, *(values ** (1 / GAMMA) for values in (linear.mean(0), linear.min(0), linear.max(0))))


def matching_levels(darker: Blocks, brighter: Blocks) -> np.ndarray:
    """Return (2, n) coded levels that show the same radiance in two frames, where neither clips."""
    # Camera shake changes flat blocks least.
    rough = sum((blocks.high - blocks.low) / (blocks.mean + 0.05) for blocks in (darker, brighter))
    table = np.stack([darker.mean, brighter.mean, rough])[:, np.maximum(darker.high, brighter.high) < 0.996]
    if not table.size:
        return table[:2]
    table = table[:, table[0].argsort()]
    for by_roughness in (True, True, False, False):  # Then drop what moved: blocks far from the mapping so far.
        flaw = table[2] if by_roughness else np.abs(table[1] - np.sort(table[1]))
        parts = np.array_split(flaw, max(1, len(flaw) // 200))
        table = table[:, np.concatenate([part <= np.median(part) for part in parts])]
    levels = np.sort(table[:2])
    # Spread the picks over the range, since most of a dark frame's blocks are nearly black.
    picks = np.unique(levels[1].searchsorted(np.sin(np.linspace(0, np.pi / 2, 120))))
    levels = levels[:, picks[picks < levels.shape[1] - 2]]
    return levels[:, (levels.min(0) > 0.02) & (levels.max(0) < 0.994)]


def gamma_misses(darker: Blocks, brighter: Blocks, step: float) -> np.ndarray:
    """Return by how many stops gamma 2.2 misses the step in each of four bands of brightness; it may be empty.

    Both frames are clipped alike and treated alike, so misaligned texture does not bias this as it does the levels.
    """
    predicted, seen = np.minimum(darker.linear * 2.0**step, 1).mean(0), brighter.linear.mean(0)
    level = np.sqrt(predicted * seen) ** (1 / GAMMA)
    usable = (level > max(0.2, 0.1 * 2 ** (step / GAMMA))) & (level < 0.92)
    ratios, bands = np.log2(seen[usable] / predicted[usable]), np.digitize(level[usable], [0.4, 0.6, 0.75])
    return np.array([abs(np.median(ratios[bands == band])) for band in range(4) if np.sum(bands == band) >= 30])


def decode_gamma(codes: np.ndarray) -> np.ndarray:
    """Return linear values under gamma 2.2."""
    return codes**GAMMA


def decode_srgb(codes: np.ndarray) -> np.ndarray:
    """Return linear values under the sRGB curve (IEC 61966-2-1).

    >>> float(decode_srgb(np.array(0.5)).round(4))
    0.214
    """
    return np.where(codes <= 0.04045, codes / 12.92, ((codes + 0.055) / 1.055) ** 2.4)


def apparent_stops(levels: np.ndarray, decode: Callable[[np.ndarray], np.ndarray] = decode_gamma) -> np.ndarray:
    """Return the step that each mid-tone pair of `matching_levels` implies under a curve; it may be empty."""
    middle = decode(levels[:, (levels[0] > 0.12) & (levels[1] < 0.92)])
    return np.log2(middle[1] / middle[0]) if middle.shape[1] >= 5 else np.empty(0)


def _interpolation(levels: np.ndarray) -> np.ndarray:
    """Return the matrix that takes a curve's values at the knots to its values at the levels."""
    return np.stack([np.interp(np.log(levels), np.log(_KNOTS), unit) for unit in np.eye(len(_KNOTS))], 1)


def recover_response(levels: list[np.ndarray], steps: list[float], codes: np.ndarray) -> np.ndarray:
    """Return the linear value, in [0, 1], of each of the `codes`.

    The curve is Debevec and Malik's (1997) smooth least-squares fit, kept rising.

    Args:
        levels: `matching_levels` of each pair of neighbouring frames.
        steps: Stops between the frames of each pair.
        codes: Coded values in [0, 1].
    """
    from scipy.optimize import lsq_linear  # Slow to import, and most data sets need no curve.

    # The unknowns are the curve's slopes between knots on log-log axes: its local gamma.
    gaps = np.diff(np.log2(_KNOTS))
    integral = -np.triu(np.ones((len(_KNOTS), len(gaps)))) * gaps
    rows, wanted = (
        [0.3 * np.diff(np.eye(len(gaps)), axis=0), 0.01 * np.eye(len(gaps))],
        [np.zeros(len(gaps) - 1), np.full(len(gaps), 0.01 * GAMMA)],
    )
    for (dark, bright), step in zip(levels, steps, strict=True):
        weight = np.minimum(1, dark / 0.2)
        rows.append(weight[:, None] * (_interpolation(bright) - _interpolation(dark)) @ integral)
        wanted.append(weight * step)
    slopes = lsq_linear(np.vstack(rows), np.concatenate(wanted), bounds=(0.3, np.inf)).x
    curve = 2 ** np.interp(np.log(codes.clip(1e-9)), np.log(_KNOTS), integral @ slopes)
    return curve * np.minimum(1, codes / _KNOTS[0])
