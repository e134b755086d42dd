"""Merges by fixed weights, with and without optical flow."""

import torch

from lightning_hdr.contracts import BracketSample, Estimate
from lightning_hdr.imaging.alignment import full_flows
from lightning_hdr.imaging.brackets import clipping, linearise, triangle_weights, weight_maps
from lightning_hdr.imaging.warp import warp


def triangle_merge(sample: BracketSample) -> Estimate:
    """Average the frames' radiance with triangle weights and no alignment."""
    weights = triangle_weights(sample.frames)
    return Estimate((weights * linearise(sample.frames, sample.exposures)).sum(1), weight_maps(weights))


def debevec_merge(sample: BracketSample) -> Estimate:
    """Average the logarithm of radiance with triangle weights (Debevec and Malik, 1997, equation 6)."""
    weights, radiance = triangle_weights(sample.frames), linearise(sample.frames, sample.exposures)
    return Estimate((weights * radiance.clamp_min_(1e-12).log_()).sum(1).exp_(), weight_maps(weights))


def flow_merge(sample: BracketSample) -> Estimate:
    """Keep the reference, and fill what clips in it from the next darker frame after optical flow."""
    frames, exposures, reference = sample.frames[:, : sample.reference + 1], sample.exposures, sample.reference
    merged, missing = linearise(frames[:, -1], exposures[:, reference]), clipping(frames[:, -1], 0.95, 0.99)
    maps = {"clipped": missing.mean(1)}
    if reference == 0:
        return Estimate(merged, maps)
    flows = full_flows(frames, exposures, reference)
    for index in reversed(range(reference)):
        exposure = exposures[:, index]
        seen = warp(linearise(frames[:, index], exposure), flows[index], "bicubic").clamp_(0, 1)
        merged = torch.lerp(merged, seen.maximum(merged), missing)
        missing = missing * clipping(seen * exposure.view(-1, 1, 1, 1))
    return Estimate(merged, maps)
