# The recipe of the shipped JumpNet.
model:
  class_path: lightning_hdr.modules.jumpnet.JumpNetModule
  init_args:
    network:
      class_path: lightning_hdr.networks.jumpnet.JumpNet
      init_args: {passes: 1, beats: true, refined: 3, normalised: true}
    optimizer: {name: muon, lr: 0.0012, weight_decay: 0.05, warmup: 0.01, decay_from: 0.1}
data:
  class_path: lightning_hdr.datamodules.modulo.ModuloSynthesis
  init_args:
    batch_size: 6
    crop: 128
    val_share: 0.13
    bits: [12, 12, 10, 10, 11, 14, 16]
    exposure: scene
    over_exposed: [0.03, 0.35]
    variety: true
    candidates: 4
    gain: 1.0
    read_noise: 4.0
    case_size: 512
trainer:
  max_steps: 13500
  val_check_interval: 1500
  gradient_clip_val: 1.0
