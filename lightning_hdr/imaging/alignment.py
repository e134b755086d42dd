"""Find where each frame of a bracket shows the reference frame's pixels."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from lightning_hdr.imaging.brackets import match_exposures
from lightning_hdr.imaging.flow import estimate_flow
from lightning_hdr.imaging.precision import exact
from lightning_hdr.imaging.warp import warp

MAX_FACTOR = 16
_WORKING_PIXELS = 1_600_000


class Alignment(NamedTuple):
    """A bracket's motion, at reduced size.

    Attributes:
        factor: Full-size pixels per reduced pixel, a power of two from 2 to `MAX_FACTOR`.
        frames: (B, N, 3, h, w) reduced frames.
        flows: By frame index, but for the reference: (B, 2, 2, h, w) dense and camera flow, in reduced pixels.
    """

    factor: int
    frames: Tensor
    flows: dict[int, Tensor]


def reduce(image: Tensor, factor: int) -> Tensor:
    """Average (B, C, H, W) over squares of side `factor`; the last ones may be cut short."""
    return F.avg_pool2d(image, factor, ceil_mode=True)


def enlarge(image: Tensor, factor: int, size: tuple[int, ...]) -> Tensor:
    """Undo the geometry of `reduce` for an image of (height, width) `size`."""
    return F.interpolate(image, scale_factor=float(factor), mode="bilinear")[..., : size[0], : size[1]]


def matched_grey(frames: Tensor, exposures: Tensor, level: Tensor) -> Tensor:
    """Return (B, N, 1, H, W) grey frames that look alike, for flow to match."""
    return match_exposures(frames, exposures, level).mean(2, keepdim=True)


@torch.compiler.disable
@torch.no_grad()
@exact
def align(frames: Tensor, exposures: Tensor, reference: int) -> Alignment:
    """Estimate the flow from the reference into every other frame.

    Frames far apart in exposure share no well-exposed pixels, so flows between neighbours are chained.
    """
    batch, count, _, height, width = frames.shape
    factor = 2
    while height * width > _WORKING_PIXELS * factor**2 and factor < MAX_FACTOR:
        factor *= 2
    small = reduce(frames.flatten(0, 1), factor).unflatten(0, (batch, count))
    outer = [*range(reference - 1, -1, -1), *range(reference + 1, count)]
    inner = [index + 1 if index < reference else index - 1 for index in outer]
    level = torch.maximum(exposures[:, outer], exposures[:, inner])
    fixed, moving = (matched_grey(small[:, side], exposures[:, side], level).flatten(0, 1) for side in (inner, outer))
    steps = torch.stack(estimate_flow(fixed, moving), 1).unflatten(0, (batch, count - 1))
    flows: dict[int, Tensor] = {}
    for index, before, step in zip(outer, inner, steps.unbind(1), strict=True):
        if before != reference:
            step = flows[before] + warp(step.flatten(0, 1), flows[before].flatten(0, 1)).view_as(step)
        flows[index] = step
    return Alignment(factor, small, dict(sorted(flows.items())))
