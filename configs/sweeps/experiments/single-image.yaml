# The single-image networks, each on its own CPU recipe.
method: grid
metric: {name: val/best_psnr_mu, goal: maximize}
command: ["${env}", lightning-hdr, fit, --config, logger/wandb, "${args}"]
parameters:
  config: {values: [hdrcnn, drtmo, expandnet]}
