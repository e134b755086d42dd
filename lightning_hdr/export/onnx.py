"""Write a network as ONNX with a free height and width, and check it in onnxruntime."""

import logging
import warnings
from pathlib import Path

import onnxruntime
import torch
from onnxruntime.capi import onnxruntime_pybind11_state as state
from torch import Tensor, nn

from lightning_hdr.errors import InputError, require
from lightning_hdr.export.graphs import Graph, graph_of
from lightning_hdr.files.atomic import atomic
from lightning_hdr.networks.base import Network

_TRACED, _CHECKED = (75, 139), ((64, 96), (133, 51))
_TOLERANCE = 1e-3


class _Traced(nn.Module):
    def __init__(self, network: Network, graph: Graph) -> None:
        super().__init__()
        self.network = network
        self.graph = graph

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.graph.function(*inputs)


def _trace(network: Network) -> torch.onnx.ONNXProgram:
    graph, free = graph_of(network, _TRACED), torch.export.Dim.DYNAMIC
    shapes = tuple(
        {each.ndim - 2: free, each.ndim - 1: free} if each.ndim > 3 else {} for each in graph.inputs.values()
    )
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                _Traced(network, graph).eval(),
                tuple(graph.inputs.values()),
                input_names=list(graph.inputs),
                output_names=[graph.output],
                dynamic_shapes=(shapes,),
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(f"{type(network).__name__} cannot be traced with free sizes: {cause}") from error
    assert program is not None
    for node in program.model.graph.all_nodes():  # They hold this machine's paths.
        node.metadata_props.clear()
    return program


@torch.no_grad()
def difference(session: onnxruntime.InferenceSession, network: Network, size: tuple[int, int]) -> float:
    """Return onnxruntime's mean absolute difference from torch, over the output's mean size, on random images.

    It is the least of three tries, because rounding can flip a threshold inside a network, as at UnModNet's edges.
    """
    tries = []
    for function, inputs, _ in (graph_of(network, size) for _ in range(3)):
        expected = function(*inputs.values())
        result = torch.from_numpy(session.run(None, {name: each.numpy() for name, each in inputs.items()})[0])
        require(result.shape == expected.shape, f"its ONNX graph holds a fixed size, and gives {list(result.shape)}")
        tries.append(((result - expected).abs().mean() / expected.abs().mean().clamp_min(1e-12)).item())
    return min(tries)


def write_onnx(path: Path, network: Network) -> float:
    """Write the network's graph in float32; return its `difference` at sizes that it was not traced at."""
    with atomic(path) as partial, torch.no_grad(), torch.random.fork_rng([]):
        torch.manual_seed(0)
        _trace(network).save(partial, external_data=False)
        try:
            session = onnxruntime.InferenceSession(partial, providers=["CPUExecutionProvider"])
            worst = torch.tensor([difference(session, network, size) for size in _CHECKED]).max().item()
        except (
            state.Fail,
            state.InvalidArgument,
            state.InvalidGraph,
            state.NotImplemented,
            state.RuntimeException,
        ) as error:
            raise InputError(f"onnxruntime cannot run its graph: {error}") from error
        require(worst <= _TOLERANCE, f"in onnxruntime its output differs by {worst:.2g} of its size")
    return worst
