"""Pictures of an estimate on fixed scales, so that steps and methods can be compared by eye."""

import numpy as np
from torch import Tensor
from torch.nn import functional as F

from lightning_hdr.contracts import Estimate, Sample, target_of
from lightning_hdr.evaluation.maps import draw_map, in_colour
from lightning_hdr.files.images import as_rgb
from lightning_hdr.imaging.mosaic import to_colour
from lightning_hdr.imaging.tone import mu_law
from lightning_hdr.tasks import task_of, to_unit

ERROR_SCALE = 0.1
"""The mu-law error that gets the brightest colour."""

MAX_SIDE = 1600
"""Larger images are drawn smaller, by a whole factor."""


def to_bytes(image: Tensor) -> np.ndarray:
    """Return (C, H, W) values in [0, 1] as (H, W, 3) uint8."""
    codes = image.detach().float().clamp(0, 1).mul_(255).round_().byte()
    return as_rgb(codes.permute(1, 2, 0).contiguous().cpu().numpy())


def _factor(image: Tensor) -> int:
    return -(-max(image.shape[-2:]) // MAX_SIDE)


def _shrunk(image: Tensor) -> Tensor:
    """Return (B, C, H, W) images with no side above `MAX_SIDE`."""
    return F.avg_pool2d(image.float(), _factor(image), ceil_mode=True) if _factor(image) > 1 else image


def _compressed(hdr: Tensor, sample: Sample) -> Tensor:
    return mu_law(to_colour(to_unit(hdr, sample)))[0]


def draw_input(sample: Sample) -> dict[str, np.ndarray]:
    """Return the first scene's input images by name, as (H, W, 3) uint8."""
    return {name: to_bytes(to_colour(_shrunk(image))[0]) for name, image in task_of(sample).inputs(sample).items()}


def draw_hdr(hdr: Tensor, sample: Sample) -> np.ndarray:
    """Return the first scene of an image in the target's unit through the mu-law, as (H, W, 3) uint8."""
    return to_bytes(_compressed(_shrunk(hdr), sample))


def draw_result(hdr: Tensor, sample: Sample) -> dict[str, np.ndarray]:
    """Return the first scene's `result` through the mu-law, and its `error`, as (H, W, 3) uint8."""
    step = _factor(hdr)  # Averaging would hide the errors of noise, so those of single pixels are shown.
    result, target = (_compressed(image[..., ::step, ::step], sample) for image in (hdr, target_of(sample)))
    return {"result": draw_hdr(hdr, sample), "error": in_colour((result - target).abs().mean(0) / ERROR_SCALE)}


def draw_estimate(estimate: Estimate, sample: Sample) -> dict[str, np.ndarray]:
    """Return (H, W, 3) uint8 pictures of a batch's first scene by name: maps, input, target, result and error."""
    target = draw_hdr(target_of(sample), sample)
    maps = {}
    for name, values in estimate.maps.items():
        first = values[0]
        maps[name] = draw_map(_shrunk(first[None])[0] if first.ndim in (2, 3) else first, target)
    given = {"input": np.hstack([*draw_input(sample).values()]), "target": target}
    return maps | given | draw_result(estimate.hdr, sample)
