"""The part of each network that becomes an ONNX graph. Solvers, loops and classical flow stay outside it."""

from collections.abc import Callable
from functools import singledispatch
from typing import NamedTuple

import torch
from torch import Tensor

from lightning_hdr.contracts import BracketSample, ModuloSample, PhotoSample
from lightning_hdr.imaging.alignment import Alignment, reduce
from lightning_hdr.networks.aligned_merger import AlignedMerger
from lightning_hdr.networks.base import Network
from lightning_hdr.networks.flowmerge2 import FlowMerge2
from lightning_hdr.networks.jump_scorer import JumpScorer
from lightning_hdr.networks.kalantari import KalantariNet
from lightning_hdr.networks.single_image import SingleImage
from lightning_hdr.networks.unmodnet import UnModNet

_PERIOD = 256


class Graph(NamedTuple):
    """A function of tensors, its inputs by name, and its output's name. Images have four axes or more."""

    function: Callable[..., Tensor]
    inputs: dict[str, Tensor]
    output: str


def _bracket(network: Network, size: tuple[int, int]) -> dict[str, Tensor]:
    count = getattr(network, "frames", 3)
    return {"frames": torch.rand(1, count, 3, *size), "exposures": 4.0 ** torch.arange(count)[None]}


def _counts(size: tuple[int, int]) -> Tensor:
    return torch.randint(_PERIOD, (1, 3, *size)).float()


@singledispatch
def graph_of(network: Network, size: tuple[int, int]) -> Graph:
    """Return a network's graph, with random inputs of (height, width) `size`. The default is all of `estimate`."""

    def merge(frames: Tensor, exposures: Tensor) -> Tensor:
        return network.estimate(BracketSample(frames, exposures, frames.shape[1] // 2)).hdr

    def unwrap(modulo: Tensor, peak: Tensor) -> Tensor:
        return network.estimate(ModuloSample(modulo, _PERIOD, peak.view(1, 1, 1, 1))).hdr

    def expand(photo: Tensor) -> Tensor:
        return network.estimate(PhotoSample(photo, torch.full((1, 1, 1, 1), torch.inf))).hdr

    if network.task == "expand":
        return Graph(expand, {"photo": _counts(size) / (_PERIOD - 1)}, "hdr")
    if network.task == "merge":
        return Graph(merge, _bracket(network, size), "hdr")
    return Graph(unwrap, {"modulo": _counts(size), "peak": torch.tensor([4095.0])}, "hdr")


@graph_of.register
def _(network: JumpScorer, size: tuple[int, int]) -> Graph:
    inputs = {"modulo": _counts(size), "period": torch.tensor([float(_PERIOD)]), "peak": torch.tensor([4095.0])}
    return Graph(lambda modulo, period, peak: network(modulo, period, peak.view(1, 1, 1, 1)), inputs, "logits")


@graph_of.register
def _(network: UnModNet, size: tuple[int, int]) -> Graph:
    return Graph(lambda counts: network(counts)[0], {"counts": _counts(size)[:, : network.channels]}, "logits")


@graph_of.register
def _(network: SingleImage, size: tuple[int, int]) -> Graph:
    return Graph(network, {"image": _counts(size) / (_PERIOD - 1)}, "hdr")


@graph_of.register
def _(network: KalantariNet, size: tuple[int, int]) -> Graph:
    return Graph(network, _bracket(network, size), "hdr")


@graph_of.register
def _(network: AlignedMerger, size: tuple[int, int]) -> Graph:
    def merge(frames: Tensor, exposures: Tensor, flows: Tensor, processed: Tensor | None = None) -> Tensor:
        alignment = Alignment(2, reduce(frames[0], 2)[None], {0: flows[:, 0], 2: flows[:, 1]})
        return network.estimate(BracketSample(frames, exposures, 1, processed=processed), alignment).hdr

    flows = torch.randn(1, 2, 2, 2, *((side + 1) // 2 for side in size))
    told = {"processed": torch.ones(1)} if isinstance(network, FlowMerge2) else {}
    return Graph(merge, _bracket(network, size) | {"flows": flows} | told, "hdr")
