# The shipped and the classical unwrappers, on 12-bit images. Give your HDR images as --data.root, and more methods with --add.
data:
  class_path: lightning_hdr.datamodules.modulo.ModuloSynthesis
  init_args: {bits: 12, exposure: quantile, case_size: 512}
methods: [jumpnet, jumpnet-fine, jumpnet-quick, unmodnet, mrf, phase-unwrap, least-squares, hdrcnn, drtmo, expandnet, none, clipped]
