# JumpNet's learning rate, count-loss weight and crop, on a short budget.
method: bayes
run_cap: 20
metric: {name: val/best_wrong_percent, goal: minimize}
command: ["${env}", lightning-hdr, fit, --config, jumpnet, --config, logger/wandb, "${args}"]
parameters:
  model.optimizer.lr: {distribution: log_uniform_values, min: 5.0e-4, max: 8.0e-3}
  model.count_weight: {min: 0.05, max: 1.0}
  data.crop: {values: [64, 96, 128]}
  trainer.max_steps: {value: 4000}
