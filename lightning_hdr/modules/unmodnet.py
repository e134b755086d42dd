"""Training of UnModNet."""

from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from lightning_hdr.contracts import ModuloSample, target_of
from lightning_hdr.errors import require
from lightning_hdr.imaging.modulo import modulo_edges, rollover_mask, rollovers, updated_modulo
from lightning_hdr.modules.freezing import freeze_matching
from lightning_hdr.modules.tasks import UnwrapModule
from lightning_hdr.networks.unmodnet import UnModNet


class UnModNetModule(UnwrapModule):
    """Binary cross-entropy on modulo edges and on the next rollover mask, at one random level per sample.

    Args:
        network: The network to train.
        alpha: Weight of the edge loss.
        stage: `joint` trains both parts, the predictor on the separator's edges. The two stages of the authors'
            release are `edges` (the separator alone) and then `masks` (the predictor alone, on true edges).
        level_bias: 1 draws all levels equally often; higher values prefer the first, which hold most samples.
        own_masks_from: Share of the steps after which each step also trains on the image that the network's own
            mask gives. That is not in the paper; without it, a small network builds on its mistakes.
    """

    network: UnModNet

    def __init__(
        self,
        network: UnModNet,
        alpha: float = 1.0,
        stage: Literal["joint", "edges", "masks"] = "joint",
        level_bias: float = 1.0,
        own_masks_from: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(network, **kwargs)
        require(network.separator or stage == "joint", f"stage '{stage}' needs the edge separator")
        self.alpha = alpha
        self.stage = stage
        if stage == "edges":  # Scores would judge the untrained predictor.
            self.monitor = None
        self.level_bias = level_bias
        self.own_masks_from = own_masks_from
        self._on_own_masks = False
        # DDP would wait for the gradients of the part that a stage does not run.
        freeze_matching(network, {"joint": [], "edges": ["predictor"], "masks": ["separator"]}[stage])

    def _levels(self, counts: Tensor, sample: ModuloSample) -> Tensor:
        """Return (B, 1, 1, 1) numbers of masks already added, up to the one whose next mask is empty."""
        last = counts.amax((1, 2, 3), keepdim=True).minimum(rollovers(sample.peak, sample.period) - 1)
        # A hash of the pixels, not a generator, so that a sample's level is the same on any rank.
        chance = sample.modulo.long().sum((1, 2, 3), keepdim=True) * 40503 % 65521 / 65521
        return (chance**self.level_bias * (last + 1)).floor()

    def _pass(self, image: Tensor, remaining: Tensor) -> tuple[dict[str, Tensor], Tensor | None]:
        """Return the losses on prepared counts that lack `remaining` periods, and the predicted mask, if any."""
        network, parts = self.network, {}
        edges = modulo_edges(remaining) if network.separator else network.edges(image)
        if network.separator and self.stage != "masks":
            logits = network.separator(image)
            parts["edges"] = cross_entropy(logits, edges)
            edges = (logits > 0).float()
        if self.stage == "edges":
            return parts, None
        logits = network.predictor(image, edges)[0]
        return parts | {"mask": cross_entropy(logits, rollover_mask(remaining, 1))}, (logits > network.margin).float()

    def losses(self, sample: ModuloSample) -> dict[str, Tensor]:
        """Return the loss and its parts, in nats per sample."""
        counts = rollovers(target_of(sample), sample.period)
        level = self._levels(counts, sample)
        image = self.network.prepare(updated_modulo(sample.modulo, counts, level, sample.period))
        remaining = self.network.prepare((counts - level).clamp_min(0))
        parts, mask = self._pass(image, remaining)
        if mask is not None and self._on_own_masks:
            again = self._pass(image + sample.period * mask, remaining - mask)[0]
            parts = {name: (loss + again[name]) / 2 for name, loss in parts.items()}
        weighted = [loss * (self.alpha if name == "edges" else 1) for name, loss in parts.items()]
        return {"loss": torch.stack(weighted).sum(), **parts}

    def on_train_batch_start(self, *_: Any, **__: Any) -> None:
        """Turn the second pass on when its time has come."""
        self._on_own_masks = self.global_step >= self.own_masks_from * self.total_steps
