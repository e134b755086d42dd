# Real brackets in the layout of Kalantari's data set. Give the folder as --data.root.
data:
  class_path: lightning_hdr.datamodules.kalantari.Kalantari
