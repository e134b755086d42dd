"""Draw estimates and their maps for fixed validation scenes."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import TensorBoardLogger, WandbLogger

from lightning_hdr.evaluation.pictures import draw_estimate
from lightning_hdr.files.image_writer import write_image


class Pictures(Callback):
    """Writes `pictures/SCENE/NAME_STEP.png`, and logs the same pictures to W&B and TensorBoard.

    It draws the input, result, target and error, and whatever maps the estimate has.

    Args:
        scenes: How many scenes to draw: the first ones of the first rank.
    """

    def __init__(self, scenes: int = 2) -> None:
        self.scenes = scenes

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
        scene = f"{batch_idx}_" + re.sub(r"\W+", "_", Path(batch.names[0]).stem)
        pictures = draw_estimate(outputs["estimate"], batch)
        for name, picture in pictures.items():
            write_image(
                Path(trainer.default_root_dir, "pictures", scene, f"{name}_{trainer.global_step:06d}.png"), picture
            )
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
