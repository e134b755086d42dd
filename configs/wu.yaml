# Wu's ResNet, at CPU size: the recipe of the shipped weights.
model:
  class_path: lightning_hdr.modules.mergers.WuModule
  init_args:
    network:
      class_path: lightning_hdr.networks.wu.Wu
      init_args: {width: 20, residual: true}
    optimizer: {name: muon, lr: 0.002, weight_decay: 0.02, decay_from: 0.3}
data:
  class_path: lightning_hdr.datamodules.brackets.BracketSynthesis
  init_args: {batch_size: 4, crop: 96, val_share: 0.13, camera: 0.25, night: 0.15, vivid: 0.15}
trainer:
  max_steps: 4500
  val_check_interval: 1125
  gradient_clip_val: 1.0
