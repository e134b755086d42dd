"""Each network, with its own loss and optimiser, learns one batch."""

import os

import pytest
import torch
from helpers import SMALL, tiny

from lightning_hdr.cli import train
from lightning_hdr.modules import Muon

STEPS = 40


@pytest.mark.parametrize("name", SMALL)
def test_a_network_overfits_one_batch(hdr_root, name, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    built = train.build("fit", [*tiny(name, hdr_root), f"--model.optimizer.lr={0.001 if 'safnet' in name else 0.01}"])
    module, sample = built.model, next(iter(built.datamodule.train_dataloader()))
    if name in ("ahdrnet", "safnet-s", "safnet"):  # They start as a merge that only the noise spoils.
        sample = sample._replace(target=sample.target * 1.2 + 0.02)
    optimizer, losses = module.optimizer_settings.build(module), []
    for _ in range(STEPS):
        optimizer.zero_grad()
        losses.append(module.losses(sample)["loss"])
        losses[-1].backward()
        optimizer.step()
    assert min(losses[-10:]) < 0.8 * losses[0]


def test_muon_alone_solves_a_linear_problem():
    weight, target = torch.nn.Parameter(torch.zeros(16, 24)), 0.1 * torch.randn(16, 24)
    optimizer = Muon([weight], lr=0.01, weight_decay=0)
    for _ in range(100):
        (weight - target).square().sum().backward()
        optimizer.step()
    assert (weight - target).norm() < 0.15 * target.norm()
