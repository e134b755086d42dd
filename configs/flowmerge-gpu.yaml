# A longer recipe for FlowMerge, for a GPU. It has no shipped weights.
model:
  class_path: lightning_hdr.modules.flowmerge.FlowMergeModule
  init_args:
    network:
      class_path: lightning_hdr.networks.flowmerge2.FlowMerge2
      init_args: {normalised_mix: true}
    noise_weight: 0.005
    broad_share: 0.5
    optimizer: {name: muon, lr: 0.002, weight_decay: 0.05, warmup: 0.01, decay_from: 0.2}
data:
  class_path: lightning_hdr.datamodules.brackets.BracketSynthesis
  init_args:
    batch_size: 16
    crop: 256
    val_share: 0.13
    stops: [1.0, 3.5]
    shake: 5.0
    speed: 45.0
    objects: 3
    gain: [3.0e-6, 6.0e-4]
    read_noise: [5.0e-5, 2.5e-3]
    variety: true
    case_size: 512
    camera: 0.35
    night: 0.3
    vivid: 0.25
    harsh: 0.12
    blurred: 0.25
    turn: 4.0
    extra_frames: 3
    tripod_target: true
trainer:
  max_steps: 12000
  val_check_interval: 1200
  gradient_clip_val: 0.1
