"""Training of FlowMerge."""

from typing import Any

from torch import Tensor

from lightning_hdr.contracts import BracketSample, target_of
from lightning_hdr.imaging.brackets import clipping
from lightning_hdr.imaging.flow import box_mean
from lightning_hdr.imaging.tone import inverse_mu_law, mu_law
from lightning_hdr.modules.attendense import MaskWeightedModule
from lightning_hdr.networks.aligned_merger import AlignedMerger

_FLOOR = 4e-6  # A mean squared error of 54 dB, below which gains count for little.


class FlowMergeModule(MaskWeightedModule):
    """Each crop's squared errors, after the mu-law and on linear values.

    The unclipped samples' mean goes through a logarithm, as in PSNR, or noisy crops would teach the
    network to blur clean ones. The clipped samples' mean and the linear one go through a square root.

    Args:
        network: The network to train.
        linear_weight: Weight of the linear error, which stresses the highlights.
        alpha: Share of the weight that AttenDense's mask decides.
        noise_weight: Weight of the unclipped samples' logarithm. At 0.003 it has a square root's slope at 44 dB.
        broad_share: For frames that a camera processed, the share of the error that is taken on 3 x 3 means. Their
            tints and bands are more visible than their grain.
    """

    def __init__(
        self,
        network: AlignedMerger,
        linear_weight: float = 0.3,
        alpha: float = 0.0,
        noise_weight: float = 0.003,
        broad_share: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(network, alpha=alpha, **kwargs)
        self.linear_weight = linear_weight
        self.noise_weight = noise_weight
        self.broad_share = broad_share

    def losses(self, sample: BracketSample) -> dict[str, Tensor]:
        """Return the loss and its parts."""
        merged, target = self.network(sample)[0], target_of(sample)
        # Clipping is free where the target is at the top of the range, as it is in `estimate`.
        merged = merged.where(target < 1, merged.clamp_max(1))
        misses, clipped = merged - mu_law(target), clipping(sample.frames[:, sample.reference])
        squares = misses.square()
        if self.broad_share and sample.processed is not None:
            share = self.broad_share * sample.processed.view(-1, 1, 1, 1)
            squares = squares.lerp(box_mean(misses, 1).square(), share)
        errors = {
            "unclipped": squares * (1 - clipped),
            "clipped": squares * clipped,
            "linear": (inverse_mu_law(merged) - target).square(),
        }
        means = {name: self.weighted(error, sample).mean((1, 2, 3)) + _FLOOR for name, error in errors.items()}
        parts = {name: mean.sqrt().mean() for name, mean in means.items()}
        noise = self.noise_weight * (means["unclipped"] / _FLOOR).log().mean()
        return {"loss": noise + parts["clipped"] + self.linear_weight * parts["linear"], **parts}
