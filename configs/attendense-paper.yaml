# AttenDense at the paper's width. Needs a GPU. For the paper's data, add --config data/kalantari --data.root DIR.
# The paper gives no optimiser, patch size or budget; these are the usual ones for its data set.
model:
  class_path: lightning_hdr.modules.attendense.AttenDenseModule
  init_args:
    network:
      class_path: lightning_hdr.networks.attendense.AttenDense
      init_args: {width: 64, residual: false, normalised: false}
    alpha: 0.4
    optimizer: {name: adam, lr: 2.0e-4, warmup: 0.0, decay_from: 0.5, decay_to: 0.05}
data:
  class_path: lightning_hdr.datamodules.brackets.BracketSynthesis
  init_args: {batch_size: 8, crop: 256}
trainer:
  max_steps: 200000
  val_check_interval: 5000
