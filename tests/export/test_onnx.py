from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from helpers import REPO, hill, photograph

import lightning_hdr
from lightning_hdr import InputError
from lightning_hdr.contracts import Estimate
from lightning_hdr.export.onnx import difference, write_onnx
from lightning_hdr.networks.ahdrnet import AHDRNet
from lightning_hdr.networks.base import Network
from lightning_hdr.networks.drtmo import DrTMO
from lightning_hdr.networks.expandnet import ExpandNet
from lightning_hdr.networks.flowmerge import FlowMerge
from lightning_hdr.networks.flowmerge2 import FlowMerge2
from lightning_hdr.networks.hdrcnn import HDRCNN
from lightning_hdr.networks.jumpnet import JumpNet
from lightning_hdr.networks.jumpnet2 import JumpNet2
from lightning_hdr.networks.kalantari import KalantariNet
from lightning_hdr.networks.safnet_s import SAFNetS
from lightning_hdr.networks.unmodnet import UnModNet
from lightning_hdr.networks.wu import Wu

NETWORKS = {
    "jumpnet": lambda: JumpNet2((8, 8, 8)),
    "flowmerge2": lambda: FlowMerge2((8, 8)),
    "first jumpnet": lambda: JumpNet((8, 8, 8)),
    "unmodnet": lambda: UnModNet(4, cell=8),
    "flowmerge": lambda: FlowMerge((8, 8), 1),
    "wu": lambda: Wu(2),
    "ahdrnet": lambda: AHDRNet(2),
    "kalantari": lambda: KalantariNet(4, variant="wie"),
    "safnet-s": lambda: SAFNetS(4, 4),
    "hdrcnn": lambda: HDRCNN(2),
    "expandnet": lambda: ExpandNet(2),
    "drtmo": lambda: DrTMO(2, 3),
}


SLOW = ("flowmerge", "flowmerge2", "unmodnet")


@pytest.mark.parametrize("name", [pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW)) for name in NETWORKS])
@torch.no_grad()
def test_each_graph_takes_other_sizes(name):
    network = NETWORKS[name]().eval()
    for weight in network.parameters():  # Layers that start at zero would hide what comes before them.
        weight += 0.02 * torch.randn_like(weight)
    write_onnx(Path("a.onnx"), network)
    session = onnxruntime.InferenceSession("a.onnx")
    assert max(difference(session, network, size) for size in [(9, 14), (160, 33)]) < 1e-3


def test_the_exported_attendense_merges_like_the_python_call(cli):
    assert "agrees" in cli("export", "attendense", "--out=a.onnx").out
    assert str(REPO).encode() not in Path("a.onnx").read_bytes()
    frames = photograph(hill() / 1520, [0, 2, 4])
    inputs = {"frames": np.float32(frames).transpose(0, 3, 1, 2)[None] / 65535, "exposures": np.float32([[1, 4, 16]])}
    (hdr,) = onnxruntime.InferenceSession("a.onnx").run(None, inputs)
    expected = lightning_hdr.merge(frames, [0, 2, 4], method="attendense", precision="float32")
    assert np.allclose(hdr[0].transpose(1, 2, 0), expected, atol=1e-4)


def test_a_network_that_cannot_be_traced_leaves_no_file():
    class Choosy(Network):
        task = "merge"

        def estimate(self, sample):
            return Estimate(sample.frames[:, int(sample.frames.mean() > 0.5)])

    with pytest.raises(InputError, match="Choosy cannot be traced"):
        write_onnx(Path("a.onnx"), Choosy())
    assert not list(Path().glob("*.onnx"))
