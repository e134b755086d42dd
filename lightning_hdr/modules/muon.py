"""The Muon optimiser, for convolutions too."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from lightning_hdr.imaging.precision import fast_dtype


def orthogonalise(matrices: Tensor) -> Tensor:
    """Push the singular values of (B, rows, columns) towards 1 with Muon's five quintic Newton-Schulz steps.

    It is quickest with no more rows than columns. Rows and columns of zeros stay so, and change nothing else.
    """
    dtype = torch.bfloat16 if fast_dtype(matrices.device) == torch.bfloat16 else torch.float32
    x = (matrices / torch.linalg.matrix_norm(matrices, keepdim=True).clamp_min(1e-12)).to(dtype)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.7750, alpha=2.0315), x, beta=3.4445)
    return x.float()


def _sides(weight: Tensor) -> list[int]:
    """Return the shorter and the longer side of a kernel as a matrix."""
    return sorted([len(weight), weight.numel() // len(weight)])


def _batches(weights: list[Tensor]) -> list[list[Tensor]]:
    """Group the kernels that are orthogonalised together. A GPU prefers a few padded batches to many launches."""
    groups: dict[object, list[Tensor]] = {}
    for weight in weights:
        short, long = _sides(weight)
        groups.setdefault((short, long) if weight.is_cpu else (short - 1).bit_length() // 4, []).append(weight)
    return list(groups.values())


def _slots(batch: Tensor, weights: list[Tensor]) -> list[Tensor]:
    """Return, for each kernel, a view of its shape into one matrix of a padded batch."""
    slots = []
    for matrix, weight in zip(batch, weights, strict=True):
        short, long = _sides(weight)
        used = matrix[:short, :long]
        slots.append((used if len(weight) == short else used.T).unflatten(1, weight.shape[1:]))
    return slots


class Muon(torch.optim.AdamW):
    """Muon (Jordan et al., 2024) for kernels and matrices, AdamW for the other parameters.

    `torch.optim.Muon` takes no convolution kernels. Updates are scaled to AdamW's size,
    so one learning rate serves both.
    """

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update all parameters that have a gradient."""
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            kernels = [each for each in group["params"] if each.grad is not None and each.ndim > 1]
            for weights in _batches([each for each in kernels if _sides(each)[0] >= 8]):
                self._update(weights, group["lr"], group["weight_decay"])
        super().step()
        return loss

    def _update(self, weights: list[Any], rate: float, decay: float) -> None:
        """Take one step for a batch of kernels."""
        for weight in weights:
            if not self.state[weight]:  # AdamW expects a step count in every state that it loads.
                self.state[weight].update(step=torch.tensor(0.0), momentum=torch.zeros_like(weight))
        gradients, momenta = [each.grad for each in weights], [self.state[each]["momentum"] for each in weights]
        torch._foreach_lerp_(momenta, gradients, 0.05)
        torch._foreach_lerp_(gradients, momenta, 0.95)  # Nesterov's look ahead.
        shorts, longs = zip(*map(_sides, weights), strict=True)
        batch = weights[0].new_zeros(len(weights), max(shorts), max(longs))
        torch._foreach_copy_(_slots(batch, weights), gradients)
        torch._foreach_copy_(gradients, _slots(orthogonalise(batch), weights))
        torch._foreach_mul_(gradients, [-0.2 * rate * long**0.5 for long in longs])
        torch._foreach_mul_(weights, 1 - rate * decay)
        torch._foreach_add_(weights, gradients)
        for weight in weights:
            weight.grad = None  # Keeps AdamW off this parameter.
