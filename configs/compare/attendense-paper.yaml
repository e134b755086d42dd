# Tables 1 and 2 of the AttenDense paper. Give Kalantari's data set as --data.root, and the trained networks with --add.
data:
  class_path: lightning_hdr.datamodules.kalantari.Kalantari
methods: [sen, hu, kalantari, wu, attendense]
quoted:
  - method: Sen
    source: &paper Table 2 of the AttenDense paper, on the 15 test scenes of Kalantari's data set; it does not define its SSIM
    scores: {psnr_mu: 40.80, ssim: 0.9808}
  - {method: Hu, source: *paper, scores: {psnr_mu: 35.79, ssim: 0.9717}}
  - {method: Kalantari, source: *paper, scores: {psnr_mu: 42.70, ssim: 0.9877}}
  - {method: Wu, source: *paper, scores: {psnr_mu: 41.65, ssim: 0.9860}}
  - {method: AttenDense, source: *paper, scores: {psnr_mu: 42.02, ssim: 0.9870}}
