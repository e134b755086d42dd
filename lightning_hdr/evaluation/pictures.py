"""Pictures of an estimate on fixed scales, so that steps and methods can be compared by eye."""

from functools import cache

import numpy as np
from kornia.color import ColorMap
from torch import Tensor

from lightning_hdr.contracts import Estimate, Sample, target_of
from lightning_hdr.files.images import as_rgb
from lightning_hdr.imaging.mosaic import to_colour
from lightning_hdr.imaging.tone import mu_law
from lightning_hdr.tasks import task_of, to_unit

ERROR_SCALE = 0.1
"""The mu-law error that gets the brightest colour."""


@cache
def palette() -> np.ndarray:
    """Return the (256, 3) uint8 colours of the maps."""
    return to_bytes(ColorMap("viridis", 256).colors[:, None])[0]


def to_bytes(image: Tensor) -> np.ndarray:
    """Return (C, H, W) values in [0, 1] as (H, W, 3) uint8."""
    return as_rgb((image.detach().float().clamp(0, 1) * 255).round().byte().permute(1, 2, 0).cpu().numpy())


def draw_map(values: Tensor) -> np.ndarray:
    """Return an (H, W) map as (H, W, 3) uint8 in viridis, from violet at 0 to yellow at 1."""
    return palette()[to_bytes(values[None])[..., 0]]


def draw_input(sample: Sample) -> dict[str, np.ndarray]:
    """Return the first scene's input images by name, as (H, W, 3) uint8."""
    return {name: to_bytes(to_colour(image)[0]) for name, image in task_of(sample).inputs(sample).items()}


def draw_result(hdr: Tensor, sample: Sample) -> dict[str, np.ndarray]:
    """Return the first scene's `result` through the mu-law, and its `error`, as (H, W, 3) uint8."""
    result, target = (mu_law(to_colour(to_unit(image, sample)))[0] for image in (hdr, target_of(sample)))
    return {"result": to_bytes(result), "error": draw_map((result - target).abs().mean(0) / ERROR_SCALE)}


def draw_estimate(estimate: Estimate, sample: Sample) -> dict[str, np.ndarray]:
    """Return (H, W, 3) uint8 pictures of a batch's first scene by name: maps, input, target, result and error."""
    maps = {name: draw_map(values[0]) for name, values in estimate.maps.items()}
    given = {
        "input": np.hstack([*draw_input(sample).values()]),
        "target": draw_result(target_of(sample), sample)["result"],
    }
    return maps | given | draw_result(estimate.hdr, sample)
