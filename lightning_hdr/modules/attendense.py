"""Training of AttenDense."""

from typing import Any

from torch import Tensor

from lightning_hdr.contracts import BracketSample, Estimate
from lightning_hdr.errors import require
from lightning_hdr.imaging.attention import soften
from lightning_hdr.modules.tasks import MergeModule
from lightning_hdr.networks.attendense import AttenDense
from lightning_hdr.networks.base import Network
from lightning_hdr.networks.layers import AttentionMask


class MaskWeightedModule(MergeModule):
    """A merging loss that weights moving regions more, by AttenDense's attention mask.

    Args:
        network: The network to train.
        alpha: Share of the weight that the mask decides; 0 weights all pixels alike.
        t1: Spectral angle, in radians, up to which a pixel counts as still.
        t2: Spectral angle from which it counts as moving.
        patch: Side of the patches that are compared, in pixels.
        clip_alike: Whether frames are clipped alike first, so that clipping does not pass for motion.
    """

    def __init__(
        self,
        network: Network,
        alpha: float = 0.4,
        t1: float = 0.1,
        t2: float = 0.3,
        patch: int = 7,
        clip_alike: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(network, **kwargs)
        require(0 <= alpha <= 1, f"alpha must be from 0 to 1, not {alpha}")
        self.alpha = alpha
        self.attention = AttentionMask(t1, t2, patch)
        self.clip_alike = clip_alike

    def mask(self, sample: BracketSample) -> Tensor:
        """Return the (B, H, W) attention mask in [0, 1], before softening."""
        return self.attention(sample.frames, sample.exposures if self.clip_alike else None)

    def weighted(self, errors: Tensor, sample: BracketSample) -> Tensor:
        """Weight (B, 3, H, W) errors by the softened mask."""
        return errors * soften(self.mask(sample), self.alpha)[:, None] if self.alpha else errors

    def estimate(self, sample: BracketSample) -> Estimate:
        """Add the mask to the network's maps."""
        hdr, maps = super().estimate(sample)
        return Estimate(hdr, {**maps, "attention_mask": self.mask(sample)})


class AttenDenseModule(MaskWeightedModule):
    """The mask-weighted squared error after the mu-law (equation 3), as a mean.

    Args:
        network: The network to train.
    """

    network: AttenDense

    def __init__(self, network: AttenDense, **kwargs: Any) -> None:
        super().__init__(network, **kwargs)

    def losses(self, sample: BracketSample) -> dict[str, Tensor]:
        """Return the loss."""
        return {"loss": self.weighted(self.network.errors(sample).square(), sample).mean()}
