"""Find where each frame of a bracket shows the reference frame's pixels."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from lightning_hdr.imaging.brackets import match_exposures
from lightning_hdr.imaging.eager import eager
from lightning_hdr.imaging.flow import choose_flow, estimate_flow
from lightning_hdr.imaging.precision import exact
from lightning_hdr.imaging.tone import GAMMA, power
from lightning_hdr.imaging.warp import from_knots, sample_each, sides, warp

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


def read_linear(frame: Tensor, places: Tensor, mode: str) -> Tensor:
    """Return a coded (B, 3, H, W) frame's linear values at (B, K, 2, h, w) positions, as (B, K, 3, h, w).

    Only the part that is read gets decoded, so a tile costs the same in an image of any size.
    """
    if not torch.compiler.is_exporting():
        box = torch.stack([places.amin((3, 4)).amin((0, 1)) - 2, places.amax((3, 4)).amax((0, 1)) + 3]).floor()
        box = box.clamp_min(0).minimum(sides(frame) - 1)
        (left, top), (right, bottom) = box.int().tolist()
        frame, places = frame[..., top : bottom + 1, left : right + 1], places - box[0, :, None, None]
    return sample_each(power(frame, GAMMA), places, mode).clamp_(0, 1)


def matched_pair(frames: Tensor, exposures: Tensor, pair: tuple[int, int], factor: int) -> list[Tensor]:
    """Return two frames as reduced (B, 1, h, w) grey images that look alike, for flow to match.

    They are clipped alike before they are reduced, or the edges of highlights would seem to move.
    """
    level = exposures[:, max(pair)]
    greys = (match_exposures(frames[:, index], exposures[:, index], level).mean(1, keepdim=True) for index in pair)
    return [reduce(grey, factor) for grey in greys]


@eager
@torch.no_grad()
@exact
def align(frames: Tensor, exposures: Tensor, reference: int, camera_flow: Tensor | None = None) -> Alignment:
    """Estimate the flow from the reference into every other frame.

    Frames far apart in exposure share no well-exposed pixels, so flows between neighbours are chained.
    The arguments are a `BracketSample`'s; its `camera_flow` replaces the estimate of that flow.
    """
    batch, count, _, height, width = frames.shape
    factor = 2
    while height * width > _WORKING_PIXELS * factor**2 and factor < MAX_FACTOR:
        factor *= 2
    small = reduce(frames.flatten(0, 1), factor).unflatten(0, (batch, count))
    outer = [*range(reference - 1, -1, -1), *range(reference + 1, count)]
    inner = [index + 1 if index < reference else index - 1 for index in outer]
    pairs = (matched_pair(frames, exposures, pair, factor) for pair in zip(inner, outer, strict=True))
    fixed, moving = (torch.stack(side, 1).flatten(0, 1) for side in zip(*pairs, strict=True))
    steps = torch.stack(estimate_flow(fixed, moving), 1).unflatten(0, (batch, count - 1))
    flows: dict[int, Tensor] = {}
    for index, before, step in zip(outer, inner, steps.unbind(1), strict=True):
        if before != reference:
            step = flows[before] + warp(step.flatten(0, 1), flows[before].flatten(0, 1)).view_as(step)
        if camera_flow is not None:
            step[:, 1] = from_knots(camera_flow[:, index], small.shape[3:]) / factor
        flows[index] = step
    return Alignment(factor, small, dict(sorted(flows.items())))


def full_flows(
    frames: Tensor, exposures: Tensor, reference: int, camera_flow: Tensor | None = None
) -> dict[int, Tensor]:
    """Return one (B, 2, H, W) flow into each other frame, at full size; the arguments are those of `align`."""
    alignment, flows = align(frames, exposures, reference, camera_flow), {}
    for index, both in alignment.flows.items():
        fixed, moving = matched_pair(frames, exposures, (reference, index), alignment.factor)
        flow = choose_flow(fixed, moving, both[:, 0], both[:, 1])
        flows[index] = enlarge(flow, alignment.factor, frames.shape[3:]) * alignment.factor
    return flows
