"""Training of the published mergers that AttenDense is compared with."""

from typing import Any

from torch import Tensor
from torch.nn import functional as F

from lightning_hdr.contracts import BracketSample, target_of
from lightning_hdr.imaging.tone import mu_law
from lightning_hdr.modules.tasks import MergeModule
from lightning_hdr.networks.ahdrnet import AHDRNet
from lightning_hdr.networks.kalantari import KalantariNet
from lightning_hdr.networks.safnet_base import SelectiveAlignment
from lightning_hdr.networks.wu import Wu


class WuModule(MergeModule):
    """The squared error after the mu-law."""

    network: Wu

    def losses(self, sample: BracketSample) -> dict[str, Tensor]:
        """Return the loss."""
        return {"loss": self.network.errors(sample).square().mean()}


class AHDRNetModule(MergeModule):
    """The absolute error after the mu-law."""

    network: AHDRNet

    def losses(self, sample: BracketSample) -> dict[str, Tensor]:
        """Return the loss."""
        return {"loss": self.network.errors(sample).abs().mean()}


class KalantariModule(MergeModule):
    """The squared error after the mu-law.

    Args:
        network: The network to train.
        refine_from: For `wie`, the share of the steps before which the refined frames only learn to copy their input.
    """

    network: KalantariNet

    def __init__(self, network: KalantariNet, refine_from: float = 0.25, **kwargs: Any) -> None:
        super().__init__(network, **kwargs)
        self.refine_from = refine_from
        self._copying = False

    def on_train_batch_start(self, *_: Any, **__: Any) -> None:
        """Choose the stage."""
        self._copying = self.network.variant == "wie" and self.global_step < self.refine_from * self.total_steps

    def losses(self, sample: BracketSample) -> dict[str, Tensor]:
        """Return the loss."""
        frames = self.network.aligned(sample)
        merged, refined = self.network.merge(frames, sample.exposures, refine=not self._copying)
        loss = F.mse_loss(mu_law(merged.hdr), mu_law(target_of(sample)))
        return {"loss": loss + F.mse_loss(refined, frames) if self._copying else loss}


def census_distance(first: Tensor, second: Tensor) -> Tensor:
    """Return the mean soft Hamming distance of 7 x 7 census transforms (Meister et al., UnFlow, 2018).

    The images are (B, 3, H, W) in [0, 1]; an offset in brightness costs nothing.
    """

    def census(image: Tensor) -> Tensor:
        patches = F.unfold(255 * image.mean(1, keepdim=True), 7)
        steps = patches - patches[:, 24:25]
        return steps * (0.81 + steps.square()).rsqrt()

    squares = (census(first) - census(second)).square()
    return (squares / (0.1 + squares)).mean()


class SAFNetSModule(MergeModule):
    """The absolute error after the mu-law, plus that and a census loss of the merge before the refiner.

    Args:
        network: SAFNet-S or the full SAFNet.
        merge_weight: Weight of the unrefined merge's two losses, which teach the flow and the masks.
    """

    network: SelectiveAlignment

    def __init__(self, network: SelectiveAlignment, merge_weight: float = 0.1, **kwargs: Any) -> None:
        super().__init__(network, **kwargs)
        self.merge_weight = merge_weight

    def losses(self, sample: BracketSample) -> dict[str, Tensor]:
        """Return the loss and its parts."""
        self.network.check(sample)
        refined, merged, _ = self.network.merge(sample.frames, sample.exposures)
        target, merged = mu_law(target_of(sample)), mu_law(merged)
        # The mu-law is flat below zero; the linear term brings such samples back.
        final = F.l1_loss(mu_law(refined), target) + 100 * (-refined).relu().mean()
        rough = F.l1_loss(merged, target) + census_distance(merged, target)
        return {"loss": final + self.merge_weight * rough, "refined": final, "merged": rough}
