# UnModNet's edge-loss weight and width.
method: bayes
run_cap: 20
metric: {name: val/best_wrong_percent, goal: minimize}
command: ["${env}", lightning-hdr, fit, --config, unmodnet, --config, logger/wandb, "${args}"]
parameters:
  model.alpha: {distribution: log_uniform_values, min: 0.1, max: 10.0}
  model.network.width: {values: [8, 12, 16, 24]}
