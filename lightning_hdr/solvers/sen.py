"""Patch-based reconstruction (Sen et al., SIGGRAPH Asia 2012): rebuild the frames and merge them, in turns."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from lightning_hdr.contracts import BracketSample, Estimate
from lightning_hdr.imaging.brackets import clipping, expose, linearise, triangle_weights
from lightning_hdr.imaging.tone import GAMMA
from lightning_hdr.solvers.patch_pyramid import doubt_scales, per_scene, scales
from lightning_hdr.solvers.patchmatch import identity_field, match, resize_field, vote
from lightning_hdr.solvers.threads import in_threads

_SIDE, _SCALES = 7, 10
_COMPLETENESS = 0.3  # On the coarser half of the scales.
_TRUSTED = 0.1  # The reference is trusted fully this far from black and from white.
_ROUNDS = (4, 1)  # At the first and at the last scale.
_REACH = 16  # Of random tries, in pixels of each scale.
_GUESSED = 0.3  # Contrast that matching leaves to what the reference clips.


def _merge(frames: np.ndarray, exposures: np.ndarray, reference: int, clipped: np.ndarray) -> np.ndarray:
    """Return (H, W, 3) radiance: the reference's, the darker frames' where it clips, the brighter in shadows."""
    stack, own = torch.from_numpy(frames)[None], frames[reference]
    radiance, weights = linearise(stack, torch.from_numpy(exposures)[None])[0], triangle_weights(stack)[0]

    def mean(part: slice) -> Tensor:
        return (weights[part] * radiance[part]).sum(0) / weights[part].sum(0)

    merged = mean(slice(reference, None)).lerp(radiance[reference], torch.from_numpy(own / _TRUSTED).clamp_max(1))
    if reference:
        merged.lerp_(mean(slice(reference)).maximum(radiance[reference]), torch.from_numpy(clipped))
    return merged.numpy()


def _stressed(frame: np.ndarray, ratio: float) -> np.ndarray:
    """Flatten what the reference clips in a frame of `ratio` times its exposure: there, the target is only a guess."""
    ceiling = min(1.0, float(ratio) ** (1 / GAMMA))
    return np.minimum(frame / ceiling, 1) * (1 - _GUESSED) + _GUESSED * frame


def _rebuild(source: np.ndarray, field: np.ndarray, back: np.ndarray | None = None) -> np.ndarray:
    """Vote for coherence, and with a field that leads `back` from the source, for completeness."""
    ones = np.ones(field.shape[:2], np.float32)
    sums, totals = vote(source, field, ones * (1 - _COMPLETENESS))
    more = (0, 0) if back is None else vote(source, back, ones * _COMPLETENESS, backwards=True)
    return (sums + more[0]) / (totals + more[1])


def _reconstruct(frames: np.ndarray, exposures: np.ndarray, reference: int) -> np.ndarray:
    pyramid, others = scales(frames, _SCALES), [index for index in range(len(frames)) if index != reference]
    clipped = doubt_scales(clipping(torch.from_numpy(frames[reference]), 1 - _TRUSTED, 1).numpy(), _SCALES)
    fields = {(index, back): identity_field(pyramid[0].shape[1:], _SIDE) for index in others for back in (False, True)}

    def update(sources: np.ndarray, radiance: np.ndarray, coarse: bool, seed: int, index: int) -> np.ndarray:
        ratio = exposures[index] / exposures[reference]
        wanted = expose(torch.from_numpy(radiance), torch.tensor(exposures[index])).numpy()
        target, source = _stressed(wanted, ratio), _stressed(sources[index], ratio)
        match(target, source, fields[index, False], _REACH, seed)
        if coarse:
            match(source, target, fields[index, True], _REACH, seed)
        return _rebuild(sources[index], fields[index, False], fields[index, True] if coarse else None)

    for level, (sources, rounds) in enumerate(zip(pyramid, np.linspace(*_ROUNDS, len(pyramid)).round(), strict=True)):
        coarse, rebuilt = 2 * level < len(pyramid) - 1, sources.copy()
        fields = {
            key: resize_field(field, sources.shape[1:], _SIDE) for key, field in fields.items() if coarse or not key[1]
        }
        rebuilt[others] = in_threads(
            lambda pair: _rebuild(*pair), [(sources[each], fields[each, False]) for each in others]
        )
        for seed in range(int(rounds)):
            radiance = _merge(rebuilt, exposures, reference, clipped[level])
            rebuilt[others] = in_threads(partial(update, sources, radiance, coarse, 100 * level + seed), others)
    return _merge(rebuilt, exposures, reference, clipped[-1])


def sen(sample: BracketSample) -> Estimate:
    """Merge. The search is seeded, so a bracket always gives the same result."""
    return Estimate(per_scene(sample, _SIDE, _reconstruct))
