# The three networks of the AttenDense paper's tables, at full width. Needs a GPU.
method: grid
metric: {name: val/best_psnr_mu, goal: maximize}
command: ["${env}", lightning-hdr, fit, --config, logger/wandb, "${args}"]
parameters:
  config: {values: [kalantari-paper, wu-paper, attendense-paper]}
