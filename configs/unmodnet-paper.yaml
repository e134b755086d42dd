# UnModNet at the paper's width, with the optimiser of the authors' release. Needs a GPU.
# Their budget is 400 epochs of a set that is not public; the steps here are our choice.
model:
  class_path: lightning_hdr.modules.unmodnet.UnModNetModule
  init_args:
    network:
      class_path: lightning_hdr.networks.unmodnet.UnModNet
      init_args: {width: 64, cell: 32, dropout: 0.5, threshold: 0.5, as_released: true}
    alpha: 1.0
    optimizer: {name: amsgrad, lr: 1.0e-4, betas: [0.5, 0.999], warmup: 0.0, decay_from: 0.5, decay_to: 0.5}
data:
  class_path: lightning_hdr.datamodules.modulo.ModuloSynthesis
  init_args: {batch_size: 4, crop: 256, case_size: 512, exposure: search}
trainer:
  max_steps: 400000
  val_check_interval: 5000
