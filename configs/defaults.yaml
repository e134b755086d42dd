# Applied before every other config.
seed_everything: 0
trainer:
  max_epochs: -1
  check_val_every_n_epoch: null
  val_check_interval: 500
  num_sanity_val_steps: 0
  log_every_n_steps: 20
  logger: []  # metrics.csv is always written
  enable_model_summary: false
  use_distributed_sampler: false  # the data modules divide the samples themselves
  sync_batchnorm: true  # on GPUs
  precision: null  # the mixed precision that the device has natively
checkpoints: lightning_hdr.callbacks.checkpoints.Checkpoints
pictures: lightning_hdr.callbacks.pictures.Pictures
progress: lightning_hdr.callbacks.progress.StepProgress
throughput: lightning_hdr.callbacks.progress.Throughput
