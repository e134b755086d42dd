# The generic module and data for unwrapping; they score a checkpoint that comes without its config.
model:
  class_path: lightning_hdr.modules.tasks.UnwrapModule
data:
  class_path: lightning_hdr.datamodules.modulo.ModuloSynthesis
