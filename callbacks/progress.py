"""Show how far and how fast training goes."""

import sys
import time
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import ProgressBar
from rich import progress
from rich.console import Console


class Throughput(Callback):
    """Logs `speed/samples_per_second` over all ranks, `speed/data_percent` and `train/lr`.

    The data share is the part of a step spent between batches: waiting for the loader,
    moving the batch and synthesising on the device. Validation is left out.
    """

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Start the clock."""
        self._mark = time.perf_counter()
        self._waiting = self._working = self._samples = 0.0

    def _lap(self) -> float:
        start, self._mark = self._mark, time.perf_counter()
        return self._mark - start

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Leave validation out."""
        self._mark = time.perf_counter()

    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int) -> None:
        """Count the wait for this batch."""
        self._waiting += self._lap()
        self._samples += len(batch[0]) * trainer.world_size

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any, **__: Any) -> None:
        """Log the figures since the last logged step."""
        self._working += self._lap()
        total = self._waiting + self._working
        figures = {
            "speed/samples_per_second": self._samples / total,
            "speed/data_percent": 100 * self._waiting / total,
            "train/lr": trainer.optimizers[0].param_groups[0]["lr"],
        }
        for name, value in figures.items():  # Lightning would send a plain number to the GPU, and wait for that.
            pl_module.log(name, torch.tensor(float(value)), prog_bar=name == "speed/samples_per_second")
        if trainer.global_step % max(1, trainer.log_every_n_steps) == 0:  # type: ignore[attr-defined]
            self._waiting = self._working = self._samples = 0.0


class StepProgress(ProgressBar):
    """One bar over all steps on a terminal; in a log file, one line per twentieth of the run."""

    def __init__(self) -> None:
        super().__init__()
        self._enabled = True
        self._bar: progress.Progress | None = None

    def disable(self) -> None:
        """Show nothing; Lightning calls this on all ranks but the first."""
        self._enabled = False

    def enable(self) -> None:
        """Undo `disable`."""
        self._enabled = True

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Open the bar."""
        self._steps = int(trainer.estimated_stepping_batches)
        if self._enabled and sys.stderr.isatty():
            columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn()
            self._bar = progress.Progress(*columns, "{task.description}", console=Console(stderr=True))
            self._task = self._bar.add_task("", total=self._steps, completed=trainer.global_step)
            self._bar.start()

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        """Show the step and the latest figures."""
        figures = "  ".join(
            f"{name.partition('/')[2]} {value:.4g}" for name, value in trainer.progress_bar_metrics.items()
        )
        if self._bar:
            self._bar.update(self._task, completed=trainer.global_step, description=figures)
        elif self._enabled and trainer.global_step % max(1, self._steps // 20) == 0:
            print(f"step {trainer.global_step}/{self._steps}  {figures}", file=sys.stderr, flush=True)

    def on_train_end(self, *_: Any, **__: Any) -> None:
        """Close the bar."""
        if self._bar:
            self._bar.stop()

    on_exception = on_train_end
