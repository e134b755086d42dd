"""scikit-image's unwrapper, which joins pixels in order of reliability (Herraez et al., 2002)."""

import numpy as np
import torch
from skimage.restoration import unwrap_phase

from lightning_hdr.contracts import Estimate, ModuloSample
from lightning_hdr.solvers.offsets import anchored
from lightning_hdr.solvers.threads import in_threads


def phase_unwrap(sample: ModuloSample) -> Estimate:
    """Unwrap each channel as a phase."""
    phases = sample.modulo.flatten(0, 1).cpu().numpy().astype(np.float64) * (2 * np.pi / sample.period) - np.pi
    # A single row or column goes to the one-dimensional algorithm.
    lines = [phase.ravel() if 1 in phase.shape else phase for phase in phases]
    turns = np.stack(in_threads(lambda line: unwrap_phase(line, rng=0) - line, lines)) / (2 * np.pi)
    return anchored(sample, torch.from_numpy(turns.round()).reshape(sample.modulo.shape))
