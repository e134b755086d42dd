# The generic module and data for merging; they score a checkpoint that comes without its config.
model:
  class_path: lightning_hdr.modules.tasks.MergeModule
data:
  class_path: lightning_hdr.datamodules.brackets.BracketSynthesis
