# The mergers that take any number of frames, on your own tripod stacks. Add --data.root DIR, and maybe --data.moving true.
methods: [flowmerge, debevec, flow, middle]
data:
  class_path: lightning_hdr.datamodules.stacks.Stacks
