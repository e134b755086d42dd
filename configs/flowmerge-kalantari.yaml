# Fine-tunes the shipped FlowMerge on real brackets:
#   lightning-hdr fit --config flowmerge-kalantari --weights flowmerge --data.root DIR
model:
  class_path: lightning_hdr.modules.flowmerge.FlowMergeModule
  init_args:
    network:
      class_path: lightning_hdr.networks.flowmerge2.FlowMerge2
    optimizer: {name: muon, lr: 4.0e-4, weight_decay: 0.05, decay_from: 0.1}
data:
  class_path: lightning_hdr.datamodules.kalantari.Kalantari
  init_args: {batch_size: 8, crop: 384}
trainer:
  max_steps: 10000
  gradient_clip_val: 0.1
