# AttenDense's mask and learning rate.
method: bayes
run_cap: 30
metric: {name: val/best_psnr_mu, goal: maximize}
command: ["${env}", lightning-hdr, fit, --config, attendense, --config, logger/wandb, "${args}"]
parameters:
  model.alpha: {min: 0.0, max: 0.9}
  model.t1: {min: 0.02, max: 0.15}
  model.t2: {min: 0.16, max: 0.6}
  model.optimizer.lr: {distribution: log_uniform_values, min: 3.0e-4, max: 6.0e-3}
