"""Training of JumpNet."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from lightning_hdr.contracts import ModuloSample, target_of
from lightning_hdr.imaging.modulo import differences, rollovers, wrapped_differences
from lightning_hdr.modules.tasks import UnwrapModule
from lightning_hdr.networks.jumpnet import JumpNet, solve, to_scores


def class_labels(sample: ModuloSample) -> Tensor:
    """Return (B, 3 kinds, C, H, W) true classes, as `solvers.regions` defines them."""
    target, period = target_of(sample), sample.period
    labels = []
    for dim in (-1, -2):
        jumps = (differences(target, dim) - wrapped_differences(sample.modulo, period, dim)) / period
        labels.append(jumps.clamp(-3, 3) + 3)
    counts = rollovers(target, period)
    labels.append(torch.where(target == sample.peak, 6, counts.clamp_max(4) + (counts >= 7)))
    return torch.stack(labels, 1).long()


class JumpNetModule(UnwrapModule):
    """Cross-entropy on the jumps and on the counts, in every pass.

    Args:
        network: The network to train.
        count_weight: Weight of the counts' loss; each of the two jump directions has weight 1.
    """

    network: JumpNet

    def __init__(self, network: JumpNet, count_weight: float = 0.3, **kwargs: Any) -> None:
        super().__init__(network, **kwargs)
        self.count_weight = count_weight

    def losses(self, sample: ModuloSample) -> dict[str, Tensor]:
        """Return the loss and each pass's parts, in nats per sample. The solver passes no gradient."""
        labels, guess, total = class_labels(sample), None, []
        parts: dict[str, Tensor] = {}
        for number in range(1, self.network.passes + 1):
            logits = self.network(sample.modulo, sample.period, sample.peak, guess)
            errors = F.cross_entropy(logits.contiguous().float(), labels.expand_as(logits[:, 0]), reduction="none")
            right, down, counts = errors.mean((0, 2, 3, 4))
            parts |= {f"jumps_{number}": (right + down) / 2, f"counts_{number}": counts}
            total.append(right + down + self.count_weight * counts)
            if number < self.network.passes:
                guess = solve(sample, to_scores(logits, sample.modulo.shape[1]))[0]
        return {"loss": torch.stack(total).mean(), **parts}
