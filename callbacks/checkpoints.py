"""Keep the best and the latest checkpoint, and save before a signal ends the run."""

import signal
import sys
import threading
from pathlib import Path
from typing import Any

from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.loggers import WandbLogger

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_AGREE_EVERY = 10  # Steps. Asking the other ranks about signals makes all of them wait.


class Checkpoints(Checkpoint):
    """Writes `checkpoints/last.ckpt` after each validation, and `best.ckpt` when the module's `monitor` improves.

    The best score so far is logged as `val/best_SCORE`. On SIGTERM, Ctrl-C or a hang-up, a single process finishes
    its step, and several ranks go on to the next tenth step. They save `last.ckpt` and exit with status 128 + the
    signal's number.
    """

    def __init__(self) -> None:
        self.best: float | None = None
        self._signal = 0
        self._handlers: dict[int, Any] = {}

    def state_dict(self) -> dict[str, Any]:
        """Carry the best score over a resume."""
        return {"best": self.best}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Restore `state_dict`."""
        self.best = state_dict["best"]

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Replace Lightning's handlers, which save nothing, by one that only sets a flag."""
        if not trainer.strategy.broadcast(self._path(trainer, "best").exists()):
            self.best = None  # A score restored from another folder has no checkpoint in this one.
        if threading.current_thread() is threading.main_thread():  # No other thread may set handlers.
            # Under nohup, a hang-up stays ignored.
            heeded = [each for each in _SIGNALS if each.name != "SIGHUP" or signal.getsignal(each) != signal.SIG_IGN]
            self._handlers = {number: signal.signal(number, self._note_signal) for number in heeded}

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Save the last step if no validation has; later, an average may have replaced the weights."""
        if not trainer.enable_validation:
            self._save(trainer, "last")

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Name the best checkpoint, hand it to W&B and give the signals back."""
        self.on_exception()
        if trainer.is_global_zero and self.best is not None:
            monitor: Any = pl_module.monitor
            print(f"Best validation {monitor[0]}: {self.best:.4g}, in {self._path(trainer, 'best')}", flush=True)
        elif trainer.is_global_zero:
            print(f"Checkpoint: {self._path(trainer, 'last')}", flush=True)
        for logger in trainer.loggers:
            if isinstance(logger, WandbLogger) and trainer.is_global_zero and self._path(trainer, "best").exists():
                run = logger.experiment
                run.log_artifact(self._path(trainer, "best"), f"model-{run.id}", "model", aliases=["best"])

    def on_exception(self, *_: Any, **__: Any) -> None:
        """Give the signals back."""
        while self._handlers:
            signal.signal(*self._handlers.popitem())

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        """Stop between optimiser steps if any rank has had a signal."""
        due = trainer.world_size == 1 or trainer.global_step % _AGREE_EVERY == 0
        if due and (batch_idx + 1) % trainer.accumulate_grad_batches == 0:
            self._stop_if_signalled(trainer)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Save after a validation during training."""
        if trainer.state.fn != "fit" or trainer.sanity_checking:
            return
        monitor: Any = getattr(pl_module, "monitor", None)
        score = None if monitor is None else trainer.callback_metrics[f"val/{monitor[0]}"].item()
        if score is None or self.best is None or (score < self.best if monitor[1] == "min" else score > self.best):
            self.best = score
            self._save(trainer, "best")
        self._save(trainer, "last")
        for logger in trainer.loggers if self.best is not None else ():
            logger.log_metrics({f"val/best_{monitor[0]}": self.best or 0.0}, trainer.global_step - 1)
            logger.save()

    def _note_signal(self, number: int, _: object) -> None:
        self._signal = number

    def _stop_if_signalled(self, trainer: Trainer) -> None:
        if not trainer.strategy.reduce_boolean_decision(bool(self._signal), all=False):
            return
        self._save(trainer, "last")
        for logger in trainer.loggers:
            logger.finalize("aborted")
        if trainer.is_global_zero:
            where = trainer.default_root_dir
            print(f"Stopped at step {trainer.global_step}. To go on: fit --resume {where}", file=sys.stderr)
        raise SystemExit(128 + (self._signal or signal.SIGTERM))

    def _path(self, trainer: Trainer, name: str) -> Path:
        return Path(trainer.default_root_dir, "checkpoints", f"{name}.ckpt")

    def _save(self, trainer: Trainer, name: str) -> None:
        trainer.save_checkpoint(self._path(trainer, name), weights_only=False)
