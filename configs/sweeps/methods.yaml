# AttenDense and FlowMerge with three seeds, on the same data and steps.
method: grid
metric: {name: val/best_psnr_mu, goal: maximize}
command: ["${env}", lightning-hdr, fit, --config, logger/wandb, "${args}"]
parameters:
  config: {values: [attendense, flowmerge]}
  seed_everything: {values: [0, 1, 2]}
  trainer.max_steps: {value: 3000}
  data.val_share: {value: 0.1}
  data.case_size: {value: 256}
  data.stops: {value: [1.5, 3.3]}
  data.shake: {value: 4.0}
  data.speed: {value: 30.0}
  data.objects: {value: 1}
  data.gain: {value: [1.0e-5, 3.0e-4]}
  data.read_noise: {value: [1.0e-4, 1.0e-3]}
  data.variety: {value: false}
