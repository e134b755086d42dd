"""Small blocks that show the same part of the scene in two frames. Calibration measures on these."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch

from lightning_hdr.imaging.flow import choose_flow, estimate_flow
from lightning_hdr.imaging.tone import GAMMA

_SIDE = 4  # Of a block, in pixels. Its mean averages out the noise.
_BLOCKS = 3000  # Per pair of frames.
_THUMBNAIL_PIXELS = 24_000  # Flow at this size places a block to within its own side, in a few milliseconds.
_LEAST_ALIGNED = 32  # Frames with a shorter side hold too little for flow, and are compared pixel by pixel.


class Blocks(NamedTuple):
    """One frame's blocks: (pixels in a block, blocks, 3) codes from 0 to 1, and their (blocks, 3) summaries."""

    codes: np.ndarray
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, codes: np.ndarray) -> "Blocks":
        """Summarise codes. The mean is taken on roughly linear values, where noise has no bias."""
        return cls(codes, (codes**GAMMA).mean(0) ** (1 / GAMMA), codes.min(0), codes.max(0))

    def between(self, black: np.ndarray | float, white: float = 1.0) -> "Blocks":
        """Return the blocks stretched so that `black` becomes 0 and `white` 1."""
        return Blocks.of(stretch(self.codes, black, white).astype(np.float32))


def stretch(codes: np.ndarray, black: np.ndarray | float, white: float = 1.0) -> np.ndarray:
    """Map `black` to 0 and `white` to 1, and clip what lies outside."""
    return ((codes - black) / (white - black)).clip(0, 1)


def full_scale(frame: np.ndarray) -> float:
    """Return the highest value that a frame of this type can hold."""
    return float(np.iinfo(frame.dtype).max) if frame.dtype.kind == "u" else 1.0


def thumbnail(frame: np.ndarray, pixels: int = _THUMBNAIL_PIXELS) -> np.ndarray:
    """Return an (H, W, C) frame as grey codes from 0 to 1, reduced by a whole factor to at most about `pixels`."""
    factor = max(1, round((frame.shape[0] * frame.shape[1] / pixels) ** 0.5))
    factor = min(factor, max(1, min(frame.shape[:2]) // 8))
    height, width = (side // factor for side in frame.shape[:2])
    whole = np.ascontiguousarray(frame[: height * factor, : width * factor])
    small = cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA)
    return np.atleast_3d(small).mean(2, dtype=np.float32) / np.float32(full_scale(frame))


def _look_alike(darker: np.ndarray, brighter: np.ndarray) -> np.ndarray:
    """Return two thumbnails as (2, h, w), with equal histograms. That needs no exposures and no response."""
    levels = np.sort(darker, None)[::16], np.sort(brighter, None)[::16]
    both = np.stack([np.interp(darker, *levels), brighter])
    return np.sqrt(both / max(both.max(), 1e-6)).astype(np.float32)  # The root lifts linear and dark frames.


def _cut(frame: np.ndarray, corners: np.ndarray, side: int) -> Blocks:
    """Return the blocks whose top left corners are the (2, n) x and y."""
    rows, columns = np.indices((side, side)).reshape(2, -1, 1)
    return Blocks.of(frame[corners[1] + rows, corners[0] + columns] / np.float32(full_scale(frame)))


def _spread_over_levels(small: np.ndarray) -> np.ndarray:
    """Return the (2, n) x and y of cells of a thumbnail, with rare levels, such as a night's lamps, picked more."""
    bands = (small.ravel() * 24).astype(int)
    odds = np.bincount(bands)[bands] ** -0.7
    cells = odds.cumsum().searchsorted((np.arange(_BLOCKS) + 0.5) * odds.sum() / _BLOCKS)
    return np.stack(np.unravel_index(cells, small.shape)[::-1])


def paired_blocks(frames: Sequence[np.ndarray], thumbnails: Sequence[np.ndarray]) -> list[tuple[Blocks, Blocks]]:
    """Return the matching blocks of each two neighbours among (H, W, 3) frames, which are given darkest first."""
    height, width = frames[0].shape[:2]
    alike = np.stack(list(map(_look_alike, thumbnails[:-1], thumbnails[1:])))
    side, flows = 1, np.zeros_like(alike)
    if min(height, width) >= _LEAST_ALIGNED:
        fixed, moving = torch.from_numpy(alike).split(1, 1)
        side, flows = _SIDE, choose_flow(fixed, moving, *estimate_flow(fixed, moving)).numpy()
    factor, last = height // alike.shape[2], np.array([[width - side], [height - side]])
    offsets = np.random.default_rng(0).integers(factor, size=(2, _BLOCKS)) - side // 2
    pairs = []
    for darker, brighter, flow, (small, _) in zip(frames, frames[1:], flows, alike, strict=False):
        x, y = cells = _spread_over_levels(small)
        corners = (factor * cells + offsets).clip(0, last)
        moved = corners + (factor * flow[:, y, x]).round().astype(int)
        distinct = np.unique(corners[1] * width + corners[0], return_index=True)[1]
        inside = ((moved >= 0) & (moved <= last)).all(0)[distinct]
        kept = distinct[inside] if inside.any() else distinct
        pairs.append((_cut(darker, corners[:, kept], side), _cut(brighter, moved.clip(0, last)[:, kept], side)))
    return pairs
