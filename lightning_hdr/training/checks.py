"""Compare this machine's devices, in their default precision, with one CPU process in float32."""

import csv
import subprocess
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import torch

from lightning_hdr.contracts import BracketSample, ModuloSample, Sample
from lightning_hdr.errors import InputError
from lightning_hdr.evaluation.metrics import psnr
from lightning_hdr.files.configs import program
from lightning_hdr.imaging.brackets import expose
from lightning_hdr.imaging.modulo import quantise, wrap
from lightning_hdr.imaging.procedural import procedural_scene
from lightning_hdr.imaging.tone import mu_law
from lightning_hdr.inference.catalogue import METHODS, Shipped
from lightning_hdr.inference.devices import cuda_usable, device_name, pick_device, unused_gpu
from lightning_hdr.inference.methods import method_for, precision_of
from lightning_hdr.tasks import to_unit
from lightning_hdr.training.folder import read_record
from lightning_hdr.training.record import versions

_LOSS_TOLERANCE = 0.15  # A GPU draws other noise than a CPU does, so the samples are alike but not the same.
_SAME_IMAGE = 45.0  # PSNR-mu in dB.
_SAME_COUNTS = 0.98


class Finding(NamedTuple):
    """Whether a check passed, and what it saw."""

    passed: bool
    text: str


def describe_machine() -> list[str]:
    """Return lines on the versions and the devices."""
    gpus = range(torch.cuda.device_count() if cuda_usable() else 0)
    devices = [torch.device("cpu"), *(torch.device("cuda", index) for index in gpus)]
    lines = [", ".join(f"{name} {number}" for name, number in versions().items())]
    for device in devices:
        dtype = str(precision_of("auto", device)).removeprefix("torch.")
        lines.append(f"{device}: {device_name(device)}, networks in {dtype}")
    return [*lines, *filter(None, [unused_gpu()])]


def _mean_loss(folder: Path, name: str, steps: int, options: Sequence[str]) -> float:
    """Train in a process of its own, as a user would."""
    small = ["--data.crop=64", "--data.subset=0.1", "--data.case_size=64", "--trainer.log_every_n_steps=1"]
    command = [*program(), "fit", f"--config={name}", f"--out={folder}", f"--trainer.max_steps={steps}", *small]
    done = subprocess.run([*command, *options], capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise InputError(done.stderr.strip().rpartition("\n")[2] or f"fit ended with status {done.returncode}")
    rows = csv.DictReader((folder / "metrics.csv").read_text().splitlines())
    return float(np.mean([float(row["train/loss"]) for row in rows if row.get("train/loss")]))


def check_training(name: str, steps: int, extra: Sequence[str]) -> Finding:
    """Train a shipped config for a few steps on all devices, with `extra` options, and again on the CPU."""
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        try:
            loss = _mean_loss(folder / "all", name, steps, ["--data.batch_size=4", *extra])
            used = read_record(folder / "all")["hardware"]
            # Only the first rank logs its loss, so the CPU takes the same number of samples in all.
            plain = _mean_loss(
                folder / "cpu", name, steps, ["--config=trainer/cpu", f"--data.batch_size={used['total_batch']}"]
            )
        except InputError as error:
            return Finding(False, f"training failed: {error}")
    where = f"{used['ranks']} x {used['device']} in {used['precision']}"
    tolerance = _LOSS_TOLERANCE * used["ranks"]
    return Finding(abs(loss / plain - 1) < tolerance, f"mean loss {loss:.4g} on {where}; {plain:.4g} on the CPU")


def _sample(task: str) -> Sample:
    scene = torch.from_numpy(procedural_scene(0, 128, 192)).permute(2, 0, 1)[None]
    if task == "unwrap":
        peak = torch.full((1, 1, 1, 1), 4095.0)
        return ModuloSample(wrap(quantise(256 * scene / scene.quantile(0.9), peak), 256), 256, peak)
    exposures = torch.tensor([[1.0, 4.0, 16.0]])
    return BracketSample(expose(scene[:, None] / scene.quantile(0.99), exposures), exposures, 1)


def check_model(name: str) -> Finding:
    """Run a shipped model on the default device, and on the CPU in float32."""
    task = METHODS[name].task
    sample, where = _sample(task), device_name(pick_device(None))
    try:
        result = method_for(task, Shipped(name))(sample).hdr.cpu()
    except (InputError, RuntimeError) as error:
        return Finding(False, f"the shipped model failed on {where}: {error}")
    plain = method_for(task, Shipped(name), "cpu", "float32")(sample).hdr
    if task == "unwrap":
        same = (result == plain).float().mean().item()
        return Finding(same > _SAME_COUNTS, f"the shipped model on {where} gives {same:.2%} of float32's counts")
    score = psnr(to_unit(result, sample), to_unit(plain, sample), encode=mu_law).item()
    return Finding(score > _SAME_IMAGE, f"the shipped model on {where} agrees with float32 to {score:.1f} dB")
