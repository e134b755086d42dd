"""The training, validation and test loop that every network shares."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from lightning.pytorch import Callback, LightningModule
from lightning.pytorch.callbacks import WeightAveraging
from lightning.pytorch.loggers import WandbLogger
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor

from lightning_hdr.contracts import Estimate, Sample
from lightning_hdr.errors import InputError, require
from lightning_hdr.evaluation.metrics import PEAK_LUMINANCE
from lightning_hdr.evaluation.rows import print_table, write_csv
from lightning_hdr.evaluation.scoreboard import Scoreboard, means
from lightning_hdr.files.weights import HEADER_KEY, header
from lightning_hdr.modules.freezing import freeze_matching, thaw
from lightning_hdr.modules.optimizer import OptimizerLike, OptimizerSettings
from lightning_hdr.modules.stored import load_module, module_spec, plain_entries
from lightning_hdr.networks.base import Network
from lightning_hdr.recorded import Recorded
from lightning_hdr.tasks import adapted, require_task

_SEED_STRIDE = 1_000_003  # A prime, so that runs with nearby seeds share no draws.


class HDRModule(Recorded, LightningModule):
    """Trains a network on its `losses` and scores its `estimate`. It works in any Trainer.

    Args:
        network: The network to train.
        optimizer: The optimiser and its learning-rate schedule. In Python it may also be a dict of these settings, a
            class of `torch.optim`, or a function from the parameters to an optimiser.
        ema: Decay of the moving average of the weights that is validated and saved; 0 turns it off.
        compile: Whether the training step runs through `torch.compile`.
        peak_luminance: Of PU21-PSNR, in cd/m^2.
        freeze: Names of the network's parts that do not train, such as `encoders` or `decoder.[01]*`.
    """

    task: ClassVar[str]
    monitor: tuple[str, str] | None
    """The score that picks the best checkpoint, and `min` or `max`; with None, the latest is the best."""

    def __init__(
        self,
        network: Network,
        optimizer: OptimizerLike = OptimizerSettings(),  # noqa: B008 (the command line reads the default)
        ema: float = 0.0,
        compile: bool = False,
        peak_luminance: float = PEAK_LUMINANCE,
        freeze: list[str] | str | None = None,
    ) -> None:
        super().__init__()
        require(isinstance(network, Network), "network must be an instance of a lightning_hdr.networks.Network class")
        require_task(network.task, self.task, type(network).__name__)
        require(0 <= ema < 1, f"ema must be at least 0 and below 1, not {ema}")
        self.network = network
        self.optimizer_settings = OptimizerSettings.of(optimizer)
        self.ema = ema
        self.peak_luminance = peak_luminance
        self._has_own_schedule = False
        self.total_steps = 0
        """The optimiser steps of the whole run, once it has started."""
        thaw(network)
        self._frozen_norms = freeze_matching(network, [freeze] if isinstance(freeze, str) else freeze or [])
        for norm in self._frozen_norms:
            norm.eval()
        # Compiling the function, not the module, leaves the checkpoint's keys alone.
        self._losses = torch.compile(type(self).losses) if compile else type(self).losses

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls, checkpoint_path: str | Path, map_location: Any = None, **settings: Any
    ) -> Self:
        """Return the module of a checkpoint, a weights file, a run's folder or a shipped method.

        Args:
            checkpoint_path: No code runs from the file.
            map_location: The device to put the module on; the default is the CPU.
            **settings: Arguments of the module that replace the stored ones.
        """
        for name in ("weights_only", "strict"):  # Lightning's own options; both always hold here.
            settings.pop(name, None)
        return load_module(cls, checkpoint_path, settings).to(map_location or "cpu")

    def losses(self, sample: Any) -> Tensor | Mapping[str, Tensor]:
        """Return the scalar to minimise; or several scalars to log, of which the one named `loss` is minimised."""
        raise NotImplementedError

    def estimate(self, sample: Any) -> Estimate:
        """Return what validation scores and draws."""
        return adapted(self.network.estimate, self.network.task, self.network.reads_mosaics)(sample)

    def forward(self, sample: Sample) -> Estimate:
        """Return the `estimate` of a sample: its HDR image and its maps."""
        return self.estimate(sample)

    def train(self, mode: bool = True) -> Self:
        """Set the mode, but keep the statistics of frozen norms as they are."""
        super().train(mode)
        for norm in self._frozen_norms:
            norm.eval()
        return self

    def setup(self, stage: str) -> None:
        """Note the run's seed and folder. Asking for the folder waits for all ranks, so it is done here, once."""
        self._seed = torch.initial_seed()
        self._folder = Path(self.trainer.log_dir or self.trainer.default_root_dir)
        if stage == "fit":
            self.train()  # A network that was loaded for inference is in evaluation mode.

    def training_step(self, sample: Sample, batch_idx: int = 0) -> Tensor:
        """Log the losses, and stop before a non-finite one reaches the weights."""
        # Checkpoints hold no generator state, so dropout and other draws are seeded by the batch.
        per_step = self.trainer.accumulate_grad_batches
        batch = (self.global_step * per_step + batch_idx % per_step) * self.trainer.world_size + self.global_rank
        torch.manual_seed((self._seed + _SEED_STRIDE * (batch + 1)) % 2**63)
        returned = self._losses(self, sample)
        losses = {"loss": returned} if isinstance(returned, Tensor) else dict(returned)
        require("loss" in losses, f"losses must return a tensor, or a dict with the key 'loss', not {list(losses)}")
        # The step's one wait for the device. If this rank stops, the others never get its gradient, and end too.
        loss = losses["loss"].detach().cpu()
        if not loss.isfinite():
            raise InputError(
                f"the loss is not finite at step {self.global_step}: lower "
                "--model.optimizer.lr or check the data for non-finite values"
            )
        for name, value in (losses | {"loss": loss}).items():
            self.log(f"train/{name}", value.detach(), prog_bar=name == "loss")
        return losses["loss"]

    def on_train_start(self) -> None:
        """Note the budget and the scenes. Let the settings win over a resumed optimiser's state."""
        self.total_steps = self._budget()
        self.network.seen |= getattr(self.trainer.datamodule, "seen", set())  # type: ignore[attr-defined]
        settings = self.optimizer_settings
        if settings.is_callers or not self._has_own_schedule:
            return
        scheduler = self.trainer.lr_scheduler_configs[0].scheduler
        scheduler.base_lrs = [settings.lr]
        rate = settings.lr * settings.rate(self.global_step, self.total_steps)
        scheduler.optimizer.param_groups[0].update(settings.group_settings(), lr=rate)

    def on_train_batch_end(self, *_: Any, **__: Any) -> None:
        """Validate after the last step, wherever it falls in the interval."""
        if self.global_step == self.total_steps:
            self.trainer.should_stop = True

    def _budget(self) -> int:
        """Return the run's optimiser steps, or 0 if it has no end."""
        by_epochs = self.trainer.max_epochs not in (None, -1)
        steps = self.trainer.estimated_stepping_batches if by_epochs else self.trainer.max_steps
        return int(steps) if 0 < steps < float("inf") else 0

    def configure_optimizers(self) -> OptimizerLRScheduler:
        """Schedule the learning rate over the run's steps."""
        steps = self._budget()
        require(steps, "the run needs a budget: set the trainer's max_steps or max_epochs")
        settings = self.optimizer_settings
        optimizer = settings.build(self)
        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: settings.rate(step, steps))
        self._has_own_schedule = True
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}

    def configure_callbacks(self) -> list[Callback]:
        """Keep the moving average, with a short memory at first so that it forgets the random start."""

        def average(mean: Tensor, current: Tensor, count: Tensor | int) -> Tensor:
            decay = torch.as_tensor((1 + count) / (10 + count)).clamp_max(self.ema)
            return mean.lerp(current, 1 - decay) if mean.is_floating_point() else current

        wanted = self.ema and self.trainer.state.fn == "fit"
        return [WeightAveraging(self.trainer.strategy.root_device, avg_fn=average)] if wanted else []

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Store the format version, what rebuilds the network, and which scenes it has seen."""
        checkpoint[HEADER_KEY] = header(self.network.spec(), self.network.seen) | {"module": module_spec(self)}
        if "hyper_parameters" in checkpoint:  # An object among them would make the file unsafe to load.
            checkpoint["hyper_parameters"] = plain_entries(checkpoint["hyper_parameters"])

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Refuse to resume with another optimiser than the caller's own, which no config can name."""
        was_callers = checkpoint.get(HEADER_KEY, {}).get("module", {}).get("callers_optimizer")
        is_lost = was_callers and self.trainer.state.fn == "fit" and not self.optimizer_settings.is_callers
        require(not is_lost, "this run's optimiser came from a function: give the module again to resume it")

    def predict_step(self, sample: Sample, batch_idx: int = 0, dataloader_idx: int = 0) -> Estimate:
        """Return the estimate."""
        hdr, maps = self.estimate(sample)
        return Estimate(hdr, dict(maps))

    def on_validation_epoch_start(self) -> None:
        """Start a scoreboard; during training, without the slow scores."""
        self._scores = Scoreboard(self.trainer.state.fn != "fit", self.peak_luminance)

    def validation_step(self, sample: Sample, batch_idx: int = 0) -> dict[str, Estimate]:
        """Score the estimate and hand it to the callbacks."""
        if not sample.names:  # From a loader of the user's own.
            numbers = range(len(sample[0]))
            sample = sample._replace(names=tuple(f"{self.global_rank}-{batch_idx}-{number}" for number in numbers))
        estimate = self.estimate(sample)
        self._scores.add(estimate.hdr, sample)
        return {"estimate": estimate}

    def on_validation_epoch_end(self) -> None:
        """Log the means. Outside training, also write and print a row per scene."""
        stage = "test" if self.trainer.testing else "val"
        rows = self._scores.rows()
        for name, value in means(rows).items():
            self.log(f"{stage}/{name}", value, prog_bar=name in (self.monitor or ()))
        if self.trainer.state.fn == "fit" or not self.trainer.is_global_zero:
            return
        path = self._folder / f"{stage}_scenes.csv"
        write_csv(path, "scene", rows)
        print_table(f"{path} (PU21 at {self.peak_luminance:g} cd/m^2)", "scene", {**rows, "(mean)": means(rows)})
        for logger in self.loggers:
            if isinstance(logger, WandbLogger):
                data = [[name, *row.values()] for name, row in rows.items()]
                logger.log_table(f"{stage}/scenes", columns=["scene", *means(rows)], data=data)

    on_test_epoch_start = on_validation_epoch_start
    test_step = validation_step
    on_test_epoch_end = on_validation_epoch_end
