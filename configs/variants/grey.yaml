# After `unmodnet`: a one-channel network on grey images.
model:
  init_args:
    network:
      init_args: {channels: 1}
data:
  init_args: {grey: true}
