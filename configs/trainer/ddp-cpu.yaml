# Two processes on the CPU, to try a multi-GPU run without GPUs.
trainer: {accelerator: cpu, devices: 2, strategy: ddp}
