# The unwrappers that need no training, on 12-bit images. Give your HDR images as --data.root, and more methods with --add.
data:
  class_path: lightning_hdr.datamodules.modulo.ModuloSynthesis
  init_args: {bits: 12, exposure: quantile, case_size: 512}
methods: [jumpnet, unmodnet, mrf, phase-unwrap, least-squares, none, clipped]
