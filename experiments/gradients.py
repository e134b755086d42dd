"""Compare one training batch's gradients in mixed precision and under `torch.compile` with those in eager float32."""

import argparse

import torch
from torch import Tensor

from lightning_hdr.cli.doctor import NETWORKS
from lightning_hdr.cli.train import build
from lightning_hdr.evaluation.rows import print_table
from lightning_hdr.imaging.precision import fast_dtype
from lightning_hdr.inference.devices import pick_device
from lightning_hdr.inference.loading import load_network

_NEGLIGIBLE = 1e-3  # Share of the whole gradient. A bias before a norm layer has none at all, only rounding.


def gradients(name: str, mixed: bool, compiled: bool) -> list[Tensor]:
    """Return the gradient of each parameter of a shipped network, under its config's loss, on one fixed batch."""
    settings = ["--data.crop=64", "--data.subset=0.1", f"--model.compile={compiled}"]
    built, device = build("fit", [f"--config={name}", *settings]), pick_device(None)
    module, data = built.model, built.datamodule
    module.network = load_network(name).train()
    module.to(device)
    data.splits = data.find().thinned(0.1)
    batch = data.on_after_batch_transfer(module.transfer_batch_to_device(data.batch((0, range(4))), device, 0), 0)
    torch.manual_seed(0)
    with torch.autocast(device.type, fast_dtype(device), enabled=mixed and fast_dtype(device) != torch.float32):
        loss = module._losses(module, batch)["loss"]
    (1024 * loss).backward()  # Scaled, as float16 needs.
    return [parameter.grad.flatten().double().cpu() for parameter in module.parameters() if parameter.grad is not None]


def agreement(found: list[Tensor], plain: list[Tensor]) -> str:
    """Return the cosine between the whole gradients, and the least one of any single tensor."""
    least = _NEGLIGIBLE * torch.cat(plain).norm()
    cosines = [torch.cosine_similarity(a, b, 0) for a, b in zip(found, plain, strict=True) if b.norm() > least]
    return f"{torch.cosine_similarity(torch.cat(found), torch.cat(plain), 0):.4f} ({min(map(float, cosines)):.3f})"


def main() -> None:
    """Print a row per network."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=NETWORKS)
    for name in parser.parse_args().networks:
        plain = gradients(name, mixed=False, compiled=False)
        row = {
            "mixed": agreement(gradients(name, mixed=True, compiled=False), plain),
            "mixed and compiled": agreement(gradients(name, mixed=True, compiled=True), plain),
        }
        print_table("", "network", {name: row})


if __name__ == "__main__":
    main()
