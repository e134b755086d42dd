"""Images from their differences, by the cosine transform."""

import numpy as np
import torch
from scipy import fft
from torch import Tensor


def integrate(right: Tensor, down: Tensor, values: Tensor | None = None, weight: float = 0.0) -> Tensor:
    """Return the (..., H, W) image whose `imaging.modulo.differences` best fit `right` and `down`.

    With `values`, it also pays `weight` times its squared distance from them (a screened Poisson equation).
    Without, its mean is zero.
    """
    source = right.roll(1, -1) - right + down.roll(1, -2) - down
    if values is not None:
        source = source + weight * values
    rows, columns = (2 - 2 * np.cos(np.pi * np.arange(side) / side) for side in source.shape[-2:])
    eigenvalues = (rows[:, None] + columns + weight).astype(np.float32)
    eigenvalues[0, 0] = weight or np.inf
    options = {"axes": (-2, -1), "workers": torch.get_num_threads()}
    image = fft.idctn(fft.dctn(source.cpu().numpy(), **options) / eigenvalues, **options)
    return torch.from_numpy(image).to(source.device)
