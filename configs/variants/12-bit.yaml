# After `unmodnet`: the 12-bit RGB images that it trains on anyway.
data:
  init_args: {bits: 12}
