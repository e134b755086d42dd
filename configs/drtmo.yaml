# DrTMO, at CPU size: the recipe of the shipped weights.
model:
  class_path: lightning_hdr.modules.single_image.DrTMOModule
  init_args:
    network:
      class_path: lightning_hdr.networks.drtmo.DrTMO
      init_args: {width: 8, levels: 5}
    optimizer: {name: muon, lr: 0.004, weight_decay: 0.02, decay_from: 0.3}
data:
  class_path: lightning_hdr.datamodules.photographs.PhotoSynthesis
  init_args: {batch_size: 2, crop: 64, val_share: 0.13}
trainer:
  max_steps: 9000
  val_check_interval: 2250
  gradient_clip_val: 1.0
