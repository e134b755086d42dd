# Every visible GPU, one process each.
trainer: {accelerator: cuda, devices: auto, strategy: ddp}
