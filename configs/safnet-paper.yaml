# The full SAFNet at the paper's width. Needs a GPU. The batch and the budget are our choice.
model:
  class_path: lightning_hdr.modules.mergers.SAFNetSModule
  init_args:
    network:
      class_path: lightning_hdr.networks.safnet.SAFNet
      init_args: {width: 40, refiner: 80}
    optimizer: {name: adam, lr: 2.0e-4, warmup: 0.0, decay_from: 0.5, decay_to: 0.05}
data:
  class_path: lightning_hdr.datamodules.brackets.BracketSynthesis
  init_args: {batch_size: 4, crop: 512}
trainer:
  max_steps: 200000
  val_check_interval: 5000
