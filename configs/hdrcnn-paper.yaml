# HDRCNN at the paper's width. Needs a GPU. The batch and the budget are our choice.
model:
  class_path: lightning_hdr.modules.single_image.HDRCNNModule
  init_args:
    network:
      class_path: lightning_hdr.networks.hdrcnn.HDRCNN
      init_args: {width: 64}
    optimizer: {name: adam, lr: 5.0e-5, warmup: 0.0, decay_from: 0.5, decay_to: 0.05}
data:
  class_path: lightning_hdr.datamodules.photographs.PhotoSynthesis
  init_args: {batch_size: 8, crop: 320, case_size: 512}
trainer:
  max_steps: 200000
  val_check_interval: 5000
