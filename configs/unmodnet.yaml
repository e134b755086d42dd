# UnModNet, at CPU size.
model:
  class_path: lightning_hdr.modules.unmodnet.UnModNetModule
  init_args:
    network:
      class_path: lightning_hdr.networks.unmodnet.UnModNet
      init_args: {width: 12, cell: 8, dropout: 0.0, threshold: 0.7}
    level_bias: 4.0
    own_masks_from: 0.7
    optimizer: {name: muon, lr: 0.004, weight_decay: 0.02, decay_from: 0.3}
data:
  class_path: lightning_hdr.datamodules.modulo.ModuloSynthesis
  init_args: {batch_size: 2, crop: 128, exposure: quantile}
trainer:
  max_steps: 4000
  val_check_interval: 1000
  gradient_clip_val: 1.0
