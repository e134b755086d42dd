from pathlib import Path

import pytest
import torch
import yaml
from helpers import REPO, modulo_sample, random_bracket, tiny

from lightning_hdr.contracts import BracketSample
from lightning_hdr.evaluation.maps import BAR_HEIGHT
from lightning_hdr.files.images import read_image
from lightning_hdr.imaging.tone import mu_law
from lightning_hdr.inference.catalogue import METHODS, UNTRAINED
from lightning_hdr.inference.loading import network_class
from lightning_hdr.inference.methods import method_for
from lightning_hdr.modules.mergers import census_distance
from lightning_hdr.modules.single_image import DrTMOModule, ExpandNetModule, HDRCNNModule
from lightning_hdr.networks import drtmo, expandnet, hdrcnn, kalantari
from lightning_hdr.networks.ahdrnet import AHDRNet
from lightning_hdr.networks.attendense import AttenDense
from lightning_hdr.networks.dilated import DilatedConv
from lightning_hdr.networks.drtmo import DrTMO
from lightning_hdr.networks.safnet_s import SAFNetS
from lightning_hdr.networks.wu import Wu

MAPS = {"ahdrnet": "attention_3", "safnet-s": "mask_1", "safnet": "mask_3", "kalantari": "weight_2"}
SHIPPED = ("hdrcnn", "drtmo", "expandnet", "kalantari", "wu", "jumpnet-quick")
BASELINES = UNTRAINED | {name: METHODS[name] for name in SHIPPED}


@pytest.mark.parametrize(
    ("name", "published", "tolerance"),
    [
        ("expandnet", 456_899, 0),
        ("hdrcnn", 29.4e6, 0.05e6),
        ("drtmo", 2 * 174.5e6, 0.1e6),
        ("kalantari", 383_909, 0),
        ("wu", 16.6e6, 0.05e6),
        ("ahdrnet", 1_441_283, 0),
        ("safnet-s", 566_713, 0),
        ("safnet", 1.12e6, 0.005e6),
    ],
)
def test_paper_configs_have_the_published_parameter_counts(name, published, tolerance):
    spec = yaml.safe_load((REPO / "configs" / f"{name}-paper.yaml").read_text())["model"]["init_args"]["network"]
    with torch.device("meta"):
        network = network_class(spec)(**spec["init_args"])
    assert abs(sum(map(torch.numel, network.parameters())) - published) <= tolerance


@pytest.mark.parametrize(
    ("name", "extra"),
    [
        *((name, []) for name in BASELINES),
        *(("kalantari", [f"--model.network.variant={v}"]) for v in ("direct", "wie")),
    ],
)
def test_each_baseline_trains_draws_its_maps_and_takes_any_size(name, extra, cli, hdr_root):
    cli("fit", *tiny(name, hdr_root, steps=4), *extra, "--trainer.precision=bf16-mixed", "--out=run")
    if name in MAPS and "direct" not in str(extra):
        assert read_image(next(Path("run/pictures").glob(f"*/{MAPS[name]}_*.png"))).shape[:2] == (64 + BAR_HEIGHT, 96)
    method = method_for(BASELINES[name].task, "run", "cpu")
    for size in [(1, 1), (37, 41)]:
        grey, colour = (modulo_sample(torch.randint(600, (2, channels, *size))) for channels in (1, 3))
        for sample in (grey, colour) if BASELINES[name].task != "merge" else (random_bracket(size=size, batch=2),):
            hdr = method(sample).hdr
            assert hdr.shape == sample.target.shape
            assert hdr.min() >= 0


@pytest.mark.parametrize("inputs", [3, 8, 20, 24, 32, 40, 48])
@pytest.mark.parametrize("outputs", [4, 24, 32])
def test_dilated_kernels_get_the_right_gradient_in_bfloat16(inputs, outputs):
    layer = DilatedConv(inputs, outputs, dilation=2).to(memory_format=torch.channels_last)
    features = torch.randn(2, inputs, 48, 48).contiguous(memory_format=torch.channels_last)
    (exact,) = torch.autograd.grad(layer(features).square().sum(), layer.weight)
    with torch.autocast("cpu", torch.bfloat16):
        result = layer(features)
    (half,) = torch.autograd.grad(result.float().square().sum(), layer.weight)
    assert (half - exact).norm() < 0.02 * exact.norm()


@pytest.mark.parametrize("kind", [AHDRNet, Wu, AttenDense, kalantari.KalantariNet])
@torch.no_grad()
def test_tiles_of_a_merger_join_exactly(kind, monkeypatch):
    network, sample = (
        kind(4, **({"residual": False} if kind in (Wu, AttenDense) else {})).eval(),
        random_bracket(size=(17, 700)),
    )
    for layer in network.modules():  # Kernels that pass a far pixel's effect on undimmed.
        if isinstance(layer, torch.nn.Conv2d | torch.nn.ConvTranspose2d):
            torch.nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
    network.tile = 1000
    monkeypatch.setattr(kalantari, "_TILE", 1000)
    whole = network.estimate(sample)
    network.tile = 100
    monkeypatch.setattr(kalantari, "_TILE", 100)
    parts = network.estimate(sample)
    assert torch.allclose(mu_law(parts.hdr), mu_law(whole.hdr), atol=1e-4)
    assert all(torch.allclose(parts.maps[name], values, atol=1e-4) for name, values in whole.maps.items())


@pytest.mark.parametrize(
    ("module", "kind"),
    [(expandnet, expandnet.ExpandNet), (hdrcnn, hdrcnn.HDRCNN), (drtmo, lambda width: DrTMO(width, 4))],
)
@torch.no_grad()
def test_tiles_of_an_expander_join_exactly(module, kind, monkeypatch):
    network, image = kind(2).eval(), (2 * torch.rand(1, 3, 9, 510)).clamp_max(1)
    whole = network(image)
    monkeypatch.setattr(module, "_TILE", 60)
    assert torch.allclose(network(image), whole, rtol=1e-3, atol=1e-5)


def test_blending_networks_return_a_still_unclipped_scene_whatever_their_weights():
    radiance, exposures = torch.full((1, 3, 40, 40), 0.03), torch.tensor([[1.0, 4, 16]])
    sample = BracketSample((radiance[:, None] * exposures.view(1, 3, 1, 1, 1)) ** (1 / 2.2), exposures, 1)
    for network in (kalantari.KalantariNet(4), SAFNetS(4, 4)):
        assert torch.allclose(network.estimate(sample).hdr, radiance, rtol=1e-3)


def test_the_census_ignores_brightness_but_not_a_shift():
    image = 0.5 * torch.rand(1, 3, 20, 20)
    assert census_distance(image, image + 0.2) < 1e-5
    assert census_distance(image, image.roll(1, 3)) > 0.3


def test_hdrcnn_keeps_what_does_not_clip_and_learns_only_from_what_does():
    network, sample = hdrcnn.HDRCNN(2).eval(), modulo_sample(torch.randint(225, (2, 3, 32, 32)))
    assert torch.allclose(HDRCNNModule(network)(sample).hdr, sample.target, atol=1e-3)
    assert HDRCNNModule(network).losses(sample)["loss"] == 0
    sample = modulo_sample(torch.full((1, 3, 32, 32), 1019))
    network.log_hdr = torch.zeros_like
    assert HDRCNNModule(network).losses(sample)["loss"].item() == pytest.approx(1.3863**2 / 2, rel=1e-3)


def test_expandnets_loss_and_scale():
    network, sample = expandnet.ExpandNet(2), modulo_sample(torch.tensor([100, 0, 1000]).view(1, 3, 1, 1))
    network.forward = lambda _: torch.tensor([0.1, 0.0, 0.5]).view(1, 3, 1, 1)
    cosine = (0.01 + 0.5) / (1.01 * 0.26) ** 0.5
    assert ExpandNetModule(network).losses(sample)["loss"].item() == pytest.approx(0.5 / 3 + 5 * (1 - cosine), rel=1e-4)
    assert ExpandNetModule(network)(sample).hdr.flatten().tolist() == pytest.approx([100, 0, 500])


def test_drtmo_with_a_true_stack_gives_the_true_image():
    network, sample = DrTMO(2, 3), modulo_sample(torch.randint(4000, (1, 3, 8, 8)))
    gains = 2 ** (torch.arange(-8, 9) / 2).view(1, 17, 1, 1, 1)
    network.stack = lambda _: (sample.target[:, None] / 255 * gains).clamp_max(1) ** (1 / 2.2)
    assert torch.allclose(DrTMOModule(network)(sample).hdr, sample.target, rtol=1e-3)
    assert DrTMOModule(network).losses(sample)["loss"] < 1e-6
