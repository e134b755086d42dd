# AHDRNet, at CPU size.
model:
  class_path: lightning_hdr.modules.mergers.AHDRNetModule
  init_args:
    network:
      class_path: lightning_hdr.networks.ahdrnet.AHDRNet
      init_args: {width: 16, residual: true}
    optimizer: {name: muon, lr: 0.002, weight_decay: 0.02, decay_from: 0.3}
data:
  class_path: lightning_hdr.datamodules.brackets.BracketSynthesis
  init_args: {batch_size: 4, crop: 96}
trainer:
  max_steps: 7000
  val_check_interval: 1400
  gradient_clip_val: 1.0
