# Also log to Weights & Biases. Log in first, or set WANDB_MODE=offline.
trainer:
  logger+:
    - class_path: lightning.pytorch.loggers.WandbLogger
