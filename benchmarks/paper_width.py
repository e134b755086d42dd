"""The papers' networks at full width, beside the same networks written plainly."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from benchmarks.inputs import Setup, resized, usual_sample
from benchmarks.timing import Rows, in_fresh_process, measure, race
from benchmarks.training import build, first_batch, training_step
from lightning_hdr.contracts import target_of
from lightning_hdr.evaluation.metrics import PSNRMu
from lightning_hdr.imaging.precision import fast_dtype
from lightning_hdr.inference.devices import pick_device
from lightning_hdr.inference.loading import load_network
from lightning_hdr.inference.methods import method_for
from lightning_hdr.networks.safnet_s import SAFNetS
from lightning_hdr.networks.unmodnet_blocks import InstanceNorm


@contextmanager
def _replaced(owner: object, name: str, value: object) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


@contextmanager
def plainly() -> Iterator[None]:
    """Run networks in torch's default layout, with its instance norm, attention as two products, and no tiles."""
    with (
        _replaced(torch, "channels_last", torch.contiguous_format),
        _replaced(InstanceNorm, "forward", staticmethod(F.instance_norm)),
        _replaced(SAFNetS, "tile", 10**6),
        sdpa_kernel(SDPBackend.MATH),
    ):
        yield


def paper_network(name: str) -> Any:
    """Return the network of the config `NAME-paper`."""
    return build(f"{name}-paper").model.network


def inference(network: Any, plain: bool = False) -> Callable[..., Tensor]:
    """Return the network's forward call on the default device: as the suite runs it, or plainly in float32."""
    device = pick_device(None)
    dtype = torch.float32 if plain else fast_dtype(device)
    network = copy.deepcopy(network).to(device).eval()

    def run(inputs: tuple[Tensor, ...]) -> Tensor:
        with torch.no_grad(), torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
            output = network(*(each.to(device) for each in inputs))
        return output[0] if isinstance(output, tuple) else output

    if plain:
        network.to(memory_format=torch.contiguous_format)
    return plainly()(run) if plain else run


def _pair(name: str, timed: Rows) -> Rows:
    plain, ours = (row["seconds"] for row in timed.values())
    return {name: {"plain seconds": plain, "seconds": ours, "times quicker": plain / ours}}


def _races(scene: np.ndarray) -> Rows:
    rows: Rows = {}
    device = pick_device(None)
    for name, network, inputs in (
        ("UnModNet pass, 512 x 512", paper_network("unmodnet"), usual_sample("unwrap", scene)[:1]),
        ("AttenDense, 1500 x 1000", paper_network("attendense"), usual_sample("merge", scene)[:2]),
    ):
        rows |= _pair(name, race({"plain": inference(network, True), "ours": inference(network)}, [inputs] * 2))
    for name, batch in (("unmodnet", 1), ("attendense", 4)):
        built = build(f"{name}-paper", f"--data.batch_size={batch}")
        sample, module = first_batch(built.datamodule, device), built.model
        plain = build(f"{name}-paper").model.to(memory_format=torch.contiguous_format)
        runners = {
            "plain": plainly()(training_step(plain, sample, torch.float32)),
            "ours": training_step(module, sample, fast_dtype(device)),
        }
        rows |= _pair(f"{type(module.network).__name__} step, {batch} x 256 x 256", race(runners, [None] * 2))
    return rows


def _large_pass(scene: np.ndarray, side: int) -> Callable[[], object]:
    run, sample = inference(paper_network("unmodnet")), resized(usual_sample("unwrap", scene), (side, side))
    return lambda: run(sample[:1])


def paper_width(setup: Setup) -> Rows:
    """Paper-width networks with random weights, against eager float32 with plain attention."""
    rows = in_fresh_process(_races, setup.scenes[-1])
    sides = (512, 1024, 2048) if "10x" in setup.sizes else ()
    return rows | {
        f"UnModNet pass, {side**2 / 1e6:.2f} MP": measure(_large_pass, setup.scenes[-1], side) for side in sides
    }


def agreement(setup: Setup) -> Rows:
    """What half precision changes with the shipped weights, over the scenes."""
    network, changed, losses = load_network("unmodnet"), [], []
    ours, plain = inference(network), inference(network, True)
    for scene in setup.scenes:
        inputs = usual_sample("unwrap", scene)[:1]
        changed.append(100 * ((ours(inputs) > 0) != (plain(inputs) > 0)).float().mean().item())
        sample = usual_sample("merge", scene)
        half, full = (method_for("merge", "attendense", None, each)(sample).hdr.cpu() for each in ("auto", "float32"))
        losses.append(abs(PSNRMu().score(half, target_of(sample)) - PSNRMu().score(full, target_of(sample))).item())
    figures = {"unmodnet: first masks' decisions changed, %": changed, "attendense: PSNR-mu changed, dB": losses}
    return {name: {"mean": float(np.mean(each)), "worst": max(each)} for name, each in figures.items()}
