"""Optimisers and the learning-rate schedule."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor, nn

from lightning_hdr.imaging.precision import fast_dtype


def orthogonalise(matrix: Tensor) -> Tensor:
    """Push a matrix's singular values towards 1 with Muon's five quintic Newton-Schulz steps."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    dtype = torch.bfloat16 if fast_dtype(matrix.device) == torch.bfloat16 else torch.float32
    x = (matrix / matrix.norm().clamp_min(1e-12)).to(dtype)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.7750, alpha=2.0315), x, beta=3.4445)
    return x.float()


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
            for weight in group["params"]:
                if weight.grad is None or weight.ndim < 2 or min(len(weight), weight[0].numel()) < 8:
                    continue
                state = self.state[weight]
                if not state:  # AdamW expects a step count in every state that it loads.
                    state.update(step=torch.tensor(0.0), momentum=torch.zeros_like(weight))
                direction = weight.grad.lerp(state["momentum"].lerp_(weight.grad, 0.05), 0.95)
                update = orthogonalise(direction.flatten(1))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.add_(update.reshape(weight.shape), alpha=-0.2 * group["lr"] * max(update.shape) ** 0.5)
                weight.grad = None  # Keeps AdamW off this parameter.
        super().step()
        return loss


@dataclass
class OptimizerSettings:
    """How weights are updated.

    Attributes:
        name: `adam`, `amsgrad` or `muon`.
        lr: Peak learning rate.
        betas: Adam's decay rates.
        weight_decay: Decoupled, as in AdamW.
        warmup: Share of the steps over which the rate rises from 0.
        decay_from: Share of the steps after which the rate falls.
        decay_to: The last step's rate, as a share of `lr`.
        decay: Shape of the fall.
    """

    name: Literal["adam", "amsgrad", "muon"] = "adam"
    lr: float = 1e-3
    betas: tuple[float, float] = (0.9, 0.999)
    weight_decay: float = 0.0
    warmup: float = 0.02
    decay_from: float = 0.5
    decay_to: float = 0.02
    decay: Literal["linear", "cosine"] = "linear"

    def build(self, network: nn.Module) -> torch.optim.Optimizer:
        """Return the optimiser of a network's parameters."""
        kind = Muon if self.name == "muon" else torch.optim.AdamW
        amsgrad = self.name == "amsgrad"
        return kind(network.parameters(), self.lr, self.betas, weight_decay=self.weight_decay, amsgrad=amsgrad)

    def rate(self, step: int, steps: int) -> float:
        """Return the share of `lr` at a step, counted from 0."""
        rise = min(1.0, (step + 1) / max(1.0, self.warmup * steps))
        fallen = min(1.0, max(0.0, step - self.decay_from * steps) / max(1.0, (1 - self.decay_from) * steps))
        if self.decay == "cosine":
            fallen = (1 - math.cos(math.pi * fallen)) / 2
        return rise * (1 - fallen * (1 - self.decay_to))
