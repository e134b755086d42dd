# T1 and T2 of AttenDense's mask, in short runs. The ranking is by validation scenes.
method: grid
metric: {name: val/best_psnr_mu, goal: maximize}
command: ["${env}", lightning-hdr, fit, --config, attendense, --config, logger/wandb, "${args}"]
parameters:
  model.t1: {values: [0.03, 0.1]}
  model.t2: {values: [0.15, 0.3]}
  trainer.max_steps: {value: 900}
  trainer.val_check_interval: {value: 900}
