"""Training of FlowMerge."""

from typing import Any

from torch import Tensor

from lightning_hdr.contracts import BracketSample, target_of
from lightning_hdr.imaging.brackets import clipping
from lightning_hdr.imaging.tone import inverse_mu_law, mu_law
from lightning_hdr.modules.attendense import MaskWeightedModule
from lightning_hdr.networks.flowmerge import FlowMerge


class FlowMergeModule(MaskWeightedModule):
    """Each crop's root mean square error, after the mu-law and on linear values.

    The root keeps noisy crops from drowning clean ones, as a mean of PSNRs does. Clipped and
    unclipped samples get a root each, or the large errors of hidden highlights would drown the rest.

    Args:
        network: The network to train.
        linear_weight: Weight of the linear error, which stresses the highlights.
        alpha: Share of the weight that AttenDense's mask decides.
    """

    def __init__(self, network: FlowMerge, linear_weight: float = 0.3, alpha: float = 0.0, **kwargs: Any) -> None:
        super().__init__(network, alpha=alpha, **kwargs)
        self.linear_weight = linear_weight

    def losses(self, sample: BracketSample) -> dict[str, Tensor]:
        """Return the loss and its parts."""
        merged, target = self.network(sample)[0], target_of(sample)
        # Clipping is free where the target is at the top of the range, as it is in `estimate`.
        merged = merged.where(target < 1, merged.clamp_max(1))
        squares, clipped = (merged - mu_law(target)).square(), clipping(sample.frames[:, sample.reference])
        errors = {
            "unclipped": squares * (1 - clipped),
            "clipped": squares * clipped,
            "linear": (inverse_mu_law(merged) - target).square(),
        }
        parts = {name: (self.weighted(error, sample).mean((1, 2, 3)) + 3e-6).sqrt().mean() for name, error in errors.items()}
        return {"loss": parts["unclipped"] + parts["clipped"] + self.linear_weight * parts["linear"], **parts}
