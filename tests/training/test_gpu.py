"""What only a GPU can show. `lightning-hdr doctor` is the short form for an installed package."""

import numpy as np
import pytest
import torch
from helpers import SMALL, checkpoint, column, hill, photograph, psnr_mu, run_process, tiny

import lightning_hdr
from lightning_hdr.imaging.modulo import laplacian
from lightning_hdr.imaging.procedural import procedural_scene

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("precision", ["bf16-mixed", "16-mixed"])
@pytest.mark.parametrize("name", SMALL)
def test_mixed_precision_trains_like_float32(cli, hdr_root, name, precision):
    for out in ("32-true", precision):
        options = ["--config=trainer/gpu", f"--trainer.precision={out}", "--trainer.log_every_n_steps=1"]
        cli("fit", *tiny(name, hdr_root, steps=20), *options, "--out", out)
    plain, mixed = (np.mean(column(f"{out}/metrics.csv", "train/loss")) for out in ("32-true", precision))
    assert mixed == pytest.approx(plain, rel=0.15)


@pytest.mark.parametrize("name", SMALL)
def test_compiled_checkpoints_load_without_it(cli, hdr_root, name):
    cli("fit", *tiny(name, hdr_root), "--config=trainer/gpu", "--model.compile=true", "--out=run")
    cli(
        "test", "--ckpt_path=run/checkpoints/best.ckpt", "--config=trainer/cpu", f"--data.root={hdr_root}", "--out=test"
    )
    assert len(column("test/test_scenes.csv", "psnr_mu")) == 3


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_batch_norm_is_synchronised(cli, hdr_root):
    cli("fit", *tiny("attendense", hdr_root, steps=1, batch=4), "--config=trainer/gpu", "--out=one")
    run_process(
        "fit", *tiny("attendense", hdr_root, steps=1), "--config=trainer/ddp", "--trainer.devices=2", "--out=two"
    )
    one, two = (checkpoint(run)["state_dict"]["network.encoders.0.0.2.running_mean"] for run in ("one", "two"))
    assert torch.allclose(one, two, atol=1e-4)


@pytest.mark.parametrize("channels", [1, 3])
def test_the_laplacian_is_exact(channels):
    counts = torch.randint(2**16, (8, channels, 256, 256)).float()
    with torch.autocast("cuda"):
        assert torch.equal(laplacian(counts.cuda()).cpu(), laplacian(counts))


def test_shipped_models_agree_with_the_cpu():
    modulo = torch.tensor(hill() % 256).permute(2, 0, 1)
    assert torch.equal(lightning_hdr.unwrap(modulo.cuda()), lightning_hdr.unwrap(modulo, device="cpu").cuda())
    frames = photograph(procedural_scene(0) / 8, [0, 2, 4])
    assert psnr_mu(*(lightning_hdr.merge(frames, [0, 2, 4], device=device) for device in ("cuda", "cpu"))) > 50
