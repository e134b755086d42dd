# The single-image methods, on simulated photographs. Give your HDR images as --data.root, and more methods with --add.
data:
  class_path: lightning_hdr.datamodules.photographs.PhotoSynthesis
  init_args: {case_size: 512}
methods: [hdrcnn, drtmo, expandnet, unexpanded]
