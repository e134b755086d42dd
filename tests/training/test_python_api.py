"""`fit`, `compare`, `sweep` and `load_method` from Python."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from helpers import REPO, checkpoint, hill, photograph, random_bracket, tiny

import lightning_hdr
from lightning_hdr import InputError
from lightning_hdr.datamodules import BracketSynthesis
from lightning_hdr.files.weights import Weights, write_weights
from lightning_hdr.modules import AttenDenseModule
from lightning_hdr.networks import AHDRNet, AttenDense

SMALL = {"batch_size": 2, "crop": 32, "case_size": 32}
UNGUARDED = """
import sys
sys.path.insert(0, {repo!r})
import torch
import lightning_hdr
from lightning_hdr.networks import Network

print("started")

class Mine(Network):
    task = "merge"

    def __init__(self, width=2):
        super().__init__()
        self.layer = torch.nn.Conv2d(3, 3, 1)

    def estimate(self, sample):
        return self.layer(sample.frames[:, 0]).sigmoid()

data = dict(root={root!r}, crop=32, case_size=32)
network = Mine()
run = lightning_hdr.fit(model=network, data=data, trainer=dict(max_steps=2, precision="32-true"))
methods = dict(stored=run, object=network, function=lambda sample: network(sample))
scores = lightning_hdr.compare(methods, config="compare/brackets", data=data, precision="float32").scores
print(len({{round(row["psnr_mu"], 4) for row in scores.values()}}), *(row["parameters"] for row in scores.values()))
"""


def test_an_unguarded_script_trains_and_compares_its_own_class(hdr_root):
    Path("script.py").write_text(UNGUARDED.format(repo=str(REPO), root=str(hdr_root)))
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert done.stdout.count("started") == 1, done.stderr
    assert done.stdout.splitlines()[-1] == "1 12.0 12.0 12.0", done.stderr


def test_fit_gives_the_weights_of_the_command(cli, hdr_root):
    cli("fit", *tiny("attendense", hdr_root), "--out=command")
    run = lightning_hdr.fit(
        ["attendense", "trainer/cpu"],
        model={"network": {"width": 4}},
        data={"root": hdr_root, "batch_size": 2, "crop": 32},
        trainer={"max_steps": 2},
    )
    assert torch.equal(run.module.network.output.weight, checkpoint("command")["state_dict"]["network.output.weight"])
    assert run.scores["psnr_mu"] > 20
    assert lightning_hdr.fit(resume=run, trainer={"max_steps": 3}).trainer.global_step == 3


def test_fit_trains_objects_in_place_and_records_them(hdr_root):
    module = AttenDenseModule(AttenDense(4), alpha=0.9, optimizer={"lr": 0.01})
    run = lightning_hdr.fit(model=module, data=BracketSynthesis(root=hdr_root, **SMALL), trainer={"max_steps": 2})
    assert run.module is module
    assert module.network.output.weight.any()
    config = yaml.safe_load((run.folder / "config.yaml").read_text())
    assert (config["model"]["init_args"]["alpha"], config["data"]["init_args"]["crop"]) == (0.9, 32)


def test_a_mistake_is_an_exception_and_no_exit():
    with pytest.raises(InputError, match="did you mean 'alpha'"):
        lightning_hdr.fit("attendense", model={"alhpa": 1})
    with pytest.raises(InputError, match="did you mean 'baseline'"):
        lightning_hdr.compare(config="compare/brackets", basline="flow")


def test_a_sweep_from_a_dict(hdr_root):
    definition = {"method": "grid", "metric": {"name": "val/best_psnr_mu"}, "parameters": {"model.alpha": {"value": 0}}}
    settings = {"model": {"network": {"width": 2}}, "data": {"root": hdr_root, **SMALL}, "trainer": {"max_steps": 1}}
    result = lightning_hdr.sweep(definition, config="attendense", **settings)
    assert yaml.safe_load((result.best / "config.yaml").read_text())["model"]["init_args"]["alpha"] == 0
    assert result.ranking[0].score > 20


def test_a_method_may_be_a_network_a_module_or_a_function():
    frames, network = photograph(hill() / 1520, [0, 2, 4]), lightning_hdr.load_method("attendense").network
    network.train()
    expected = lightning_hdr.merge(frames, [0, 2, 4], method="attendense", precision="float32")
    for method in (network, AttenDenseModule(network), lightning_hdr.load_method("attendense")):
        assert np.array_equal(lightning_hdr.merge(frames, [0, 2, 4], method=method, precision="float32"), expected)
    assert all(part.training for part in network.modules())
    network.output.bias.data += 1  # A caller's changes do not reach the shipped method.
    assert np.array_equal(lightning_hdr.merge(frames, [0, 2, 4], method="attendense", precision="float32"), expected)
    darkest = lightning_hdr.merge(frames, [0, 2, 4], method=lambda sample: sample.frames[:, 0] ** 2.2)
    assert np.allclose(darkest, hill() / 1520, atol=1e-3)
    with pytest.raises(InputError, match=r"shape \(1, 3, 3, 32, 32\), but must have \(1, 3, 32, 32\)"):
        lightning_hdr.load_method(lambda sample: sample.frames)(random_bracket())


def test_help_shows_a_configs_settings_on_two_screens(cli):
    lines = cli("fit", "--config=attendense", "--data.crop=48", "--help").out.splitlines()
    assert len(lines) <= 80
    assert max(map(len, lines)) <= 120
    assert any(line.split()[:4] == ["--data.crop", "48", "Side", "of"] for line in lines)
    assert any(line.split()[:2] == ["--model.optimizer.name", "muon"] for line in lines)
    assert "Add --config NAME" in cli("test", "--help").out


def test_a_saved_config_without_a_newer_argument_keeps_its_design(cli, hdr_root):
    cli("fit", *tiny("ahdrnet", hdr_root), "--model.network.linear_end=false", "--out=run")
    config = yaml.safe_load(Path("run/config.yaml").read_text())
    del config["model"]["init_args"]["network"]["init_args"]["linear_end"]
    Path("run/config.yaml").write_text(yaml.safe_dump(config))
    stored = checkpoint("run")
    del stored["lightning_hdr"]["network"]["init_args"]["linear_end"], stored["lightning_hdr"]["module"]
    torch.save(stored, "run/checkpoints/last.ckpt")
    assert "linear_end: false" in cli("fit", "--config=run/config.yaml", "--print_config").out
    assert "linear_end: true" in cli("fit", "--config=ahdrnet", "--print_config").out
    cli("fit", *tiny("ahdrnet", hdr_root), "--weights=run/checkpoints/last.ckpt", "--out=tuned")
    cli("fit", "--resume=run", "--trainer.max_steps=3")
    for run in ("run", "tuned"):
        assert checkpoint(run)["lightning_hdr"]["network"]["init_args"]["linear_end"] is False


def test_fine_tuning_keeps_the_stored_design_and_objects_are_not_scored_on_their_training_scenes(hdr_root):
    network = AHDRNet(4, residual=False)
    write_weights(Path("a.safetensors"), Weights(network.spec(), network.state_dict()))
    data = {"root": hdr_root / "train", **SMALL}
    model = {"network": {"width": 4}, "optimizer": {"name": "sgd", "momentum": 0.5}}
    run = lightning_hdr.fit("ahdrnet", model=model, weights="a.safetensors", data=data, trainer={"max_steps": 1})
    assert not run.module.network.residual
    assert [run.trainer.optimizers[0].defaults[name] for name in ("lr", "momentum")] == [0.002, 0.5]
    scores = lightning_hdr.compare({"m": [run.module.network, network]}, config="compare/brackets", data=data).scores
    assert (scores["m"]["scenes"], scores["m"]["seeds"]) == (1, 2)
