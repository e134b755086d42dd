"""Sensor noise."""

from torch import Tensor

from lightning_hdr.imaging.draws import Draws


def noise_spread(signal: Tensor, gain: Tensor | float, read: Tensor | float) -> Tensor:
    """Return the standard deviation of the noise that `add_noise` adds."""
    return (signal * gain).add_(read**2).sqrt_()


def add_noise(signal: Tensor, gain: Tensor | float, read: Tensor | float, draws: Draws) -> Tensor:
    """Add Gaussian noise of variance `gain * signal + read ** 2`: shot noise and read noise.

    Args:
        signal: (B, ...) linear values, 0 or more.
        gain: Signal units per electron; broadcasts against the signal.
        read: Standard deviation in the dark, in signal units.
        draws: One stream per sample.
    """
    return signal.addcmul(noise_spread(signal, gain, read), draws.normal(*signal.shape[1:]))
