"""The papers' fixed steps as layers for a network of your own."""

from torch import Tensor, nn

from lightning_hdr.errors import require
from lightning_hdr.imaging.attention import bracket_angle, limit
from lightning_hdr.imaging.modulo import quantise, sensor_range, wrap
from lightning_hdr.imaging.tone import inverse_mu_law, mu_law


class ModuloSensor(nn.Module):
    """Clips, rounds down and wraps charge, as a modulo sensor does (UnModNet's supplement, equations 3 to 5).

    Rounding and wrapping pass the gradient straight through, so the layers before the sensor can be trained. Where
    the charge is clipped, the gradient is zero.

    Args:
        bits: Depth of the HDR image, at most 16.
        sensor_bits: Depth of the sensor.

    Example:
        >>> ModuloSensor(bits=12, sensor_bits=8)(Tensor([10.7, 300.0, 9000.0])).tolist()
        [10.0, 44.0, 255.0]
    """

    def __init__(self, bits: int = 12, sensor_bits: int = 8) -> None:
        super().__init__()
        self.period, self.peak = sensor_range(bits, sensor_bits)

    def forward(self, charge: Tensor) -> Tensor:
        """Map charge of any shape, in counts, to whole float32 counts in [0, period)."""
        charge = charge.float().clamp(0, self.peak)
        recorded = wrap(quantise(charge.detach(), self.peak), self.period)
        return recorded + (charge - charge.detach())


class MuLaw(nn.Module):
    """The tone curve that losses and scores use (AttenDense, equation 2), in float32 under any precision."""

    def forward(self, hdr: Tensor) -> Tensor:
        """Compress linear values of any shape from [0, 1] to [0, 1]."""
        return mu_law(hdr)

    def inverse(self, compressed: Tensor) -> Tensor:
        """Undo `forward`."""
        return inverse_mu_law(compressed)


class AttentionMask(nn.Module):
    """AttenDense's mask of the regions that move between frames (equations 5 to 7).

    Args:
        t1: Spectral angle, in radians, up to which a pixel counts as still.
        t2: Spectral angle from which it counts as moving.
        patch: Side of the patches that are compared, in pixels.
    """

    def __init__(self, t1: float = 0.1, t2: float = 0.3, patch: int = 7) -> None:
        super().__init__()
        require(t1 < t2, f"t1 ({t1}) must be below t2 ({t2})")
        require(patch > 0 and patch % 2, f"patch must be odd and positive, not {patch}")
        self.t1 = t1
        self.t2 = t2
        self.patch = patch

    def forward(self, frames: Tensor, exposures: Tensor | None = None) -> Tensor:
        """Return the (B, H, W) mask in [0, 1].

        Args:
            frames: (B, N, 3, H, W) in [0, 1], darkest first.
            exposures: (B, N). With them, frames are clipped alike first, so that clipping does not pass for motion.
        """
        return limit(bracket_angle(frames, self.patch, exposures), self.t1, self.t2)
