"""The authors' checkpoints, rebuilt from seeds, against what the authors' code computed with them."""

import csv
import math
import sys
import types
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import hill

import lightning_hdr
from lightning_hdr import BracketSample, InputError
from lightning_hdr.inference.loading import load_network
from lightning_hdr.networks.unmodnet_blocks import RegionAttention


@pytest.fixture(scope="module")
def authors(real_data):
    if not (real_data.parent / "authors").is_dir():
        pytest.skip("there is no folder `authors` beside the real files")
    return real_data.parent / "authors"


def seeded(authors, name):
    state = {}
    for row in csv.DictReader((authors / f"{name}.tensors.tsv").read_text().splitlines(), delimiter="\t"):
        shape = list(map(int, row["shape"].split("x")))
        rng = np.random.default_rng(zlib.crc32(row["seeded_as"].encode()))
        if len(shape) > 1:
            values = rng.standard_normal(shape) / math.sqrt(math.prod(shape[1:]))
        else:
            values = rng.uniform(*((-0.05, 0.05) if row["name"].endswith("bias") else (0.1, 0.5)), shape)
        state[row["name"]] = torch.tensor(values, dtype=torch.float32)
    return state


def recorded(authors, name):
    arrays = np.load(authors / f"{name}.npz")
    return [torch.from_numpy(arrays[key]) for key in sorted(arrays)]


@pytest.mark.parametrize(("name", "coded"), [("ahdrnet", 0), ("safnet-s", 1), ("safnet", 1)])
def test_mergers_match_their_release(authors, name, coded):
    torch.save({f"module.{key}": value for key, value in seeded(authors, name).items()}, "net.pth")
    *inputs, expected = recorded(authors, name)
    halves = torch.stack(inputs, 1).chunk(2, 2)
    exposures = (halves[coded] ** 2.2 / halves[1 - coded]).flatten(2).median(2).values
    hdr = lightning_hdr.load_method("net.pth", "cpu")(BracketSample(halves[coded], exposures, 1)).hdr
    assert (hdr - expected).abs().max() < 1e-4


@torch.no_grad()
def test_expandnet_matches_its_release_and_stretches_as_its_command_does(authors):
    torch.save(seeded(authors, "expandnet"), "weights.pth", _use_new_zipfile_serialization=False)
    photo, expected = recorded(authors, "expandnet")
    network = load_network("weights.pth")
    stretched = network(photo**2.2)
    network.stretched = False
    assert (network(photo**2.2) - expected).abs().max() < 1e-4
    assert torch.allclose(network(((photo - photo.min()) / (1 - photo.min())) ** 2.2), stretched, atol=1e-4)


@torch.no_grad()
def test_unmodnet_matches_its_release_from_two_files(authors, monkeypatch):
    logger = type("Logger", (), {"__module__": "utils.logger"})
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "utils", types.ModuleType("utils"))
        patch.setitem(sys.modules, "utils.logger", types.SimpleNamespace(Logger=logger))
        log = logger()
        log.entries = {1: {"loss": 0.5}}
        Path("pair").mkdir()
        for part in ("edges", "masks"):
            content = {"model": seeded(authors, f"unmodnet-{part}"), "config": {"name": part}, "logger": log}
            torch.save(content, f"pair/{part}.pth")
    network = lightning_hdr.load_method("pair", "cpu").network
    *inputs, expected = recorded(authors, "unmodnet-edges")
    assert (network.separator.separate(*inputs) - expected).abs().max() < 1e-4
    *inputs, expected = recorded(authors, "unmodnet-masks")
    logits = network.predictor(*inputs)[0]
    # The recorded logits are themselves 3e-4 from the same sums in float64.
    assert (logits - expected).abs().max() < 5e-4
    assert (logits.sigmoid() - expected.sigmoid()).abs().max() < 1e-4
    modulo = hill() % 256
    assert np.array_equal(lightning_hdr.unwrap(modulo, bits=9, method="pair", force=True) % 256, modulo)
    Path("pair/edges.pth").unlink()
    with pytest.raises(InputError, match="exactly one file of UnModNet's edge separator"):
        load_network("pair/masks.pth")


def test_the_releases_grid_attends_inside_each_of_its_cells_at_any_size():
    block, features = RegionAttention(8, 2, cell=4, grid=8), torch.randn(1, 8, 24, 40)
    block.strength.data.fill_(1)
    cell = features[0, :, 3:6, 10:15]
    query, key, value = block.project(cell).chunk(3)
    key, value = (torch.nn.functional.max_pool2d(part, 2).flatten(1) for part in (key, value))
    attended = value @ (query.flatten(1).T @ key).softmax(1).T
    assert torch.allclose(block(features)[0, :, 3:6, 10:15], cell + block.output(attended.view(2, 3, 5)), atol=1e-5)
