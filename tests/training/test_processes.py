"""Runs in real processes: several ranks, signals, resuming, plugins."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from helpers import PROGRAM, REPO, SMALL, checkpoint, column, free_port, read_csv, run_process, tiny

TWO_RANKS = ["--config", "trainer/ddp-cpu"]
PAUSE = """
import os, time
from pathlib import Path
from lightning.pytorch import Callback

class Pause(Callback):
    def on_train_batch_start(self, trainer, module, batch, index):
        Path(f"batch-{trainer.global_step}-{trainer.global_rank}").write_text(str(batch[0].sum().item()))
        if trainer.global_step == 3 and Path("hold").exists():
            Path(f"writing-{trainer.global_rank}").write_text(str(os.getpid()))
            Path(f"writing-{trainer.global_rank}").rename(f"pid-{trainer.global_rank}")
            while Path("hold").exists():
                time.sleep(0.02)
"""
WITH_PAUSE = ["--plugin=pause", "--trainer.callbacks+=pause.Pause"]


def same_weights(first, second, tolerance=0.0):
    a, b = (checkpoint(run)["state_dict"] for run in (first, second))
    return max((a[key].float() - b[key].float()).abs().max() for key in a) <= tolerance


def interrupt(arguments, ranks, send):
    """Signal a run during its fourth step, and return its exit status."""
    Path("hold").touch()
    process = subprocess.Popen([*PROGRAM, *arguments], start_new_session=True)
    try:
        deadline = time.monotonic() + 200
        while len(list(Path().glob("pid-*"))) < ranks:
            assert process.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.05)
        send([int(Path(f"pid-{rank}").read_text()) for rank in range(ranks)])
        time.sleep(0.2)
        Path("hold").unlink()
        return process.wait(30)
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize(
    ("name", "options", "ranks", "send"),
    [
        (
            "unmodnet",
            ["--model.network.dropout=0.5", "--model.ema=0.9", "--data.workers=1"],
            1,
            lambda pids: os.killpg(pids[0], signal.SIGINT),
        ),
        ("attendense", TWO_RANKS, 2, lambda pids: os.kill(pids[1], signal.SIGTERM)),
        ("unmodnet", [*TWO_RANKS, "--data.workers=1"], 2, lambda pids: os.killpg(pids[0], signal.SIGTERM)),
    ],
    ids=["ctrl-c", "second-rank", "group"],
)
def test_a_signal_saves_and_resuming_ends_bit_for_bit_the_same(cli, hdr_root, name, options, ranks, send):
    Path("pause.py").write_text(PAUSE)
    command = [
        "fit",
        *tiny(name, hdr_root, steps=12),
        *options,
        *WITH_PAUSE,
        "--trainer.val_check_interval=6",
        "--data.case_size=32",
    ]
    assert interrupt([*command, "--out=stopped"], ranks, send) != 0
    stopped_at = 4 if ranks == 1 else 10  # Several ranks agree on a signal at every tenth step.
    assert checkpoint("stopped")["global_step"] == stopped_at
    assert len({path.read_text() for path in Path().glob("batch-*")}) == stopped_at * ranks
    run_process("fit", "--resume", "stopped", "--plugin=pause")
    run_process(*command, "--out=whole")
    assert checkpoint("stopped")["global_step"] == 12
    assert same_weights("stopped", "whole")
    assert column("stopped/metrics.csv", "val/psnr_mu") == column("whole/metrics.csv", "val/psnr_mu")


@pytest.mark.parametrize("name", SMALL)
def test_every_network_resumes_bit_for_bit(cli, hdr_root, name):
    command = ["fit", *tiny(name, hdr_root), "--model.optimizer.decay_from=1", "--data.case_size=32"]
    cli(*command, "--out=stopped")
    cli("fit", "--resume=stopped", "--trainer.max_steps=4")
    cli(*command, "--trainer.max_steps=4", "--out=whole")
    assert same_weights("stopped", "whole")


@pytest.mark.parametrize("stage", ["edges", "masks"])
def test_two_ranks_match_one_with_twice_the_batch(cli, hdr_root, stage):
    # The first moment is the gradient itself; Adam's step would blow up the rounding of tiny ones.
    options = [f"--model.stage={stage}", "--model.optimizer.name=adam", "--model.optimizer.lr=0", "--data.case_size=32"]
    cli("fit", *tiny("unmodnet", hdr_root, steps=3, batch=4), *options, "--out=one")
    run_process("fit", *tiny("unmodnet", hdr_root, steps=3, batch=2), *options, *TWO_RANKS, "--out=two")
    one, two = (
        torch.cat([state["exp_avg"].flatten() for state in checkpoint(run)["optimizer_states"][0]["state"].values()])
        for run in ("one", "two")
    )
    assert (one - two).norm() < 1e-3 * one.norm()


def test_scores_are_the_same_on_any_number_of_ranks(cli, hdr_root):
    command = ["test", "--weights=attendense", "--config=trainer/cpu", f"--data.root={hdr_root}"]
    cli(*command, "--out=1")
    for ranks in (2, 4):  # There are three scenes.
        run_process(*command, *TWO_RANKS, f"--trainer.devices={ranks}", f"--out={ranks}")
        assert read_csv(f"{ranks}/test_scenes.csv") == read_csv("1/test_scenes.csv")
        assert read_csv(f"{ranks}/metrics.csv") == read_csv("1/metrics.csv")


def test_two_nodes_under_torchrun(hdr_root):
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nnodes=2",
        "--nproc-per-node=1",
        "--master-addr=127.0.0.1",
        f"--master-port={free_port()}",
    ]
    command = [
        REPO / "train.py",
        "fit",
        *tiny("attendense", hdr_root),
        *TWO_RANKS,
        "--trainer.devices=1",
        "--trainer.num_nodes=2",
    ]
    nodes = [
        subprocess.Popen([*launch, f"--node-rank={rank}", *command], env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"})
        for rank in (0, 1)
    ]
    try:
        assert [node.wait(250) for node in nodes] == [0, 0]
    finally:
        for node in nodes:
            node.terminate()
    (run,) = Path("runs").iterdir()
    assert checkpoint(run)["global_step"] == 2


def test_loader_workers_survive_reader_threads(hdr_root):
    options = ["--data.workers=2", "--data.cache_gb=0", "--out=run"]
    run_process("fit", *tiny("attendense", hdr_root), *options, env=os.environ | {"OPENIMAGEIO_THREADS": "8"})
    assert checkpoint("run")["global_step"] == 2


def test_quick_commands_import_nothing_heavy():
    script = "import sys; from lightning_hdr.cli.main import main; main(['methods']); main(['--help'])"
    script += "; assert 'torch' not in sys.modules"
    script += "; from lightning_hdr import merge, unwrap; assert 'lightning' not in sys.modules"
    assert (
        "jumpnet"
        in subprocess.run([sys.executable, "-c", script], cwd=REPO, check=True, capture_output=True, text=True).stdout
    )
