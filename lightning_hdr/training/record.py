"""What is recorded in a run's folder."""

import csv
import json
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import kornia
import lightning
import numpy
import torch
import torchmetrics
import yaml
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import CSVLogger, TensorBoardLogger, WandbLogger
from lightning.pytorch.plugins import TorchCheckpointIO
from wandb.errors import Error as WandbError

from lightning_hdr import __version__
from lightning_hdr.errors import InputError
from lightning_hdr.files.atomic import atomic, write_text
from lightning_hdr.inference.devices import device_name
from lightning_hdr.training.folder import read_record


def name_project(logger: Any) -> None:
    """Name a W&B logger's project after the suite, unless its parsed settings or the environment name one."""
    if "project" in logger.init_args and not logger.init_args.project:
        logger.init_args.project = os.environ.get("WANDB_PROJECT", "lightning-hdr")


@contextmanager
def wandb_messages() -> Iterator[None]:
    """Report W&B's refusal as a user's mistake."""
    try:
        yield
    except WandbError as error:
        raise InputError(f"W&B: {error} To log without an account, set WANDB_MODE=offline.") from error


class AtomicCheckpointIO(TorchCheckpointIO):
    """Leaves the previous checkpoint whole if a save is cut short, and loads tensors and plain values only."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        """Write a sibling file and rename it."""
        with atomic(Path(path)) as partial:
            try:
                torch.save(checkpoint, partial)
            except RuntimeError as error:
                raise OSError(f"{path}: cannot be written; is the disk full?") from error

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        """Load without running any code from the file."""
        return torch.load(path, map_location="cpu", weights_only=True)


def versions() -> dict[str, str]:
    """Return the versions of the suite, Python and the main libraries; torch's names its build."""
    libraries = {each.__name__: str(each.__version__) for each in (torch, lightning, kornia, torchmetrics, numpy)}
    return {"lightning-hdr": __version__, "python": platform.python_version(), **libraries}


def _hardware(trainer: Trainer, module: LightningModule) -> dict[str, Any]:
    per_device = getattr(trainer.datamodule, "batch_size", None)  # type: ignore[attr-defined]
    return {
        "device": device_name(trainer.strategy.root_device),
        "ranks": trainer.world_size,
        "nodes": trainer.num_nodes,
        "precision": trainer.precision,
        "parameters": sum(parameter.numel() for parameter in module.parameters()),
        "total_batch": per_device and per_device * trainer.world_size * trainer.accumulate_grad_batches,
    }


class RunRecord(Callback):
    """Writes `config.yaml` and `run.json`, says what the run uses, and gives the loggers the whole config.

    Args:
        config: The resolved config as YAML.
        origin: What the config does not say: the command, and the weights that the run starts from.
        resumed: Whether the folder's record is this run's, and is to be added to.
    """

    def __init__(self, config: str, origin: dict[str, Any], resumed: bool) -> None:
        self.config = config
        self.origin = origin
        self.resumed = resumed

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        """Write the record once the data have been found, so that a mistyped command leaves no folder."""
        if not trainer.is_global_zero:
            return
        folder, config, used = (
            Path(trainer.default_root_dir),
            yaml.safe_load(self.config),
            _hardware(trainer, pl_module),
        )
        start = {"versions": versions(), "hardware": used} | self.origin
        record = {"id": os.environ["WANDB_RUN_ID"], "seed": config["seed_everything"]} | start
        if self.resumed:
            record = read_record(folder)
            record.setdefault("resumes", []).append(start)
        if stage == "fit" and (splits := getattr(trainer.datamodule, "splits", None)):  # type: ignore[attr-defined]
            record.setdefault("split", {"train": splits.train, "val": splits.val})
        write_text(folder / "config.yaml", self.config)
        write_text(folder / "run.json", json.dumps(record | {"finished": False}, indent=2))
        print(f"Run folder: {folder}", flush=True)
        if "weights" in self.origin:
            print(f"Weights: {self.origin['weights']['path']}", flush=True)
        if stage == "fit":
            print(
                f"Training on {used['ranks']} x {used['device']}, one rank each, in {used['precision']}: "
                f"{used['parameters']:,} parameters, {used['total_batch']} samples a step",
                flush=True,
            )
        for logger in trainer.loggers:
            if isinstance(logger, WandbLogger):
                logger.experiment.config.update({"resolved": config, "hardware": used}, allow_val_change=True)
            elif isinstance(logger, TensorBoardLogger):
                logger.log_hyperparams(config | {"hardware": used})

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        """Note that the run has reached its end."""
        folder = Path(trainer.default_root_dir)
        if trainer.is_global_zero:
            write_text(folder / "run.json", json.dumps(read_record(folder) | {"finished": True}, indent=2))


def metrics_logger(folder: Path) -> CSVLogger:
    """Return the logger of `metrics.csv`."""
    return _AppendingCSVLogger(folder, name="", version="", flush_logs_every_n_steps=1)


class _AppendingCSVLogger(CSVLogger):
    """Keeps the rows of a resumed run, which Lightning's logger deletes."""

    @property
    def experiment(self) -> Any:
        path = Path(self.log_dir, "metrics.csv")
        earlier = []
        if self._experiment is None and path.exists():
            earlier = list(csv.DictReader(path.read_text().splitlines()))
        writer = super().experiment
        if earlier:
            writer.metrics = earlier
            writer.save()
        return writer
