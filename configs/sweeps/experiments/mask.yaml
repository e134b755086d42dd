# AttenDense with its mask and without, on three seeds of 15 minutes. T1 and T2 are the best of `thresholds`.
method: grid
metric: {name: val/best_psnr_mu, goal: maximize}
command: ["${env}", lightning-hdr, fit, --config, attendense, --config, logger/wandb, "${args}"]
parameters:
  seed_everything: {values: [0, 1, 2]}
  model.alpha: {values: [0.4, 0.0]}
  model.t1: {value: 0.1}
  model.t2: {value: 0.15}
  trainer.max_steps: {value: 4500}
  trainer.val_check_interval: {value: 900}
