"""Full disks, hostile sizes, shared folders and runs that are cut short."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from helpers import PROGRAM, REPO, checkpoint, hill, read_csv, tiny, write_sweep

from lightning_hdr import InputError
from lightning_hdr.datamodules.splits import hold_out
from lightning_hdr.evaluation.metrics import PSNRLinear, PSNRMu
from lightning_hdr.files.image_writer import write_image
from lightning_hdr.files.locks import locked
from lightning_hdr.files.weights import Weights, read_weights, write_weights
from lightning_hdr.imaging.attention import spectral_angle
from lightning_hdr.inference.loading import load_network
from lightning_hdr.modules.optimizer import OptimizerSettings
from lightning_hdr.solvers import trivial
from lightning_hdr.sweeps.space import read_sweep

FILL = """
import resource, signal, sys
from pathlib import Path
import numpy as np
from lightning_hdr.files.image_writer import write_image

signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
pixels = np.random.default_rng(0).random((64, 64, 3), np.float32)
for suffix in ("exr", "tif", "hdr", "png", "npy"):
    path, image = Path(f"image.{suffix}"), np.uint8(255 * pixels) if suffix == "png" else pixels
    write_image(path, image)
    good = path.read_bytes()
    for missing in (1, 5, 40, 3000, len(good) // 2):
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(good) - missing, -1))
        try:
            write_image(path, image)
            sys.exit(f"{path} was taken as written")
        except OSError:
            resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
        assert path.read_bytes() == good
"""
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def python(script, **variables):
    environment = os.environ | {"PYTHONPATH": str(REPO)} | variables
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@linux
def test_a_write_that_is_cut_short_leaves_the_good_file():
    python(FILL)
    assert len(list(Path().iterdir())) == 5


@linux
@pytest.mark.parametrize("suffix", ["exr", "tif", "hdr", "png", "npy"])
def test_a_really_full_file_system(suffix, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=512k", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("cannot mount a small file system")
    try:
        pixels = np.random.default_rng(0).random((64, 64, 3), np.float32)
        path, pixels = disk / f"image.{suffix}", np.uint8(255 * pixels) if suffix == "png" else pixels
        write_image(path, pixels)
        good = path.read_bytes()
        (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - (len(good) - 1) // 4096 * 4096))
        with pytest.raises(OSError, match="cannot be written"):
            write_image(path, pixels)
        assert path.read_bytes() == good
    finally:
        subprocess.run(["umount", disk], check=True)


@pytest.mark.parametrize("exhaust", [lambda: torch.empty(2**50), lambda: np.empty(2**50)])
def test_running_out_of_memory_costs_one_input(cli, monkeypatch, exhaust):
    for name, height in (("large", 48), ("small", 8)):
        write_image(Path(f"in/{name}.png"), (hill(height) % 256).astype(np.uint8))
    plain = trivial.no_unwrapping
    monkeypatch.setattr(trivial, "no_unwrapping", lambda each: exhaust() if each.modulo.shape[2] > 8 else plain(each))
    assert "large.png: there is not enough memory" in cli("unwrap", "in", "--method=none", "--out=out", status=1).err
    assert Path("out/small.exr").exists()


def test_solvers_run_where_nothing_can_be_cached():
    script = "from numba.core import caching; caching.CacheImpl._locator_classes = []\n"
    script += "import numpy as np; from lightning_hdr.solvers.jump_scores import seam; print(seam(250, 3, 256))"
    assert python(script).strip() == "1"


@pytest.mark.parametrize(
    "settings", [{"widths": [20_000, 20_000]}, {"refiner_blocks": 10**9}, {"widths": [10**12] * 2}]
)
def test_a_tiny_file_cannot_ask_for_a_huge_network(settings):
    spec = {"class_path": "lightning_hdr.networks.flowmerge2.FlowMerge2", "init_args": settings}
    write_weights(Path("huge.safetensors"), Weights(spec, {"one": torch.zeros(1)}))
    with pytest.raises(InputError, match=r"far fewer|not valid"):
        load_network("huge.safetensors")


@pytest.mark.parametrize(
    ("content", "message"),
    [("# Größe\n".encode("latin-1"), "not UTF-8"), (b"trainer:\n  max_steps: 1\n  max_steps: 2\n", "line 3 repeats")],
)
@pytest.mark.parametrize("command", [["fit", "--config"], ["compare", "--config"], ["sweep"]])
def test_bad_yaml_is_refused(cli, command, content, message):
    Path("mine.yaml").write_bytes(content)
    assert f"mine.yaml: {message}" in cli(*command, "mine.yaml", status=1).err


@pytest.mark.parametrize(
    "parameters",
    [
        {"a": {"min": 0, "max": 10**12}},
        {"a": {"distribution": "q_uniform", "min": 0, "max": 1, "q": 1e-12}},
        {name: {"min": 1, "max": 30} for name in "abc"},
    ],
)
def test_a_huge_grid_is_refused(cli, parameters):
    assert "10,000" in cli("sweep", write_sweep(parameters=parameters), status=1).err


def test_a_sweeps_goal_follows_from_its_metric():
    assert read_sweep(write_sweep(metric={"name": "val/best_psnr_mu"})).goal == "maximize"
    assert read_sweep(write_sweep(metric={"name": "val/wrong_percent"})).goal == "minimize"
    with pytest.raises(InputError, match="goal"):
        read_sweep(write_sweep(metric={"name": "mine"}))


def test_an_unknown_optimiser_is_refused():
    with pytest.raises(InputError, match="unknown optimizer name 'sdg'"):
        OptimizerSettings(name="sdg")


@pytest.mark.parametrize("metric", [PSNRLinear, PSNRMu])
def test_metrics_clip(metric):
    assert metric()(torch.full((1, 3, 4, 4), 3.0), torch.ones(1, 3, 4, 4)) == 80


@pytest.mark.parametrize("scale", [1.0, 0.0])
def test_equal_and_black_patches_have_a_finite_gradient(scale):
    image = (scale * torch.rand(1, 3, 9, 9)).requires_grad_()
    spectral_angle(image, image.detach(), 3).sum().backward()
    assert image.grad.isfinite().all()


def test_takes_of_one_scene_stay_on_one_side():
    train, val = hold_out([f"scene_{scene:04}_{take}" for scene in range(30) for take in (1, 2, 3)], 0.1)
    assert len(val) == 9
    assert not {name[:-2] for name in train} & {name[:-2] for name in val}


def test_a_folder_in_use_is_refused(cli, hdr_root):
    with locked(Path("run")):
        assert "another process" in cli("fit", *tiny("attendense", hdr_root), "--out=run", status=1).err
        assert "another process" in cli("sweep", "smoke", "--out=run", status=1).err


def test_a_resumed_run_keeps_its_split_and_its_record(cli, hdr_root):
    shutil.copytree(hdr_root / "train", "data")
    cli("fit", *tiny("attendense", "data"), "--out=run")
    first = json.loads(Path("run/run.json").read_text())
    for number in range(12):
        shutil.copy("data/ash.exr", f"data/{'abcdefghijkl'[number] * 3}.exr")
    assert "4 training, 1 validation" in cli("fit", "--resume=run", "--trainer.max_steps=3").out
    record = json.loads(Path("run/run.json").read_text())
    assert record == first | {"resumes": record["resumes"]}
    assert "--resume=run" in record["resumes"][0]["command"]
    Path("data", first["split"]["val"][0]).unlink()
    assert "which this run validates on" in cli("fit", "--resume=run", "--trainer.max_steps=4", status=1).err


@pytest.mark.parametrize("again", ["--resume=run", "--out=run"])
def test_a_run_that_never_saved_starts_again(cli, hdr_root, monkeypatch, again):
    cli("fit", *tiny("attendense", hdr_root), "--out=start")
    command = ["fit", *tiny("attendense", hdr_root), "--weights=start"]
    cli(*command, "--out=whole")
    with monkeypatch.context() as patch:
        patch.setattr(torch, "save", lambda *_: (_ for _ in ()).throw(RuntimeError()))
        cli(*command, "--out=run", status=1)
    cli(*(["fit"] if "resume" in again else command), again)
    assert torch.equal(*(checkpoint(run)["state_dict"]["network.output.weight"] for run in ("run", "whole")))


def test_a_runs_folder_wins_over_a_shipped_name(cli, hdr_root):
    cli("fit", *tiny("attendense", hdr_root), "--out=attendense")
    assert "attendense/checkpoints/best.ckpt" in cli("export", "attendense", "--out=mine.safetensors").out
    assert read_weights(Path("mine.safetensors")).spec["init_args"]["width"] == 4
    cli("simulate", "bracket", hdr_root / "test/oak.exr", "--out=in")
    assert "Weights: attendense/checkpoints/best.ckpt" in cli("merge", "in", "--method=attendense", "--out=a").out
    Path("attendense").rename("flowmerge")  # The default is always the shipped model.
    cli("merge", "in", "--out=b")
    assert Path("a/oak.exr").read_bytes()[1000:] != Path("b/oak.exr").read_bytes()[1000:]


@linux
def test_a_trial_ends_with_its_killed_sweep_and_a_failed_one_can_be_retried(cli, hdr_root):
    parameters = yaml.safe_load(write_sweep().read_text())["parameters"] | {"trainer.max_steps": {"value": 10**6}}
    shutil.copytree(hdr_root, "data")
    command = ["sweep", write_sweep(parameters=parameters), "--out=out", "--count=1", "--data.root=data"]
    sweep, metrics = (
        subprocess.Popen([*PROGRAM, *command, "--trainer.log_every_n_steps=1"]),
        Path("out/trial-000/metrics.csv"),
    )
    try:
        wait_for(metrics.exists)
    finally:
        sweep.send_signal(signal.SIGKILL)
    with locked(Path("out/trial-000"), patience=60):
        assert checkpoint("out/trial-000")["global_step"] > 0

    command = ["sweep", "smoke", "--out=second", "--count=1", "--data.root=later", "--data.crop=32"]
    cli(*command, status=1)
    Path("data").rename("later")
    cli(*command, "--retry")
    assert float(read_csv("second/ranking.csv")[0]["val/best_psnr_mu"]) > 20
