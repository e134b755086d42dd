"""Pictures of an estimate on fixed scales, so that steps and methods can be compared by eye."""

from functools import cache

import numpy as np
from kornia.color import ColorMap
from torch import Tensor

from lightning_hdr.contracts import Estimate, ModuloSample, Sample, target_of, to_unit
from lightning_hdr.files.images import as_rgb
from lightning_hdr.imaging.tone import mu_law

ERROR_SCALE = 0.1
"""The mu-law error that gets the brightest colour."""


@cache
def _palette() -> np.ndarray:
    return to_bytes(ColorMap("viridis", 256).colors[:, None])[0]


def to_bytes(image: Tensor) -> np.ndarray:
    """Return (C, H, W) values in [0, 1] as (H, W, 3) uint8."""
    return as_rgb((image.detach().float().clamp(0, 1) * 255).round().byte().permute(1, 2, 0).cpu().numpy())


def draw_map(values: Tensor) -> np.ndarray:
    """Return an (H, W) map as (H, W, 3) uint8 in viridis, from violet at 0 to yellow at 1."""
    return _palette()[to_bytes(values[None])[..., 0]]


def draw_estimate(estimate: Estimate, sample: Sample) -> dict[str, np.ndarray]:
    """Return (H, W, 3) uint8 pictures of a batch's first scene, by name. HDR images go through the mu-law."""
    result, target = (mu_law(to_unit(image, sample))[0] for image in (estimate.hdr, target_of(sample)))
    if isinstance(sample, ModuloSample):
        shown = to_bytes(sample.modulo[0] / (sample.period - 1))
    else:
        shown = np.hstack([to_bytes(frame) for frame in sample.frames[0]])
    return {name: draw_map(values[0]) for name, values in estimate.maps.items()} | {
        "input": shown,
        "result": to_bytes(result),
        "target": to_bytes(target),
        "error": draw_map((result - target).abs().mean(0) / ERROR_SCALE),
    }
