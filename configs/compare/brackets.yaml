# The shipped and the classical mergers, on synthetic brackets. Give your HDR images as --data.root, and more methods with --add.
data:
  class_path: lightning_hdr.datamodules.brackets.BracketSynthesis
  init_args: {case_size: 512}
methods: [flowmerge, attendense, kalantari, wu, flow, sen, hu, debevec, middle]
