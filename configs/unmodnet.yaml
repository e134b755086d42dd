# UnModNet, sized to learn on a CPU.
model:
  class_path: lightning_hdr.modules.unmodnet.UnModNetModule
  init_args:
    network:
      class_path: lightning_hdr.networks.unmodnet.UnModNet
      init_args: {width: 12, cell: 8, dropout: 0.0}
    level_bias: 2.5
    own_masks_from: 0.75
    optimizer: {name: muon, lr: 0.004, weight_decay: 0.02, decay_from: 0.3}
data:
  class_path: lightning_hdr.datamodules.modulo.ModuloSynthesis
  init_args: {batch_size: 6, crop: 64}
trainer:
  max_steps: 7000
  val_check_interval: 1750
  gradient_clip_val: 1.0
