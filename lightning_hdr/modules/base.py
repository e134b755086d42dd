"""The training, validation and test loop that every network shares."""

from pathlib import Path
from typing import Any, ClassVar

import torch
from lightning.pytorch import Callback, LightningModule
from lightning.pytorch.callbacks import WeightAveraging
from lightning.pytorch.loggers import WandbLogger
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor

from lightning_hdr.contracts import Estimate, Sample
from lightning_hdr.errors import InputError, require
from lightning_hdr.evaluation.metrics import PEAK_LUMINANCE
from lightning_hdr.evaluation.scoreboard import Scoreboard, means
from lightning_hdr.evaluation.rows import print_table, write_csv
from lightning_hdr.files.weights import HEADER_KEY, header
from lightning_hdr.modules.optimizer import OptimizerSettings
from lightning_hdr.networks.base import Network
from lightning_hdr.tasks import adapted


class HDRModule(LightningModule):
    """Trains a network on its `losses` and scores its `estimate`.

    Args:
        network: The network to train.
        optimizer: The optimiser and its learning-rate schedule.
        ema: Decay of the moving average of the weights that is validated and saved; 0 turns it off.
        compile: Whether the training step runs through `torch.compile`.
        peak_luminance: Of PU21-PSNR, in cd/m^2.
    """

    task: ClassVar[str]
    monitor: tuple[str, str] | None
    """The score that picks the best checkpoint, and `min` or `max`; with None, the latest is the best."""

    def __init__(
        self,
        network: Network,
        optimizer: OptimizerSettings = OptimizerSettings(),  # noqa: B008 (the command line reads the default)
        ema: float = 0.0,
        compile: bool = False,
        peak_luminance: float = PEAK_LUMINANCE,
    ) -> None:
        super().__init__()
        require(network.task == self.task, f"{type(self).__name__} cannot train a network for '{network.task}'")
        require(0 <= ema < 1, f"ema must be at least 0 and below 1, not {ema}")
        self.network = network
        self.optimizer_settings = optimizer
        self.ema = ema
        self.peak_luminance = peak_luminance
        # Compiling the function, not the module, leaves the checkpoint's keys alone.
        self._losses = torch.compile(type(self).losses) if compile else type(self).losses

    def losses(self, sample: Any) -> dict[str, Tensor]:
        """Return scalars to log; the one named `loss` is minimised."""
        raise NotImplementedError

    def estimate(self, sample: Any) -> Estimate:
        """Return what validation scores and draws."""
        return adapted(self.network.estimate, self.task, self.network.reads_mosaics)(sample)

    def training_step(self, sample: Sample) -> Tensor:
        """Log the losses, and stop before a non-finite one reaches the weights."""
        # Checkpoints hold no generator state, so dropout and other draws are seeded by the batch.
        batch = self.trainer.fit_loop.epoch_loop.total_batch_idx * self.trainer.world_size + self.global_rank
        torch.manual_seed(self._seed + 1_000_003 * (batch + 1))
        losses = self._losses(self, sample)
        # The step's one wait for the device. If this rank stops, the others never get its gradient, and end too.
        loss = losses["loss"].detach().cpu()
        if not loss.isfinite():
            raise InputError(
                f"the loss is not finite at step {self.global_step}: lower "
                f"--model.optimizer.lr ({self.optimizer_settings.lr}) or check the data for non-finite values"
            )
        for name, value in (losses | {"loss": loss}).items():
            self.log(f"train/{name}", value.detach(), prog_bar=name == "loss")
        return losses["loss"]

    def on_fit_start(self) -> None:
        """Note the run's seed."""
        self._seed = torch.initial_seed()

    def on_train_start(self) -> None:
        """Let the settings win over a resumed optimiser's state, which holds the earlier ones."""
        settings, scheduler = self.optimizer_settings, self.trainer.lr_scheduler_configs[0].scheduler
        scheduler.base_lrs = [settings.lr]
        rate = settings.lr * settings.rate(self.global_step, self.trainer.max_steps)
        scheduler.optimizer.param_groups[0].update(lr=rate, betas=settings.betas, weight_decay=settings.weight_decay)

    def on_train_batch_end(self, *_: Any, **__: Any) -> None:
        """Validate after the last step, wherever it falls in the interval."""
        if self.global_step == self.trainer.max_steps:
            self.trainer.should_stop = True

    def configure_optimizers(self) -> OptimizerLRScheduler:
        """Schedule the learning rate over `trainer.max_steps`."""
        steps, settings = self.trainer.max_steps, self.optimizer_settings
        require(steps > 0, "steps are the budget: set --trainer.max_steps")
        optimizer = settings.build(self.network)
        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: settings.rate(step, steps))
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
        checkpoint[HEADER_KEY] = header(self.network.spec(), getattr(self.trainer.datamodule, "seen", ()))  # type: ignore[attr-defined]

    def on_validation_epoch_start(self) -> None:
        """Start a scoreboard; during training, without the slow scores."""
        self._scores = Scoreboard(self.trainer.state.fn != "fit", self.peak_luminance)

    def validation_step(self, sample: Sample) -> dict[str, Estimate]:
        """Score the estimate and hand it to the callbacks."""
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
        path = Path(self.trainer.default_root_dir, f"{stage}_scenes.csv")
        write_csv(path, "scene", rows)
        print_table(f"{path} (PU21 at {self.peak_luminance:g} cd/m^2)", "scene", {**rows, "(mean)": means(rows)})
        for logger in self.loggers:
            if isinstance(logger, WandbLogger):
                data = [[name, *row.values()] for name, row in rows.items()]
                logger.log_table(f"{stage}/scenes", columns=["scene", *means(rows)], data=data)

    on_test_epoch_start = on_validation_epoch_start
    test_step = validation_step
    on_test_epoch_end = on_validation_epoch_end
