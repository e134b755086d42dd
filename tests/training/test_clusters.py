"""What a first run on GPUs, under SLURM or on another system meets, as far as a CPU can show it."""

import json
import os
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import psutil
import pytest
import torch
from helpers import PROGRAM, REPO, checkpoint, free_port, offline_records, random_bracket, run_process, tiny
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from lightning_hdr import InputError
from lightning_hdr.cli.main import main
from lightning_hdr.datamodules.brackets import BracketSynthesis
from lightning_hdr.datamodules.modulo import ModuloSynthesis
from lightning_hdr.files.weights import Weights, write_weights
from lightning_hdr.imaging.precision import true_float32
from lightning_hdr.inference import devices, methods
from lightning_hdr.inference.loading import load_network
from lightning_hdr.modules import muon
from lightning_hdr.networks.attendense import AttenDense

ONE_TASK = {
    "SLURM_JOB_ID": "77",
    "SLURM_JOB_NAME": "job",
    "SLURM_NTASKS": "1",
    "SLURM_PROCID": "0",
    "SLURM_LOCALID": "0",
}
FAIL = """
import os
from functools import partial
from pathlib import Path
from lightning.pytorch import Callback

class Fail(Callback):
    def __init__(self, rank: int):
        self.rank = rank

    def on_train_batch_start(self, trainer, module, batch, index):
        Path(f"pid-{trainer.global_rank}").write_text(str(os.getpid()))
        if trainer.global_step == 1 and trainer.global_rank == self.rank:
            raise RuntimeError("broken")
"""


def test_spawned_loader_workers_give_the_same_weights(cli, hdr_root):
    command = ["fit", *tiny("attendense", hdr_root)]
    script = "import multiprocessing as m; m.set_start_method('spawn'); from lightning_hdr.cli.main import main"
    script += f"; assert main({[*command, '--data.workers=1', '--out=spawned']}) == 0"
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": str(REPO)}, check=True)
    cli(*command, "--out=plain")
    assert torch.equal(*(checkpoint(run)["state_dict"]["network.output.weight"] for run in ("spawned", "plain")))


def test_fit_in_a_thread_says_what_it_uses_and_where_it_ends(hdr_root, capsys):
    arguments = ["fit", *tiny("attendense", hdr_root), "--trainer.accumulate_grad_batches=3", "--out=run"]
    thread = threading.Thread(target=main, args=[[*arguments, "--config=logger/tensorboard"]])
    thread.start()
    thread.join()
    said, used = capsys.readouterr().out, json.loads(Path("run/run.json").read_text())["hardware"]
    assert (used["ranks"], used["precision"], used["total_batch"]) == (1, "32-true", 6)
    assert f"{used['parameters']:,} parameters, 6 samples a step" in said
    assert said.splitlines()[-1].startswith("Best validation psnr_mu: ")
    assert said.endswith("run/checkpoints/best.ckpt\n")
    events = EventAccumulator("run/tensorboard").Reload()
    assert b"data/init_args/crop" in events.PluginTagToContent("hparams")["_hparams_/session_start_info"]
    assert events.Images(events.Tags()["images"][0])[0].step == events.Scalars("val/psnr_mu")[0].step


def test_a_one_task_job_uses_all_devices_and_resumes_when_requeued(hdr_root):
    command = ["fit", *tiny("attendense", hdr_root), "--config=trainer/ddp-cpu"]
    assert "Training on 2 x CPU" in run_process(*command, env=os.environ | ONE_TASK).stdout
    (run,) = Path("runs").iterdir()
    run_process(*command, env=os.environ | ONE_TASK | {"SLURM_RESTART_COUNT": "1"})
    assert list(Path("runs").iterdir()) == [run]
    assert json.loads((run / "run.json").read_text())["resumes"][0]["weights"]["path"].endswith("last.ckpt")


@pytest.mark.slow
def test_all_of_sruns_tasks_refuse_a_taken_folder_and_resume_a_requeued_one(cli, hdr_root):
    command = ["fit", *tiny("attendense", hdr_root), "--out=run"]
    cli(*command)

    def statuses(**variables):
        shared = (
            os.environ | ONE_TASK | variables | {"SLURM_NTASKS": "2", "SLURM_NTASKS_PER_NODE": "2", "SLURM_NODEID": "0"}
        )
        shared |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
        line = [*PROGRAM, *command, "--config=trainer/ddp-cpu", "--trainer.max_steps=4"]
        tasks = [subprocess.Popen(line, env=shared | {"SLURM_PROCID": rank, "SLURM_LOCALID": rank}) for rank in "01"]
        try:
            return [task.wait(200) for task in tasks]
        finally:
            for task in tasks:
                task.kill()

    assert statuses() == [1, 1]
    assert statuses(SLURM_RESTART_COUNT="1") == [0, 0]
    assert checkpoint("run")["global_step"] == 4


@pytest.mark.parametrize("rank", [0, 1])
def test_an_error_on_any_rank_ends_all(hdr_root, rank):
    Path("fail.py").write_text(FAIL)
    options = ["--plugin=fail", "--trainer.callbacks+=fail.Fail", f"--trainer.callbacks.rank={rank}", "--out=run"]
    line = [
        *PROGRAM,
        "fit",
        *tiny("attendense", hdr_root, steps=5),
        "--config=trainer/ddp-cpu",
        "--config=logger/wandb",
    ]
    assert subprocess.run([*line, *options], timeout=200).returncode != 0
    pids = [int(path.read_text()) for path in Path().glob("pid-*")]
    alive = psutil.wait_procs([psutil.Process(pid) for pid in pids if psutil.pid_exists(pid)], 10)[1]
    assert len(pids) == 2
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in alive)
    if rank == 0:
        (records,) = offline_records("run")
        assert [record.exit.exit_code for record in records if record.HasField("exit")] == [1]
        assert {record.run.project for record in records if record.HasField("run")} == {"lightning-hdr"}


def test_mps_is_refused_with_its_reason(cli, hdr_root):
    with pytest.raises(InputError, match="optical flow"):
        devices.pick_device("mps")
    assert "optical flow" in cli("fit", *tiny("attendense", hdr_root), "--trainer.accelerator=mps", status=1).err


def test_a_card_that_torch_cannot_use_is_named(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(devices, "_first_card", lambda: "GPU 0: Tesla T4")
    assert "Tesla T4 is present" in devices.unused_gpu()
    old = {"is_available": True, "device_count": 1, "get_device_capability": (7, 0), "get_device_name": "V100"}
    for name, value in (old | {"get_arch_list": ["sm_75", "sm_90a", "compute_120"]}).items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, value=value: value)
    assert "V100 is too old" in devices.unused_gpu()
    assert "cu126" in devices.unused_gpu()
    assert devices.pick_device(None).type == "cpu"


def test_float32_is_exact_whatever_the_caller_has_set(request):
    backends = [torch.backends.cudnn.conv, torch.backends.cuda.matmul, torch.backends.mkldnn.conv]
    sample, run = random_bracket(), methods.method_for("merge", "flowmerge", "cpu", "float32")
    plain = run(sample).hdr
    for backend, precision in zip(backends, ("tf32", "tf32", "bf16"), strict=True):
        request.addfinalizer(partial(setattr, backend, "fp32_precision", backend.fp32_precision))
        backend.fp32_precision = precision
    with true_float32():
        assert {backend.fp32_precision for backend in backends} == {"ieee"}
    assert torch.equal(run(sample).hdr, plain)
    assert [backend.fp32_precision for backend in backends] == ["tf32", "tf32", "bf16"]


@pytest.mark.parametrize("recorded", [True, False])
def test_weights_that_overflow_float16_run_in_float32(monkeypatch, recorded):
    network = AttenDense(4, residual=False, normalised=False).eval()
    with torch.no_grad():
        network.merger[1].transition.weight *= 1e9
        if recorded:
            network.decoder[0][2].running_var.fill_(1e14)
    write_weights(Path("wild.safetensors"), Weights(network.spec(), network.state_dict()))
    monkeypatch.setattr(methods, "fast_dtype", lambda _: torch.float16)
    sample = random_bracket()
    results = [methods.method_for("merge", "wild.safetensors", "cpu", each)(sample).hdr for each in ("auto", "float32")]
    assert torch.equal(*results)


@pytest.mark.parametrize("name", ["attendense", "flowmerge", "jumpnet", "jumpnet-quick", "unmodnet"])
def test_shipped_networks_stay_small_and_alive(name):
    network, peaks, alive = load_network(name), [], {}

    def note(layer, _, output):
        peaks.append(output.abs().max())
        if output.shape[1] >= 16:  # Narrower layers are outputs.
            alive[layer] = alive.get(layer, False) | (output.amax((0, 2, 3)) > 0)

    for layer in network.modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.BatchNorm2d):
            layer.register_forward_hook(note)
    data = BracketSynthesis(camera=0.5, harsh=0.3) if network.task == "merge" else ModuloSynthesis()
    with torch.set_grad_enabled(name not in ("attendense", "unmodnet")):  # Or our U-Net would skip its norms' hooks.
        for seed in range(1 if name == "unmodnet" else 4):
            network.estimate(data.case(f"procedural_{seed}"))
    assert max(peaks) < 4000
    assert torch.cat(list(alive.values())).float().mean() > 0.9


def test_muon_steps_along_the_gradients_singular_vectors_in_padded_batches_too(monkeypatch):
    monkeypatch.setattr(muon, "fast_dtype", lambda _: torch.float32)
    gradients, results = [torch.randn(shape) for shape in ((16, 8, 3, 3), (40, 12, 1, 1), (9, 20))], []
    for batches in (muon._batches, lambda weights: [weights]):
        monkeypatch.setattr(muon, "_batches", batches)
        weights = [torch.zeros_like(gradient) for gradient in gradients]
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.grad = gradient.clone()
        muon.Muon(weights, lr=1.0).step()
        results.append(weights)
    for gradient, alone, padded in zip(gradients, *results, strict=True):
        left, _, right = torch.linalg.svd(gradient.flatten(1), full_matrices=False)
        scale = -0.2 * max(gradient.flatten(1).shape) ** 0.5
        assert torch.allclose(left.T @ alone.flatten(1) @ right.T / scale, torch.eye(len(right)), atol=0.35)
        assert torch.allclose(alone, padded, atol=1e-4)


def test_the_doctor(cli):
    said = cli("doctor", "--networks", "attendense", "--steps", 2).out
    assert said.count("ok     attendense: ") == 2
    assert f"torch {torch.__version__}" in said
    assert "FAILED attendense" in cli("doctor", "--networks=attendense", "--model.alpha=3", status=1).out


@pytest.mark.parametrize(("status", "requeues"), [(0, False), (1, False), (143, True)])
def test_the_job_file_runs_a_valid_command_and_requeues_after_a_signal(cli, status, requeues):
    Path("bin").mkdir()
    for name, body in {"srun": f'printf "%s\\n" "$@" > line; exit {status}', "scontrol": 'echo "$@" > asked'}.items():
        Path("bin", name).write_text(f"#!/bin/sh\n{body}\n")
        Path("bin", name).chmod(0o755)
    job = {"SLURM_JOB_ID": "77", "SLURM_JOB_NUM_NODES": "2", "SLURM_NTASKS_PER_NODE": "4"}
    environment = job | {"PATH": f"{Path('bin').resolve()}{os.pathsep}{os.environ['PATH']}"}
    script = ["bash", REPO / "configs/slurm/fit.sbatch", "--config", "unmodnet-paper"]
    assert subprocess.run(script, env=environment).returncode == status
    assert Path("asked").exists() == requeues
    assert "num_nodes: 2" in cli(*Path("line").read_text().split()[2:], "--print_config").out
