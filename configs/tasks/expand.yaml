# The generic module and data for expanding; they score a checkpoint that comes without its config.
model:
  class_path: lightning_hdr.modules.tasks.ExpandModule
data:
  class_path: lightning_hdr.datamodules.photographs.PhotoSynthesis
