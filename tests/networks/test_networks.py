import pickle
import shutil
from pathlib import Path

import pytest
import torch
from helpers import modulo_sample, random_bracket

from lightning_hdr import InputError
from lightning_hdr.datamodules.brackets import BracketSynthesis
from lightning_hdr.evaluation.metrics import PSNRMu
from lightning_hdr.files.weights import Weights, read_weights, write_weights
from lightning_hdr.imaging.precision import fast_dtype
from lightning_hdr.imaging.procedural import procedural_scene
from lightning_hdr.imaging.tone import mu_law
from lightning_hdr.inference.catalogue import METHODS
from lightning_hdr.inference.loading import load_network
from lightning_hdr.inference.methods import method_for
from lightning_hdr.modules.attendense import AttenDenseModule
from lightning_hdr.modules.jumpnet import JumpNetModule
from lightning_hdr.modules.muon import orthogonalise
from lightning_hdr.modules.optimizer import OptimizerSettings
from lightning_hdr.modules.unmodnet import UnModNetModule
from lightning_hdr.networks import flowmerge2, jump_scorer, jumpnet2
from lightning_hdr.networks.attendense import AttenDense
from lightning_hdr.networks.jumpnet import JumpNet
from lightning_hdr.networks.jumpnet2 import JumpNet2
from lightning_hdr.networks.unmodnet import UnModNet
from lightning_hdr.networks.unmodnet_blocks import InstanceNorm, RegionAttention
from lightning_hdr.tasks import as_photograph


def test_unmodnet_has_the_published_parameter_counts():
    with torch.device("meta"):
        network = UnModNet(64)
    millions = [
        round(sum(map(torch.numel, part.parameters())) / 1e6, 2) for part in (network.separator, network.predictor)
    ]
    assert millions == [2.78, 38.06]


def test_instance_norm_is_pytorchs():
    features = torch.randn(3, 4, 8, 8).contiguous(memory_format=torch.channels_last)
    assert torch.allclose(InstanceNorm()(features), torch.nn.InstanceNorm2d(4)(features), atol=1e-5)


def test_region_attention_is_plain_attention_inside_each_cell():
    block, features = RegionAttention(8, 2, cell=4), torch.randn(2, 8, 8, 12)
    assert torch.equal(block(features), features)
    block.strength.data.fill_(1)
    cell = features[1, :, 4:8, 8:12]
    query, key, value = block.project(cell).chunk(3)
    key, value = (torch.nn.functional.max_pool2d(part, 2).flatten(1) for part in (key, value))
    attended = value @ (query.flatten(1).T @ key).softmax(1).T
    assert torch.allclose(block(features)[1, :, 4:8, 8:12], cell + block.output(attended.view(2, 4, 4)), atol=1e-5)


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("size", [(1, 1), (3, 50), (37, 41)])
def test_every_method_keeps_the_size_and_the_contract(name, size):
    task = METHODS[name].task
    counts = [modulo_sample(torch.randint(600, (2, channels, *size)), bits=10) for channels in (1, 3, 4)]
    samples = {
        "unwrap": counts,
        "merge": [random_bracket(size=size, batch=2)],
        "expand": map(as_photograph, counts[:2]),
    }
    for sample in samples[task]:
        hdr, maps = method_for(task, name, "cpu")(sample)
        assert (hdr.shape, hdr.dtype) == (sample.target.shape, torch.float32)
        assert hdr.min() >= 0
        assert all(
            values.ndim == 3 and len(values) == 2 and 0 <= values.min() <= values.max() <= 1.001
            for values in maps.values()
        )
        if task == "unwrap" and name != "clipped":
            assert torch.equal(hdr % 256, sample.modulo)


@pytest.mark.parametrize("settings", [{"channels": 1}, {"edge_separator": False}, {"nested": False}])
@pytest.mark.parametrize("channels", [1, 3])
def test_unmodnet_variants_train_and_take_a_black_image(settings, channels):
    module = UnModNetModule(UnModNet(4, cell=8, **settings))
    module.losses(modulo_sample(torch.randint(900, (2, channels, 20, 20))))["loss"].backward()
    assert all(weight.grad.isfinite().all() for weight in module.parameters())
    logits, maps = module.eval().network(torch.zeros(1, channels, 9, 9))
    assert logits.shape == (1, channels, 9, 9)
    assert all(values.isfinite().all() for values in (logits, *maps.values()))


@pytest.mark.parametrize("frames", [3, 5])
def test_attendense_with_alpha_0_is_plain_l2(frames):
    network, sample = AttenDense(4, frames, residual=False).eval(), random_bracket(frames)
    errors = (mu_law(network.estimate(sample).hdr) - mu_law(sample.target)).square()
    assert AttenDenseModule(network, alpha=0).losses(sample)["loss"].item() == pytest.approx(
        errors.mean().item(), rel=1e-4
    )
    masked = AttenDenseModule(network, alpha=0.4, t1=0.6, t2=0.8)
    weights = 0.6 + 0.4 * masked.mask(sample)
    assert 0.65 < weights.mean() < 0.99
    assert masked.losses(sample)["loss"].item() == pytest.approx((errors * weights).mean().item(), rel=1e-4)
    with pytest.raises(InputError, match=f"takes {frames} frames, not 4"):
        network.estimate(random_bracket(4))


def test_flowmerge_has_no_seams(monkeypatch):
    method, sample = method_for("merge", "flowmerge", "cpu", "float32"), random_bracket(size=(151, 171))
    whole = method(sample).hdr
    monkeypatch.setattr(flowmerge2, "_TILE", 48)
    assert (mu_law(method(sample).hdr) - mu_law(whole)).abs().max() < 2e-3


def test_the_schedule():
    settings = OptimizerSettings(warmup=0.1, decay_from=0.5, decay_to=0.5)
    assert [settings.rate(step, 100) for step in (0, 9, 50, 75, 100)] == pytest.approx([0.1, 1, 1, 0.75, 0.5])
    assert OptimizerSettings(decay_from=0, decay_to=0, decay="cosine").rate(25, 75) == pytest.approx(0.75)


@pytest.mark.parametrize("shape", [(16, 40), (40, 16)])
def test_muon_steps_along_the_nearest_orthogonal_matrix(shape):
    matrix = torch.randn(shape)
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    assert torch.linalg.matrix_norm(orthogonalise(matrix[None])[0] - left @ right, 2) < 0.35


def test_weights_rebuild_their_network():
    network, sample = AttenDense(4, residual=False, normalised=False).eval(), random_bracket()
    write_weights(Path("a.safetensors"), Weights(network.spec(), network.state_dict()))
    assert read_weights(Path("a.safetensors")).spec["init_args"] == {
        "width": 4,
        "frames": 3,
        "residual": False,
        "normalised": False,
    }
    assert torch.equal(load_network(Path("a.safetensors")).estimate(sample).hdr, network.estimate(sample).hdr)


def test_a_method_follows_its_file():
    results, sample = [], random_bracket()
    for _ in range(2):
        network = AttenDense(2, residual=False).eval()
        write_weights(Path("a.safetensors"), Weights(network.spec(), network.state_dict()))
        results.append(method_for("merge", "a.safetensors", "cpu", "float32")(sample).hdr)
        assert torch.equal(results[-1], network.estimate(sample).hdr)
    assert not torch.equal(*results)


def test_half_weights_keep_large_variances():
    state = {"variance": torch.tensor([1e6]), "kernel": torch.ones(2, 2)}
    write_weights(Path("a.safetensors"), Weights(AttenDense(4).spec(), state), half=True)
    stored = read_weights(Path("a.safetensors")).state
    assert (stored["variance"].item(), stored["kernel"].dtype) == (1e6, torch.float16)


class Touch:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.parametrize(
    ("class_path", "message"),
    [
        ("pathlib.Path", "--plugin pathlib"),
        ("lightning_hdr.networks_extra.Net", "--plugin"),
        ("lightning_hdr.networks.jumpnet.partial", "not a known network"),
    ],
)
def test_a_file_can_name_only_our_networks(class_path, message):
    write_weights(Path("a.safetensors"), Weights({"class_path": class_path, "init_args": {}}, {}))
    with pytest.raises(InputError, match=message):
        load_network(Path("a.safetensors"))


@pytest.mark.parametrize("content", [b"", b"text", pickle.dumps(Touch(), 2)])
@pytest.mark.parametrize("name", ["a.ckpt", "a.safetensors"])
def test_a_foreign_file_is_refused_and_runs_nothing(name, content):
    Path(name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: not a lightning-hdr checkpoint"):
        load_network(Path(name))
    assert not Path("ran").exists()


def test_a_newer_format_is_refused():
    torch.save({"state_dict": {}, "lightning_hdr": {"format": 2, "network": AttenDense(4).spec()}}, "a.ckpt")
    with pytest.raises(InputError, match="format 2 needs a newer"):
        load_network(Path("a.ckpt"))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("c++"), reason="torch.compile needs a compiler")
def test_compiling_changes_neither_gradients_nor_keys():
    network, sample, gradients = (
        JumpNet((16, 16), passes=2, refined=0, normalised=False),
        modulo_sample(torch.randint(600, (2, 3, 32, 32))),
        [],
    )
    for module in (JumpNetModule(network), JumpNetModule(network, compile=True)):
        network.zero_grad()
        with torch.autocast(
            "cpu", fast_dtype(torch.device("cpu")), enabled=fast_dtype(torch.device("cpu")) != torch.float32
        ):
            loss = module._losses(module, sample)["loss"]
        loss.backward()
        gradients.append({name: weight.grad for name, weight in module.named_parameters()})
    plain, compiled = gradients
    assert all((compiled[name] - plain[name]).norm() < 0.05 * plain[name].norm() for name in plain)


def test_a_first_release_jumpnet_gives_the_scores_it_always_gave():
    """Its file names only `widths` and `passes`, and its first layer reads 16 zeros where there is no guess."""
    spec = {"class_path": "lightning_hdr.networks.jumpnet.JumpNet", "init_args": {"widths": [8, 8, 8], "passes": 2}}
    layers = ["stem.0", "stem.2", "head.0", "head.2", "context.mix.0", "context.up.0", "context.up.1"]
    layers += [f"context.down.{level}.{part}" for level in (0, 1) for part in ("0", "1.first", "1.second")]
    shapes = {key: value.shape for key, value in JumpNet((8, 8, 8), **JumpNet.added_settings).state_dict().items()}
    keys = [f"{layer}.{kind}" for layer in layers for kind in ("weight", "bias")]
    state = {
        key: 0.2 * torch.arange(shapes[key].numel()).square().remainder(17).sub(8).view(shapes[key]) / 8 for key in keys
    }
    write_weights(Path("a.safetensors"), Weights(spec, state))
    sample, network = modulo_sample(torch.arange(3 * 12 * 12).view(1, 3, 12, 12) * 7), load_network("a.safetensors")
    sums = [network(sample.modulo, 256, sample.peak, guess).abs().mean().item() for guess in (None, sample.target)]
    assert sums == pytest.approx([0.24481, 0.30301], rel=1e-4)


def test_a_second_pass_sees_the_solvers_result_even_where_the_picture_looks_clipped(monkeypatch):
    sample = modulo_sample(torch.full((1, 3, 16, 16), 255))
    solved = sample.modulo.clone()
    solved[..., 0, 0] += 256
    monkeypatch.setattr(jump_scorer, "solve", lambda *_: (solved.clone(), torch.ones_like(solved)))
    network, guesses = JumpNet((8, 8), passes=2), []
    describe = network._describe
    monkeypatch.setattr(network, "_describe", lambda *given: guesses.append(given[-1]) or describe(*given))
    assert torch.equal(network.estimate(sample).hdr, sample.modulo)
    assert guesses[0] is None
    assert torch.equal(guesses[1], solved)


def test_the_transposed_view_makes_jumpnets_scores_symmetric():
    network, sample = JumpNet((8, 8), 1, transposed=True), modulo_sample(torch.randint(600, (1, 3, 20, 30)))
    whole = (slice(0, 30), slice(0, 30))
    scores, turned = (
        network._evidence(each, None, whole) for each in (sample, sample._replace(modulo=sample.modulo.mT))
    )
    assert torch.equal(scores[:, :, 0], turned[:, :, 1].mT)
    assert torch.equal(scores[:, :, 2], turned[:, :, 2].mT)


def test_attendenses_decoder_step_has_the_gradients_of_its_plain_layers():
    step, features = AttenDense(4).decoder[0], torch.rand(2, 16, 5, 3, requires_grad=True)
    weights, wanted = torch.rand(2, 16, 10, 6), [features, *step.parameters()]
    ours, plain = (torch.autograd.grad(run(features), wanted, weights) for run in (step, torch.nn.Sequential(*step)))
    torch.testing.assert_close(ours, plain, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("threshold", "counts"), [(0.5, 3), (0.7, 0)])
def test_unmodnet_sets_a_mask_above_its_threshold(threshold, counts):
    network = UnModNet(4, cell=4, threshold=threshold).eval()
    torch.nn.init.zeros_(network.predictor.head.weight)
    torch.nn.init.constant_(network.predictor.head.bias, 0.8)  # A probability of 0.69.
    assert (network.estimate(modulo_sample(torch.full((1, 3, 8, 8), 9), bits=10)).hdr == 9 + 256 * counts).all()


@torch.no_grad()
def test_half_precision_costs_the_shipped_attendense_under_a_twentieth_of_a_decibel():
    network = load_network("attendense").eval()
    sample = BracketSynthesis().bracket_of(procedural_scene(3, 192, 192), 0)
    full = PSNRMu().score(network.estimate(sample).hdr, sample.target)
    with torch.autocast("cpu", torch.bfloat16):
        half = network.estimate(sample).hdr
    assert abs(PSNRMu().score(half, sample.target) - full) < 0.05


@torch.no_grad()
def test_jumpnet2_scores_a_mosaics_second_green_in_the_transposed_view():
    network, sample = JumpNet2((8, 8)).eval(), modulo_sample(torch.randint(600, (1, 4, 12, 20)))
    turned = sample._replace(modulo=sample.modulo[:, [0, 3, 2, 1]].mT)
    scores, other = (network._evidence(each, (slice(0, 20), slice(0, 20))) for each in (sample, turned))
    assert torch.equal(scores[:, :, 2, [0, 3, 2, 1]], other[:, :, 2].mT)
    assert torch.equal(network.estimate(sample).hdr % 256, sample.modulo)


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_jumpnet2s_shortcuts_for_inference_give_the_logits_of_training(channels, monkeypatch):
    network, sample = JumpNet2((8, 8, 8), pixel_width=12), modulo_sample(torch.randint(600, (2, channels, 40, 56)))
    norms = [each for each in network.modules() if isinstance(each, torch.nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = 1.0  # The stored statistics become this batch's.
        torch.nn.init.uniform_(norm.weight, 0.5, 2)
        torch.nn.init.normal_(norm.bias)
    counts = {}
    for norm in norms:
        norm.register_forward_pre_hook(lambda layer, given: counts.update({layer: given[0][:, 0].numel()}))
    plain = network(sample.modulo, 256, sample.peak)
    for norm in norms:
        norm.running_var *= 1 - 1 / counts[norm]  # Training divides by the biased variance.
    monkeypatch.setattr(jumpnet2, "_READ_TILE", 16)
    with torch.no_grad():
        torch.testing.assert_close(network.eval()(sample.modulo, 256, sample.peak), plain, atol=1e-3, rtol=1e-3)
