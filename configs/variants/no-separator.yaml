# After `unmodnet`: no edge separator, and the steps that then take as long.
model:
  init_args:
    network:
      init_args: {edge_separator: false}
trainer:
  max_steps: 7000
  val_check_interval: 1750
