"""Changes to training crops that widen the range of what an unwrapper has seen."""

import numpy as np
import torch
from torch import Tensor

from lightning_hdr.imaging.draws import Draws
from lightning_hdr.imaging.modulo import quantise
from lightning_hdr.imaging.tone import GAMMA

_NEVER_ROLLED, _GREY = 0.1, 0.15  # Shares of the images.
_COLOUR_MIXING = 0.2  # Spread of the random matrix that changes hues.


def restyle(view: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Change the contrast, saturation and hues of (3, H, W) irradiance, and leave a grey of one period as it is."""
    contrast, saturation = 2 ** rng.uniform(-0.4, 0.4, 2)
    to_grey = np.full((3, 3), 1 / 3)
    to_colour = np.eye(3) - to_grey
    matrix = contrast * to_grey + saturation * (np.eye(3) + rng.normal(0, _COLOUR_MIXING, (3, 3))) @ to_colour
    logs = np.log(view.clip(1e-6)).reshape(3, -1)
    return np.exp(matrix.astype(np.float32) @ logs).reshape(view.shape)


def _without_rollovers(counts: Tensor, period: int, draws: Draws) -> Tensor:
    """Return each crop as a short exposure, or as an ordinary picture with clipped highlights."""
    short = counts / counts.amax((1, 2, 3), keepdim=True).clamp_min(1) * draws.uniform(0.7, 1, 1, 1, 1)
    picture = (counts / period / draws.uniform(1, 3, 1, 1, 1)) ** draws.choice([1, 1 / GAMMA], 1, 1, 1)
    return quantise(torch.where(draws.chance(0.5, 1, 1, 1), short, picture) * (period - 1), period - 1)


def vary(counts: Tensor, period: int, draws: Draws) -> Tensor:
    """Turn some of (B, C, H, W) counts into images that never roll over, and some into grey ones, in place."""
    for picked, rows, group in draws.divide(_NEVER_ROLLED):
        if picked:
            counts[rows] = _without_rollovers(counts[rows], period, group)
    for picked, rows, group in draws.divide(_GREY):
        if picked:
            channels = group.choice(range(counts.shape[1])).long()
            counts[rows] = counts[rows, channels][:, None]
    return counts
