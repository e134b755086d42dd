# Wu's network, with the seeds and steps of `mask`.
method: grid
metric: {name: val/best_psnr_mu, goal: maximize}
command: ["${env}", lightning-hdr, fit, --config, wu, --config, logger/wandb, "${args}"]
parameters:
  seed_everything: {values: [0, 1, 2]}
  trainer.max_steps: {value: 4500}
  trainer.val_check_interval: {value: 900}
