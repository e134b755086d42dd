"""Merges by fixed weights, with and without optical flow."""

import torch

from lightning_hdr.contracts import BracketSample, Estimate
from lightning_hdr.imaging.alignment import align, enlarge, matched_pair
from lightning_hdr.imaging.brackets import clipping, linearise, triangle_weights
from lightning_hdr.imaging.flow import choose_flow
from lightning_hdr.imaging.warp import warp


def triangle_merge(sample: BracketSample) -> Estimate:
    """Average the frames' radiance with triangle weights and no alignment."""
    weights = triangle_weights(sample.frames).add_(1e-8)
    weights /= weights.sum(1, keepdim=True)
    maps = {f"weight_{index + 1}": weight.mean(1) for index, weight in enumerate(weights.unbind(1))}
    return Estimate((weights * linearise(sample.frames, sample.exposures)).sum(1), maps)


def flow_merge(sample: BracketSample) -> Estimate:
    """Keep the reference, and fill what clips in it from the next darker frame after optical flow."""
    frames, exposures, reference = sample.frames[:, : sample.reference + 1], sample.exposures, sample.reference
    merged, missing = linearise(frames[:, -1], exposures[:, reference]), clipping(frames[:, -1], 0.95, 0.99)
    maps = {"clipped": missing.mean(1)}
    if reference == 0:
        return Estimate(merged, maps)
    alignment = align(frames, exposures, reference)
    for index in reversed(range(reference)):
        fixed, moving = matched_pair(frames, exposures, (reference, index), alignment.factor)
        flow = choose_flow(fixed, moving, *alignment.flows[index].unbind(1))
        flow = enlarge(flow, alignment.factor, merged.shape[2:]) * alignment.factor
        exposure = exposures[:, index]
        seen = warp(linearise(frames[:, index], exposure), flow, "bicubic").clamp_(0, 1)
        merged = torch.lerp(merged, seen.maximum(merged), missing)
        missing = missing * clipping(seen * exposure.view(-1, 1, 1, 1))
    return Estimate(merged, maps)
