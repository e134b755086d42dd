# Scores a merger on your own tripod stacks, in `test` or `compare`. Add --data.root DIR, and maybe --data.moving true.
data:
  class_path: lightning_hdr.datamodules.stacks.Stacks
