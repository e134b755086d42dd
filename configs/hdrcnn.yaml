# HDRCNN, at CPU size: the recipe of the shipped weights.
model:
  class_path: lightning_hdr.modules.single_image.HDRCNNModule
  init_args:
    network:
      class_path: lightning_hdr.networks.hdrcnn.HDRCNN
      init_args: {width: 12}
    optimizer: {name: muon, lr: 0.002, weight_decay: 0.02, decay_from: 0.3}
data:
  class_path: lightning_hdr.datamodules.photographs.PhotoSynthesis
  init_args: {batch_size: 4, crop: 96, val_share: 0.13}
trainer:
  max_steps: 6500
  val_check_interval: 1625
  gradient_clip_val: 1.0
