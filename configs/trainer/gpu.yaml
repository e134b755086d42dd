# One GPU, in its mixed precision.
trainer: {accelerator: cuda, devices: 1}
