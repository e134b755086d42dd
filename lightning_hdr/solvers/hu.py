"""Deghosting by latent images (Hu et al., CVPR 2013): each frame is redrawn in the reference's pose."""

import numpy as np
import torch
from scipy.optimize import isotonic_regression

from lightning_hdr.contracts import BracketSample, Estimate
from lightning_hdr.imaging.modulo import differences
from lightning_hdr.solvers.patch_pyramid import doubt_scales, per_scene, scales
from lightning_hdr.solvers.patchmatch import identity_field, match, resize_field, vote
from lightning_hdr.solvers.poisson import integrate
from lightning_hdr.solvers.threads import in_threads
from lightning_hdr.solvers.weighted_merge import triangle_merge

_SIDE, _SCALES, _REACH = 10, 6, 16
_ROUNDS = (4, 1)  # At the first and at the last scale.
_KNOTS = np.linspace(0, 1, 65)  # Of the intensity map.
_TOLERANCE = 0.05  # A patch's root mean squared error at which its confidence halves.
_SCREENING = 1.0  # Weight of the colours against the gradients.


def match_histograms(reference: np.ndarray, source: np.ndarray) -> np.ndarray:
    """Return the (3, knots) monotone map that gives the reference's channels the source's histograms."""
    own, other = (np.sort(image.reshape(-1, 3), 0).T for image in (reference, source))
    ranks = [np.searchsorted(values, _KNOTS).clip(0, len(values) - 1) for values in own]
    return np.take_along_axis(other, np.stack(ranks), 1)


def _mapped(curves: np.ndarray, reference: np.ndarray) -> np.ndarray:
    return np.dstack([np.interp(reference[..., each], _KNOTS, curves[each]) for each in range(3)]).astype(np.float32)


def refit(curves: np.ndarray, reference: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Take one reweighted step towards the monotone map of least absolute error from `reference` to `seen`."""
    errors, fitted = seen - _mapped(curves, reference), []
    for curve, values, error in zip(curves, reference.reshape(-1, 3).T, errors.reshape(-1, 3).T, strict=True):
        knots, weights = np.rint(values * (len(_KNOTS) - 1)).astype(int), 1 / (abs(error) + 0.01)
        totals, sums = (np.bincount(knots, each, len(_KNOTS)) for each in (weights, weights * error))
        fitted.append(isotonic_regression(curve + sums / (totals + 1e-3), weights=totals + 1e-3).x)
    return np.stack(fitted).clip(0, 1)


def _with_gradients(image: np.ndarray) -> np.ndarray:
    pixels = torch.from_numpy(image)
    return torch.cat([pixels, differences(pixels, 1), differences(pixels, 0)], 2).numpy()


def _latent(pair: np.ndarray, darker: bool) -> np.ndarray:
    """Return the second of (2, H, W, 3) frames in the pose of the first; `darker` says how the second is exposed."""
    pyramid = scales(pair, _SCALES)
    # Only the end of the range where the source sees more than the reference needs its patches.
    clipped = doubt_scales((1.2 - 10 * (1 - pair[0] if darker else pair[0])).clip(0, 1), _SCALES)
    field, curves = identity_field(pyramid[0].shape[1:], _SIDE), match_histograms(*pair[:, ::2, ::2])
    for level, rounds in enumerate(np.linspace(*_ROUNDS, len(pyramid)).round()):
        reference, source = pyramid[level]
        trust = 1 - clipped[level]
        field, features = resize_field(field, source.shape, _SIDE), _with_gradients(source)
        seen = np.divide(*vote(source, field, np.ones(field.shape[:2])))
        bound = np.maximum if darker else np.minimum  # What a clipped sample still says.
        latent = seen + trust * (_mapped(curves, reference) - seen)
        latent = bound(latent, _mapped(curves, reference))
        for seed in range(int(rounds)):
            errors = match(latent, source, field, _REACH, 100 * level + seed)
            voted = np.divide(*vote(features, field, 1 / (1 + errors / _TOLERANCE**2)))
            wanted = voted + np.tile(trust, 3) * (_with_gradients(_mapped(curves, reference)) - voted)
            values, right, down = torch.from_numpy(wanted).permute(2, 0, 1).chunk(3)
            right[..., -1], down[..., -1, :] = 0, 0
            latent = integrate(right, down, values, _SCREENING).clamp_(0, 1).permute(1, 2, 0).numpy()
            curves = refit(curves, reference, voted[..., :3])
    return latent


def _aligned(frames: np.ndarray, _: np.ndarray, reference: int) -> np.ndarray:
    """Work outwards from the reference: each latent image is the next frame's reference."""
    stack = frames.copy()

    def work(way: int) -> None:
        for index in range(reference + way, len(frames) if way > 0 else -1, way):
            stack[index] = _latent(stack[[index - way, index]], way < 0)

    in_threads(work, (-1, 1))
    return stack


def hu(sample: BracketSample) -> Estimate:
    """Align the frames, and merge them with triangle weights."""
    return triangle_merge(sample._replace(frames=per_scene(sample, _SIDE, _aligned)))
