import os
from pathlib import Path

import pytest
import torch

from lightning_hdr.cli.main import main
from lightning_hdr.files.image_writer import write_image
from lightning_hdr.imaging.procedural import procedural_scene

os.environ.update(
    OMP_NUM_THREADS="1",
    WANDB_MODE="offline",
    WANDB_ERROR_REPORTING="false",
    WANDB_X_DISABLE_STATS="true",
    WANDB_X_DISABLE_META="true",
    WANDB_X_DISABLE_MACHINE_INFO="true",
    WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL="http://127.0.0.1:9",
    WANDB_BASE_URL="http://127.0.0.1:9",
)
torch.set_num_threads(1)
_REAL_DATA = Path(os.environ["LIGHTNING_HDR_DATA"]).resolve() if os.environ.get("LIGHTNING_HDR_DATA") else None


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / ".wandb"))
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def real_data():
    if _REAL_DATA is None:
        pytest.skip("LIGHTNING_HDR_DATA is not set")
    return _REAL_DATA


@pytest.fixture(scope="session")
def hdr_root(tmp_path_factory):
    """Five training images and three test images."""
    root = tmp_path_factory.mktemp("hdr")
    for seed, name in enumerate(
        ["train/ash", "train/birch", "train/cedar", "train/elm", "train/fir", "test/oak", "test/pine", "test/yew"]
    ):
        write_image(root / f"{name}.exr", procedural_scene(seed, 64, 96))
    return root


@pytest.fixture(scope="session")
def kalantari_root(hdr_root, tmp_path_factory):
    root = tmp_path_factory.mktemp("kalantari")
    assert main(["simulate", "bracket", str(hdr_root / "train"), "--out", str(root / "Training")]) == 0
    assert main(["simulate", "bracket", str(hdr_root / "test"), "--out", str(root / "Test" / "EXTRA")]) == 0
    return root


@pytest.fixture
def cli(capsys):
    """Run a command in this process, check its exit status, and return what it printed."""

    def run(*arguments, status=0):
        capsys.readouterr()
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code or 0
        printed = capsys.readouterr()
        assert code == status, printed.out + printed.err
        return printed

    return run
