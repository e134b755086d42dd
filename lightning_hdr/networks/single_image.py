"""What the networks that guess HDR from an ordinary sensor's image share (UnModNet supplement, equation 8)."""

from torch import Tensor

from lightning_hdr.contracts import Estimate, ModuloSample
from lightning_hdr.imaging.scale import match_scale
from lightning_hdr.networks.base import Network
from lightning_hdr.solvers.trivial import clipped_image


def in_whites(counts: Tensor, sample: ModuloSample) -> Tensor:
    """Return (B, 1 or 3, H, W) counts as RGB, with 1 where an ordinary sensor clips."""
    return counts.expand(-1, 3, -1, -1) / (sample.period - 1)


class SingleImage(Network):
    """A subclass's `forward` maps (B, 3, H, W) linear values, clipped at 1, to HDR of any scale."""

    task = "unwrap"

    def estimate(self, sample: ModuloSample) -> Estimate:
        """Expand the clipped image, which takes the true one, and scale the result to what did not clip."""
        recorded, white = clipped_image(sample).hdr, sample.period - 1
        hdr = white * self(in_whites(recorded, sample))
        hdr = hdr.mean(1, keepdim=True) if recorded.shape[1] == 1 else hdr
        return Estimate(match_scale(hdr, recorded, white).clamp_min(0).minimum(sample.peak))
