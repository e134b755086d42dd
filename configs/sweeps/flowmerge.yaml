# FlowMerge's learning rate and loss weights, on a short budget.
method: bayes
run_cap: 20
metric: {name: val/best_psnr_mu, goal: maximize}
command: ["${env}", lightning-hdr, fit, --config, flowmerge, --config, logger/wandb, "${args}"]
parameters:
  model.optimizer.lr: {distribution: log_uniform_values, min: 5.0e-4, max: 6.0e-3}
  model.linear_weight: {min: 0.0, max: 1.0}
  model.alpha: {min: 0.0, max: 0.8}
  trainer.max_steps: {value: 4000}
