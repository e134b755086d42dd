"""The coarse-to-fine frame that Sen's and Hu's methods run in."""

from collections.abc import Callable

import cv2
import numpy as np
import torch
from torch import Tensor

from lightning_hdr.contracts import BracketSample

_COARSEST = 35  # Shorter side of the first scale, in pixels.


def scales(frames: np.ndarray, most: int) -> list[np.ndarray]:
    """Return (N, H, W, 3) frames at up to `most` sizes, in equal ratios from the coarsest to their own."""
    size = np.array(frames.shape[2:0:-1])
    first = min(1.0, _COARSEST / size.min())
    count = min(most, 1 + int(np.ceil(-3 * np.log2(first))))
    sizes = [np.rint(size * factor).astype(int) for factor in np.geomspace(first, 1, count)]
    return [np.stack([cv2.resize(frame, each, interpolation=cv2.INTER_AREA) for frame in frames]) for each in sizes]


def doubt_scales(doubt: np.ndarray, most: int) -> list[np.ndarray]:
    """Return how far each sample is clipped, (H, W, 3) in [0, 1], at the sizes of `scales`.

    A mean with clipped samples in it is wrong however mild it looks, so a quarter of them spoil it wholly.
    """
    return [(4 * each[0]).clip(0, 1) for each in scales(doubt[None], most)[:-1]] + [doubt]


def per_scene(sample: BracketSample, side: int, solve: Callable[[np.ndarray, np.ndarray, int], np.ndarray]) -> Tensor:
    """Run `solve` on each bracket's (N, H, W, 3) frames, (N,) exposures and reference, and stack its (..., H, W, 3).

    Frames smaller than a patch of `side` pixels are padded. The result is (B, ..., 3, H, W), on the sample's device.
    """
    height, width = sample.frames.shape[3:]
    margins = ((0, 0), (0, 0), (0, max(0, side - height)), (0, max(0, side - width)), (0, 0))
    brackets = np.ascontiguousarray(np.pad(sample.frames.movedim(2, 4).cpu().numpy(), margins, "edge"))
    results = [solve(*each, sample.reference) for each in zip(brackets, sample.exposures.cpu().numpy(), strict=True)]
    return torch.from_numpy(np.stack(results)).movedim(-1, -3)[..., :height, :width].contiguous().to(sample.frames)
