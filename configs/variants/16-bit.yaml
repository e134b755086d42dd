# After `unmodnet` or `compare/modulo`: 16-bit images.
data:
  init_args: {bits: 16}
