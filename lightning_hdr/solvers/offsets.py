"""The offset rule of the unwrappers that find counts only up to a constant."""

from torch import Tensor

from lightning_hdr.contracts import Estimate, ModuloSample
from lightning_hdr.imaging.modulo import rollovers


def anchored(sample: ModuloSample, counts: Tensor) -> Estimate:
    """Return the image for (B, C, H, W) whole counts, shifted in place so that each channel's commonest is zero."""
    for image in counts:
        for plane in image:
            plane -= plane.min()
            plane -= plane.flatten().long().bincount().argmax()
    counts = counts.to(sample.modulo).clamp_min(0).minimum(rollovers(sample.peak, sample.period))
    return Estimate(sample.modulo + sample.period * counts)
