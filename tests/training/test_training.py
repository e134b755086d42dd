import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from helpers import SMALL, checkpoint, column, read_csv, tiny
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from lightning_hdr.cli import train
from lightning_hdr.files.configs import shipped_configs
from lightning_hdr.files.images import read_image
from lightning_hdr.files.weights import read_weights
from lightning_hdr.inference.catalogue import weights_path
from lightning_hdr.modules.attendense import AttenDenseModule

MAPS = {
    "unmodnet": {"edges", *(f"{kind}_{level}" for kind in ("gate", "mask") for level in range(1, 5))},
    "attendense": {"attention_mask"},
    "jumpnet": {"confidence"},
    "flowmerge": {"attention_mask", "weight_1", "weight_2", "weight_3", "weight_fill"},
}


@pytest.mark.parametrize("name", MAPS)
def test_fit_test_export_and_run(cli, hdr_root, name):
    cli("fit", *tiny(name, hdr_root, steps=3), "--out", "run")
    assert json.loads(Path("run/run.json").read_text())["versions"]["torch"] == torch.__version__
    assert checkpoint("run", "best")["lightning_hdr"]["format"] == 1
    pictures = {path.stem.removesuffix("_000003"): read_image(path) for path in Path("run/pictures").glob("*/*.png")}
    assert set(pictures) == MAPS[name] | {"input", "result", "target", "error"}
    assert all(picture.max() > 50 for picture in pictures.values())

    cli(
        "test",
        "--ckpt_path",
        "run/checkpoints/best.ckpt",
        "--data.root",
        hdr_root,
        "--config",
        "trainer/cpu",
        "--out",
        "test",
    )
    rows = read_csv("test/test_scenes.csv")
    assert [row["scene"] for row in rows] == ["test/oak.exr", "test/pine.exr", "test/yew.exr"]
    assert column("test/metrics.csv", "test/psnr_mu") == pytest.approx(
        [np.mean(column("test/test_scenes.csv", "psnr_mu"))]
    )
    cli("validate", "--config", "run/config.yaml", "--ckpt_path", "run/checkpoints/best.ckpt", "--out", "val")
    assert column("val/val_scenes.csv", "psnr_mu") == pytest.approx(column("run/metrics.csv", "val/psnr_mu"), abs=1e-4)

    cli("export", "run", "--out", "net.safetensors")
    sensor, command = ("modulo", "unwrap") if name in ("unmodnet", "jumpnet") else ("bracket", "merge")
    cli("simulate", sensor, hdr_root / "test/oak.exr", "--out", "in")
    for out, method in enumerate(["run/checkpoints/best.ckpt", "net.safetensors"]):
        cli(command, "in", "--method", method, "--out", out, "--format", "npy", *["--force"] * (command == "unwrap"))
    assert np.array_equal(np.load("0/oak.npy"), np.load("1/oak.npy"))


@pytest.mark.parametrize("name", ["unmodnet-paper", "attendense-paper"])
def test_paper_width_takes_a_step(cli, hdr_root, name):
    small = ["--trainer.max_steps=1", "--data.batch_size=2", "--data.crop=32", "--trainer.limit_val_batches=0"]
    cli(
        "fit",
        "--config",
        name,
        "--data.root",
        hdr_root,
        *small,
        "--checkpoints=null",
        "--trainer.log_every_n_steps=1",
        "--out",
        "run",
    )
    assert 0 < column("run/metrics.csv", "train/loss")[0] < 5


@pytest.mark.parametrize(
    "name", [name for name in shipped_configs() if not name.startswith(("sweeps/", "splits/", "compare/"))]
)
def test_every_shipped_config_parses(cli, name):
    network = "unmodnet" if name.startswith("variants/") else "attendense"
    base = ["--config", network] if "/" in name or name == "defaults" else []
    config = yaml.safe_load(cli("fit", *base, "--config", name, "--print_config").out)
    assert config["trainer"]["max_steps"] > 0
    assert config["model"]["class_path"].startswith("lightning_hdr.modules.")


def test_kalantari_layout_trains_and_fine_tunes(cli, kalantari_root):
    cli("fit", *tiny("attendense", kalantari_root), "--config", "data/kalantari", "--data.subset=0.3", "--out", "run")
    cli(
        "test",
        "--config",
        "data/kalantari",
        "--data.root",
        kalantari_root,
        "--ckpt_path",
        "run/checkpoints/last.ckpt",
        "--out",
        "test",
    )
    assert len(read_csv("test/test_scenes.csv")) == 3
    small = ["--data.crop=32", "--data.batch_size=2", "--trainer.max_steps=2"]
    cli(
        "fit",
        "--config",
        "flowmerge-kalantari",
        "--weights",
        "flowmerge",
        "--data.root",
        kalantari_root,
        *small,
        "--out",
        "tuned",
    )
    shipped, tuned = (read_weights(weights_path(name)).state for name in ("flowmerge", "tuned"))
    assert 0 < max((tuned[key] - shipped[key]).abs().max() for key in shipped if ".norm." not in key) < 0.02


def test_the_real_scene_is_scored(cli, real_data):
    cli(
        "test",
        "--weights",
        "attendense",
        "--config",
        "data/kalantari",
        "--data.root",
        real_data / "brackets/kalantari_002",
        "--out",
        "run",
    )
    (row,) = read_csv("run/test_scenes.csv")
    assert row["scene"] == "kalantari_002"
    assert float(row["psnr_mu"]) > 30


@pytest.mark.parametrize("weights", ["--ckpt_path=run/checkpoints/last.ckpt", "--weights=net.safetensors"])
def test_weights_are_never_scored_on_what_they_trained_on(cli, hdr_root, weights):
    cli("fit", *tiny("attendense", hdr_root / "train"), "--out", "run")
    cli("export", "run", "--out", "net.safetensors")
    shutil.copytree(hdr_root / "train", "moved")
    shutil.copy(hdr_root / "test/oak.exr", "moved")
    assert "Left out 4 of 6 scenes" in cli("test", weights, "--data.root=moved", "--out=test").out
    assert len(read_csv("test/test_scenes.csv")) == 2
    assert json.loads(Path("test/run.json").read_text())["weights"]["path"].endswith(weights.partition("=")[2])
    cli("validate", weights, f"--data.root={hdr_root}", "--data.val_share=0.6", "--out=val")
    assert len(read_csv("val/val_scenes.csv")) == 1


def test_going_on_takes_a_new_rate_one_logger_and_a_new_folder(cli, hdr_root):
    options = [*tiny("attendense", hdr_root), "--config=logger/tensorboard", "--model.optimizer.decay_from=1"]
    cli("fit", *options, "--out=run")
    cli("fit", *options, "--resume=run", "--trainer.max_steps=4", "--model.optimizer.lr=1e-5")
    assert checkpoint("run")["optimizer_states"][0]["param_groups"][0]["lr"] == 1e-5
    assert len(yaml.safe_load(Path("run/config.yaml").read_text())["trainer"]["logger"]) == 1
    worse = ["--trainer.max_steps=5", "--model.optimizer.lr=1"]
    cli("fit", *options, "--ckpt_path=run/checkpoints/last.ckpt", *worse, "--out=new")
    assert checkpoint("new", "best")["global_step"] == 5


def test_two_stages_each_train_their_own_part(cli, hdr_root):
    cli("fit", *tiny("unmodnet", hdr_root), "--model.stage=edges", "--out", "first")
    cli(
        "fit",
        *tiny("unmodnet", hdr_root),
        "--model.stage=masks",
        "--weights",
        "first",
        "--out",
        "second",
    )
    first, second = (checkpoint(run)["state_dict"] for run in ("first", "second"))
    assert {key.split(".")[1] for key in first if not torch.equal(first[key], second[key])} == {"predictor"}


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
@pytest.mark.parametrize(
    ("name", "stage"), [*((name, None) for name in SMALL), ("unmodnet", "edges"), ("unmodnet", "masks")]
)
def test_every_trained_parameter_gets_a_gradient(hdr_root, name, stage, precision, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    built = train.build("fit", [*tiny(name, hdr_root), *([f"--model.stage={stage}"] if stage else [])])
    data, module = built.datamodule, built.model
    data.setup("fit")
    for step in range(12 if name == "flowmerge" else 1):  # Its frame count changes with the step.
        module.zero_grad()
        with torch.autocast("cpu", enabled=precision != "32-true"):
            loss = module.losses(data.finished_batch((step, range(2))))["loss"]
        loss.backward()
        assert loss.dtype == torch.float32
        assert all(weight.grad.isfinite().all() for weight in module.parameters() if weight.requires_grad)


def test_ema_is_what_gets_saved_and_validated(cli, hdr_root):
    for run, ema in (("plain", 0), ("averaged", 0.9)):
        cli("fit", *tiny("attendense", hdr_root, steps=4), f"--model.ema={ema}", "--out", run)
    plain, averaged, key = checkpoint("plain"), checkpoint("averaged"), "network.output.weight"
    assert torch.equal(averaged["current_model_state"][key], plain["state_dict"][key])
    assert not torch.equal(averaged["state_dict"][key], plain["state_dict"][key])


def test_runs_never_share_a_folder(cli, hdr_root):
    for _ in range(2):
        cli("fit", *tiny("attendense", hdr_root))
    first, second = Path("runs").iterdir()
    assert torch.equal(*(checkpoint(run)["state_dict"]["network.output.weight"] for run in (first, second)))
    assert "holds another run" in cli("fit", *tiny("attendense", hdr_root), "--out", first, status=1).err


def test_tensorboard_gets_pictures_and_throughput_is_logged(cli, hdr_root):
    cli(
        "fit",
        *tiny("attendense", hdr_root),
        "--config",
        "logger/tensorboard",
        "--trainer.log_every_n_steps=1",
        "--out",
        "run",
    )
    tags = EventAccumulator("run/tensorboard").Reload().Tags()
    assert any(tag.endswith("/attention_mask") for tag in tags["images"])
    assert {"train/loss", "speed/samples_per_second", "speed/data_percent", "val/best_psnr_mu"} <= set(tags["scalars"])


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--data.root=gone"], 1, "gone: no such folder"),
        (["--data.root=empty"], 1, "empty: holds no HDR images"),
        (["--data.root=broken"], 1, "broken/train/ash.exr: the file is empty"),
        (["--data.root=brackets"], 1, "add --config data/kalantari"),
        (["--config=atendense"], 1, "did you mean 'attendense'"),
        (["--config=typo.yaml"], 2, "did you mean 'max_steps'"),
        (["--model.alhpa=0.2"], 2, "did you mean 'alpha'"),
        (["--model.lr=0.2"], 2, "did you mean 'optimizer.lr'"),
        (["--model.network.width=wide"], 2, "Got value: wide"),
        (["--data.rot=x"], 2, "did you mean 'root'"),
        (["--model.alpha=2"], 1, "alpha must be from 0 to 1"),
        (["--data=lightning_hdr.datamodules.modulo.ModuloSynthesis"], 1, "the data are for 'unwrap'"),
        (["--trainer.strategy=dpp"], 1, "dpp"),
        (["--resume=empty"], 1, "no checkpoints/last.ckpt"),
    ],
)
def test_mistakes_take_one_line(cli, hdr_root, kalantari_root, options, status, message):
    Path("empty").mkdir()
    shutil.copytree(hdr_root, "broken")
    Path("broken/train/ash.exr").write_bytes(b"")
    Path("brackets").symlink_to(kalantari_root)
    Path("typo.yaml").write_text("trainer:\n  max_step: 5\n")
    (line,) = cli("fit", *tiny("attendense", hdr_root), *options, status=status).err.splitlines()
    assert message in line
    assert not list(Path().glob("runs/*"))


def test_a_config_as_windows_saves_it(cli):
    Path("mine.yaml").write_bytes("\ufeff# Größe\r\nmodel:\r\n  init_args:\r\n    optimizer: {lr: 1e-5}\r\n".encode())
    config = yaml.safe_load(cli("fit", "--config", "attendense", "--config", "mine.yaml", "--print_config").out)
    optimizer = config["model"]["init_args"]["optimizer"]
    assert (float(optimizer["lr"]), optimizer["name"]) == (1e-5, "muon")


def test_a_non_finite_loss_stops_the_run(cli, hdr_root, monkeypatch):
    monkeypatch.setattr(AttenDenseModule, "weighted", lambda self, errors, sample: errors * torch.nan)
    assert "the loss is not finite at step 0" in cli("fit", *tiny("attendense", hdr_root), status=1).err


def test_a_failed_save_leaves_the_previous_checkpoint(cli, hdr_root, monkeypatch):
    cli("fit", *tiny("attendense", hdr_root), "--out", "run")

    def fill_the_disk(_, path):
        Path(path).write_bytes(b"half")
        raise RuntimeError("file write failed")

    monkeypatch.setattr(torch, "save", fill_the_disk)
    assert "is the disk full" in cli("fit", "--resume", "run", "--trainer.max_steps=4", status=1).err
    assert checkpoint("run")["global_step"] == 2
    assert sorted(path.name for path in Path("run/checkpoints").iterdir()) == ["best.ckpt", "last.ckpt"]


def test_the_demo(cli):
    printed = cli("demo", "--steps", 2, "--out", "demo").out
    for task, row in (("unwrap", "unmodnet-demo"), ("merge", "attendense-demo")):
        assert row in printed
        scores = {row["method"]: float(row["psnr_mu"]) for row in read_csv(f"demo/{task}/summary.csv")}
        assert max(scores, key=scores.get) in ("jumpnet", "jumpnet-fine", "flowmerge")
        assert row in Path(f"demo/{task}/report.html").read_text()
    assert printed.strip().endswith("report.html")
    assert read_image(next(Path("demo/unmodnet/pictures").glob("*/gate_1_*.png"))).std() > 0


def test_flowmerges_first_design_trains_resumes_and_runs(cli, hdr_root):
    first = ["--model.network=lightning_hdr.networks.flowmerge.FlowMerge", "--model.network.widths=[8,8]"]
    cli("fit", *tiny("flowmerge", hdr_root), *first, "--data.case_size=32", "--out=run")
    cli("fit", "--resume=run", "--trainer.max_steps=3")
    assert checkpoint("run")["global_step"] == 3
    assert checkpoint("run")["state_dict"]["network.judge.2.weight"].shape == (4, 8, 1, 1)  # As format 1 stored it.
