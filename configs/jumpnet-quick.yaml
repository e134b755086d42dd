# The recipe of the shipped jumpnet-quick, which ran it twice: see lightning_hdr/weights/jumpnet-quick.md.
model:
  class_path: lightning_hdr.modules.jumpnet.JumpNetModule
  init_args:
    network:
      class_path: lightning_hdr.networks.jumpnet2.JumpNet2
    optimizer: {name: muon, lr: 0.0018, weight_decay: 0.05, warmup: 0.0067, decay_from: 0.4}
data:
  class_path: lightning_hdr.datamodules.modulo.ModuloSynthesis
  init_args:
    batch_size: 8
    crop: 112
    val_share: 0.13
    bits: [12, 12, 12, 10, 10, 11, 14, 16, 16]
    exposure: scene
    over_exposed: [0.03, 0.35]
    extremes: 0.3
    variety: true
    restyled: 0.5
    bayer: 0.18
    candidates: 3
    gain: 1.0
    read_noise: 4.0
    case_size: 256
trainer:
  max_steps: 12000
  val_check_interval: 2000
  gradient_clip_val: 1.0
