# UnModNet's variants, at CPU size. Their data differ, so score each with compare.
method: grid
metric: {name: val/best_wrong_percent, goal: minimize}
command: ["${env}", lightning-hdr, fit, --config, unmodnet, --config, logger/wandb, "${args}"]
parameters:
  config: {values: [variants/12-bit, variants/16-bit, variants/grey, variants/no-separator]}
