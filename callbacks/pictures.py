"""Draw estimates and their maps for fixed validation scenes."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import TensorBoardLogger, WandbLogger

from lightning_hdr.contracts import Estimate, Sample
from lightning_hdr.errors import InputError
from lightning_hdr.evaluation.pictures import draw_estimate
from lightning_hdr.files.image_writer import write_image
from lightning_hdr.tasks import as_estimate


def _estimate_in(outputs: Any, module: LightningModule, sample: Sample) -> Estimate:
    """Return the estimate that a validation step returned, or else ask the module for one."""
    if isinstance(outputs, Mapping) and "hdr" in outputs:
        outputs = (outputs["hdr"], outputs.get("maps", {}))
    elif isinstance(outputs, Mapping):
        outputs = outputs.get("estimate")
    if isinstance(outputs, tuple) or getattr(outputs, "ndim", 0) == 4:
        return as_estimate(outputs, sample)
    try:
        return as_estimate(getattr(module, "estimate", module)(sample), sample)
    except (AttributeError, NotImplementedError, TypeError) as error:
        raise InputError("to be drawn, validation_step must return an Estimate or the HDR image") from error


class Pictures(Callback):
    """Writes `pictures/SCENE/NAME_STEP.png`, and logs the same pictures to W&B and TensorBoard.

    It draws the input, result, target and error, and whatever maps the estimate has. It works with any
    LightningModule whose `validation_step` returns an `Estimate` or the HDR image, or whose forward pass does.

    Args:
        scenes: How many scenes to draw: the first ones of the first rank.
    """

    def __init__(self, scenes: int = 2) -> None:
        self.scenes = scenes

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        """Find the folder, which all ranks must ask for together."""
        self.folder = Path(trainer.log_dir or trainer.default_root_dir, "pictures")

    def on_validation_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        """Draw the batch's first scene."""
        if batch_idx >= self.scenes or not trainer.is_global_zero or trainer.sanity_checking:
            return
        scene = f"{batch_idx}_" + re.sub(r"\W+", "_", Path(batch.names[0]).stem if batch.names else "scene")
        pictures = draw_estimate(_estimate_in(outputs, pl_module, batch), batch)
        for name, picture in pictures.items():
            stem = re.sub(r"[^\w.-]", "_", name)
            write_image(self.folder / scene / f"{stem}_{trainer.global_step:06d}.png", picture)
        self._log(trainer, {f"{scene}/{name}": picture for name, picture in pictures.items()})

    on_test_batch_end = on_validation_batch_end

    def _log(self, trainer: Trainer, pictures: dict[str, np.ndarray]) -> None:
        step = max(0, trainer.global_step - 1)  # Lightning logs the scores under the last step's number, from 0.
        for logger in trainer.loggers:
            if isinstance(logger, WandbLogger):
                import wandb

                images: dict[str, Any] = {key: wandb.Image(picture) for key, picture in pictures.items()}
                logger.log_metrics(images, step)
            elif isinstance(logger, TensorBoardLogger):
                for key, picture in pictures.items():
                    logger.experiment.add_image(key, picture, step, dataformats="HWC")
