"""Exposure brackets: frames are (B, N, 3, H, W) in [0, 1] with gamma 2.2; exposures are (B, N)."""

import torch
from torch import Tensor

from lightning_hdr.imaging.draws import Draws
from lightning_hdr.imaging.noise import add_noise
from lightning_hdr.imaging.precision import exact
from lightning_hdr.imaging.tone import GAMMA, power


def per_frame(values: Tensor) -> Tensor:
    """Make (B, N) values broadcast against frames."""
    return values[..., None, None, None]


@exact
def linearise(frames: Tensor, exposures: Tensor) -> Tensor:
    """Return each frame's radiance, S ** gamma / T (AttenDense, equation 1).

    >>> round(linearise(torch.full((1, 1, 1, 1, 1), 0.5), torch.tensor([[4.0]])).item(), 4)
    0.0544
    """
    return power(frames, GAMMA) / per_frame(exposures)


def expose(radiance: Tensor, exposures: Tensor) -> Tensor:
    """Return the clipped, coded frames of radiance at the given exposures, free of noise; undoes `linearise`."""
    return power((radiance * per_frame(exposures)).clamp_(0, 1), 1 / GAMMA)


@exact
def photograph(radiance: Tensor, exposures: Tensor, gain: Tensor, read: Tensor, draws: Draws) -> Tensor:
    """Expose (B, N, 3, H, W) radiance, add noise, clip and code it.

    `gain` and `read` are (B,), as in `add_noise`, with 1 the clipping level of a frame.
    """
    signal = add_noise(radiance * per_frame(exposures), per_frame(gain[:, None]), per_frame(read[:, None]), draws)
    return power(signal.clamp_(0, 1), 1 / GAMMA)


@exact
def match_exposures(frames: Tensor, exposures: Tensor, level: Tensor) -> Tensor:
    """Show frames as if all were taken at the (B, N) exposures `level`, clipped alike."""
    return (frames * per_frame((level / exposures) ** (1 / GAMMA))).clamp_max_(1)


def triangle_weights(frames: Tensor) -> Tensor:
    """Return Debevec and Malik's hat weights, which sum to 1 over the frames.

    The darkest frame keeps its highlights, and the brightest its shadows.
    """
    weights = 1 - (2 * frames - 1).abs()
    weights[:, 0] = torch.where(frames[:, 0] > 0.5, 1, weights[:, 0])
    weights[:, -1] = torch.where(frames[:, -1] < 0.5, 1, weights[:, -1])
    return weights.add_(1e-8) / weights.sum(1, keepdim=True)


def weight_maps(weights: Tensor) -> dict[str, Tensor]:
    """Name each frame's (B, H, W) mean of (B, N, 3, H, W) blend weights."""
    return {f"weight_{index + 1}": weight.mean(1) for index, weight in enumerate(weights.unbind(1))}


def clipping(frame: Tensor, start: float = 0.9, end: float = 0.98) -> Tensor:
    """Return how far coded values are clipped: 0 below `start`, rising to 1 at `end`."""
    return (frame - start).mul_(1 / (end - start)).clamp_(0, 1)
