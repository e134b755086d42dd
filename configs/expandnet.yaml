# ExpandNet, at CPU size: the recipe of the shipped weights.
model:
  class_path: lightning_hdr.modules.single_image.ExpandNetModule
  init_args:
    network:
      class_path: lightning_hdr.networks.expandnet.ExpandNet
      init_args: {width: 16}
    optimizer: {name: muon, lr: 0.002, weight_decay: 0.02, decay_from: 0.3}
data:
  class_path: lightning_hdr.datamodules.photographs.PhotoSynthesis
  init_args: {batch_size: 4, crop: 96, val_share: 0.13}
trainer:
  max_steps: 7500
  val_check_interval: 1875
  gradient_clip_val: 1.0
