# One process on the CPU, in float32.
trainer: {accelerator: cpu, devices: 1, precision: 32-true}
