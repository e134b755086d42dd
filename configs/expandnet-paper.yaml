# ExpandNet at the paper's width. Needs a GPU. The batch and the budget are our choice.
model:
  class_path: lightning_hdr.modules.single_image.ExpandNetModule
  init_args:
    network:
      class_path: lightning_hdr.networks.expandnet.ExpandNet
      init_args: {width: 64}
    optimizer: {name: adam, lr: 7.0e-5, warmup: 0.0, decay_from: 0.5, decay_to: 0.05}
data:
  class_path: lightning_hdr.datamodules.photographs.PhotoSynthesis
  init_args: {batch_size: 12, crop: 256, case_size: 512}
trainer:
  max_steps: 200000
  val_check_interval: 5000
