"""Training of JumpNet."""

from typing import Any

import torch
from torch import Tensor

from lightning_hdr.contracts import ModuloSample, target_of
from lightning_hdr.imaging.modulo import differences, rollovers, wrapped_differences
from lightning_hdr.modules.tasks import UnwrapModule
from lightning_hdr.networks.jump_scorer import JumpScorer, solve, to_scores
from lightning_hdr.networks.jumpnet import JumpNet


def class_labels(sample: ModuloSample) -> Tensor:
    """Return (B, 3 kinds, C, H, W) true classes, as `solvers.jump_scores` defines them."""
    target, period = target_of(sample), sample.period
    labels = []
    for dim in (-1, -2):
        jumps = (differences(target, dim) - wrapped_differences(sample.modulo, period, dim)) / period
        labels.append(jumps.clamp(-3, 3) + 3)
    counts = rollovers(target, period)
    labels.append(torch.where(target == sample.peak, 6, counts.clamp_max(4) + (counts >= 7)))
    return torch.stack(labels, 1).long()


def _cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """Return (B, 3 kinds, 3 colours, H, W) nats. With the classes last, a compiler needs no copy of the logits."""
    logits = logits.float().permute(0, 4, 5, 2, 3, 1)
    is_true = labels.permute(0, 3, 4, 1, 2)[..., None] == torch.arange(logits.shape[-1], device=labels.device)
    return (logits.logsumexp(-1) - (logits * is_true).sum(-1)).permute(0, 3, 4, 1, 2)


class JumpNetModule(UnwrapModule):
    """Cross-entropy on the jumps and on the counts.

    Args:
        network: The network to train, of either design.
        count_weight: Weight of the counts' loss; each of the two jump directions has weight 1.
    """

    def __init__(self, network: JumpScorer, count_weight: float = 0.3, **kwargs: Any) -> None:
        super().__init__(network, **kwargs)
        self.count_weight = count_weight

    def losses(self, sample: ModuloSample) -> dict[str, Tensor]:
        """Return the loss and its parts, in nats per sample."""
        if isinstance(self.network, JumpNet):
            return self._losses_by_pass(self.network, sample)
        # A mosaic's fourth plane is only evidence; `estimate` scores it in a second view.
        errors = _cross_entropy(self.network(sample.modulo, sample.period, sample.peak), class_labels(sample)[:, :, :3])
        return {"loss": self._weighted(errors).mean(), "jumps": errors[:, :2].mean(), "counts": errors[:, 2].mean()}

    def _weighted(self, errors: Tensor) -> Tensor:
        """Return each pixel's loss, (B, H, W)."""
        right, down, counts = errors.mean(2).unbind(1)
        return right + down + self.count_weight * counts

    def _losses_by_pass(self, network: JumpNet, sample: ModuloSample) -> dict[str, Tensor]:
        """Average over the passes. The solver between them passes no gradient."""
        labels, guess, total = class_labels(sample), None, []
        parts: dict[str, Tensor] = {}
        for number in range(1, network.passes + 1):
            logits = network(sample.modulo, sample.period, sample.peak, guess)
            errors = _cross_entropy(logits, labels)
            parts |= {f"jumps_{number}": errors[:, :2].mean(), f"counts_{number}": errors[:, 2].mean()}
            total.append(self._weighted(errors).mean())
            if number < network.passes:
                guess = solve(sample, to_scores(logits, sample.modulo.shape[1]))[0]
        return {"loss": torch.stack(total).mean(), **parts}
