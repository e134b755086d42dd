"""What the networks that guess HDR from one ordinary photograph share."""

from lightning_hdr.contracts import Estimate, PhotoSample
from lightning_hdr.imaging.scale import match_scale
from lightning_hdr.imaging.tone import GAMMA, power
from lightning_hdr.networks.base import Network


class SingleImage(Network):
    """A subclass's `forward` maps (B, 3, H, W) linear values, clipped at 1, to HDR of any scale."""

    task = "expand"

    def estimate(self, sample: PhotoSample) -> Estimate:
        """Expand the photograph, and scale the result to what did not clip."""
        linear = power(sample.photo, GAMMA)
        hdr = self(linear.expand(-1, 3, -1, -1))
        if linear.shape[1] == 1:
            hdr = hdr.mean(1, keepdim=True)
        return Estimate(match_scale(hdr, linear, 1.0).clamp_min(0).minimum(sample.peak))
