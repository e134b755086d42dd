# Two tiny trials, to check that sweeps work.
method: grid
metric: {name: val/best_psnr_mu, goal: maximize}
command: ["${env}", lightning-hdr, fit, --config, attendense, --config, logger/wandb, "${args}"]
parameters:
  model.alpha: {values: [0.0, 0.4]}
  model.network.width: {value: 4}
  data.batch_size: {value: 2}
  data.case_size: {value: 64}
  trainer.max_steps: {value: 4}
