"""A run's folder and what is recorded in it."""

import csv
import json
import os
import platform
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
import yaml
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import CSVLogger, WandbLogger
from lightning.pytorch.plugins import TorchCheckpointIO
from wandb.errors import Error as WandbError

from lightning_hdr import __version__
from lightning_hdr.errors import InputError
from lightning_hdr.files.atomic import atomic, write_text


def run_id(resumed: Path | None) -> str:
    """Return the id that names the run's folder and its W&B run.

    A sweep agent sets one. Otherwise it is made here and exported, so that the ranks started later agree.
    """
    if resumed:
        os.environ["WANDB_RUN_ID"] = json.loads((resumed / "run.json").read_text())["id"]
        os.environ["WANDB_RESUME"] = "allow"
    return os.environ.setdefault("WANDB_RUN_ID", f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}")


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


class RunRecord(Callback):
    """Writes `config.yaml` and `run.json`, and gives W&B the whole config.

    Args:
        config: The resolved config as YAML.
        origin: What the config does not say: the command, and the weights that the run starts from.
    """

    def __init__(self, config: str, origin: dict[str, Any]) -> None:
        self.config = config
        self.origin = origin

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        """Write the record once the data have been found, so that a mistyped command leaves no folder."""
        if not trainer.is_global_zero:
            return
        folder = Path(trainer.default_root_dir)
        config = yaml.safe_load(self.config)
        packages = {name: version(name) for name in ("torch", "lightning", "kornia", "torchmetrics", "numpy")}
        versions = {"lightning-hdr": __version__, "python": platform.python_version(), **packages}
        record = {"id": os.environ["WANDB_RUN_ID"], "seed": config["seed_everything"], "versions": versions}
        record |= self.origin
        for name, text in (("config.yaml", self.config), ("run.json", json.dumps(record, indent=2))):
            write_text(folder / name, text)
        print(f"Run folder: {folder}", flush=True)
        for logger in trainer.loggers:
            if isinstance(logger, WandbLogger):
                logger.experiment.config.update({"resolved": config}, allow_val_change=True)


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
