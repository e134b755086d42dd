# The mergers on Kalantari's test scenes, beside the published figures. Give the data set's folder as --data.root.
data:
  class_path: lightning_hdr.datamodules.kalantari.Kalantari
methods: [flowmerge, attendense, kalantari, wu, flow, sen, hu, debevec, middle]
quoted:
  - method: AttenDense
    source: its paper, on the 15 test scenes of Kalantari's data set
    scores: {psnr_mu: 42.02}
  - method: Hu
    source: &tables second-hand, from the tables in the SAFNet, ADNet and AFUNet repositories, on the 15 test scenes of Kalantari's data set; the papers differ in how much border they leave out
    scores: {psnr_mu: 35.79, psnr_l: 30.76}
  - {method: Sen, source: *tables, scores: {psnr_mu: 40.80, psnr_l: 38.11}}
  - {method: Wu, source: *tables, scores: {psnr_mu: 41.65, psnr_l: 40.88}}
  - {method: Kalantari, source: *tables, scores: {psnr_mu: 42.67, psnr_l: 41.23}}
  - {method: AHDRNet, source: *tables, scores: {psnr_mu: 43.63, psnr_l: 41.14}}
  - {method: SAFNet-S, source: *tables, scores: {psnr_mu: 44.12, psnr_l: 42.50}}
  - {method: SAFNet, source: *tables, scores: {psnr_mu: 44.66, psnr_l: 43.18}}
  - {method: AFUNet, source: *tables, scores: {psnr_mu: 44.91, psnr_l: 42.59}}
