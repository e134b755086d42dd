# Also log to TensorBoard, in the run's folder. Needs the `tensorboard` extra.
trainer:
  logger+:
    - class_path: lightning.pytorch.loggers.TensorBoardLogger
      init_args: {save_dir: ., name: tensorboard, version: ""}
