# Stored modulo images and their originals, in the layout of UnModNet's release. Give the folder as --data.root.
data:
  class_path: lightning_hdr.datamodules.modulo_pairs.ModuloPairs
