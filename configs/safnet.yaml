# The full SAFNet, at CPU size.
model:
  class_path: lightning_hdr.modules.mergers.SAFNetSModule
  init_args:
    network:
      class_path: lightning_hdr.networks.safnet.SAFNet
      init_args: {width: 16, refiner: 24}
    optimizer: {name: muon, lr: 0.0005, weight_decay: 0.02, decay_from: 0.3}
data:
  class_path: lightning_hdr.datamodules.brackets.BracketSynthesis
  init_args: {batch_size: 4, crop: 128}
trainer:
  max_steps: 8800
  val_check_interval: 1760
  gradient_clip_val: 1.0
