"""Sensor noise."""

from torch import Tensor

from lightning_hdr.imaging.draws import Draws


def add_noise(signal: Tensor, gain: Tensor | float, read: Tensor | float, draws: Draws) -> Tensor:
    """Add Gaussian noise of variance `gain * signal + read ** 2`: shot noise and read noise.

    Args:
        signal: (B, ...) linear values, 0 or more.
        gain: Signal units per electron; broadcasts against the signal.
        read: Standard deviation in the dark, in signal units.
        draws: One stream per sample.
    """
    return signal.addcmul((signal * gain).add_(read**2).sqrt_(), draws.normal(*signal.shape[1:]))
