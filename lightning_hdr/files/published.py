"""The checkpoints that the papers' authors released, recognised by their tensors and renamed for our networks."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor

State: TypeAlias = dict[str, Tensor]
Rules: TypeAlias = list[tuple[str, str | Callable[[re.Match[str]], str] | None]]
"""Patterns and their replacements, applied to each name in turn. A name whose replacement is None is dropped."""


class Release(NamedTuple):
    """One kind of published file: a tensor that only it has, our network for it, and how its names become ours."""

    name: str
    telltale: str
    network: str
    settings: dict[str, Any]
    rules: Rules


def _from_zero(before: str, after: str = "") -> Callable[[re.Match[str]], str]:
    """Return a replacement that keeps the matched number, but counts from 0."""
    return lambda match: f"{before}{int(match[1]) - 1}{after}"


_SAFNET: Rules = [
    (r"^encoder\.pyramid(\d)", _from_zero("encoder.")),
    (r"^decoder\.conv([234])", _from_zero("decoder.", ".0")),
    (r"^decoder\.conv(\d)", _from_zero("decoder.")),
]
_UNMODNET_BLOCKS: Rules = [
    (r"(bottleneck|res_blocks\.0\.model)\.0", r"\1.body.0.0"),
    (r"(bottleneck|res_blocks\.0\.model)\.3", r"\1.body.1.0"),
    (r"(bottleneck|res_blocks\.0\.model)\.6", r"\1.body.2"),
    (r"non_local_block\.gamma", "strength"),
    (r"non_local_block\.out_conv", "output"),
    (r"non_local_block\.(query|key|value)_conv(\.0)?", r"\1"),
]
_UNMODNET = {"width": 64, "cell": 32, "dropout": 0.5, "threshold": 0.5, "as_released": True, "grid": 8}

EDGES = Release(
    "UnModNet's edge separator",
    "backbone.0.res_blocks.0.model.0.weight",
    "unmodnet.UnModNet",
    _UNMODNET,
    [
        (r"res_blocks\.[1-5]", None),  # Copies of the first block.
        *_UNMODNET_BLOCKS,
        (r"^backbone\.1", "head.1"),
        (r"^backbone\.0\.", ""),
        (r"^projection", "stem"),
        (r"^in_conv", "entry"),
        (r"^out_conv", "head.0"),
        (r"^res_blocks\.0\.model", "middle"),
        (r"^upsampling_blocks\.(\d)\.upsample", r"grow.\1.0"),
        (r"^(up|down)sampling_blocks", r"\1"),
        (r"projection", "0.0"),
        (r"non_local", "1"),
        (r"bottleneck", "2"),
        (r"^", "separator."),
    ],
)
MASKS = Release(
    "UnModNet's mask predictor",
    "modulo_feature_extraction.0.weight",
    "unmodnet.UnModNet",
    _UNMODNET,
    [
        *_UNMODNET_BLOCKS,
        (r"^modulo_feature_extraction", "image_features"),
        (r"^edge_feature_extraction\.0", "edge_features.0.0"),
        (r"^edge_feature_extraction\.3\.region_non_local", "edge_features.1"),
        (r"^edge_feature_extraction\.3\.conv_blocks", "edge_features.2.layers"),
        (r"^edge_feature_extraction\.3\.fusion", "edge_features.2.output"),
        (r"^fusion\.0", "entry.0.0"),
        (r"^fusion\.1\.se\.(\d)", _from_zero("entry.1.gate.")),
        (r"^backbone\.double_conv_block", "entry.2"),
        (r"^backbone\.downsampling_blocks\.(\d)\.model", r"down.\1"),
        (r"^backbone\.upsampling_blocks\.(\d)\.upsample", r"grow.\1"),
        (r"^backbone\.upsampling_blocks\.(\d)\.attention", r"gates.\1"),
        (r"^backbone\.upsampling_blocks\.(\d)\.double_conv", r"up.\1"),
        (r"x_block", "skip"),
        (r"g_block", "decoded"),
        (r"\.t_block\.0", ".output"),
        (r"^out_block\.0", "head"),
        (r"projection", "0.0"),
        (r"bottleneck", "1"),
        (r"^", "predictor."),
    ],
)
_RELEASES = (
    EDGES,
    MASKS,
    Release(
        "AHDRNet",
        "RDB1.conv_1x1.weight",
        "ahdrnet.AHDRNet",
        {"width": 64, "frames": 3, "residual": False, "linear_end": True},
        [
            (r"^attConv", None),  # Never called.
            (r"^conv1", "encode.0"),
            (r"^conv2", "fuse"),
            (r"^conv3", "output"),
            (r"^conv_up", "last"),
            (r"^att([13])([12])", lambda match: f"attention.{int(match[1]) // 2}.{2 * int(match[2]) - 2}"),
            (r"^RDB(\d)", _from_zero("blocks.")),
            (r"dense_layers\.(\d)\.conv", r"layers.\1"),
            (r"conv_1x1", "output"),
            (r"^GFF_1x1", "join.0"),
            (r"^GFF_3x3", "join.1"),
        ],
    ),
    Release(
        "SAFNet-S",
        "refinenet.conv7.weight",
        "safnet_s.SAFNetS",
        {"width": 40, "refiner": 32},
        [*_SAFNET, (r"^refinenet\.conv(\d)", _from_zero("refiner."))],
    ),
    Release(
        "SAFNet",
        "refinenet.resblock1.prelu.weight",
        "safnet.SAFNet",
        {"width": 40, "refiner": 80},
        [
            *_SAFNET,
            (r"^refinenet\.conv([012])", r"readers.\1"),
            (r"^refinenet\.conv3", "refiner.5"),
            (r"^refinenet\.resblock(\d)", _from_zero("refiner.")),
            (r"conv1", "first"),
            (r"conv2", "second"),
            (r"prelu", "activation"),
        ],
    ),
    Release(
        "ExpandNet",
        "glob_net.6.weight",
        "expandnet.ExpandNet",
        {"width": 64, "linear_ends": True, "stretched": True},
        [
            (r"^local_net", "local"),
            (r"^mid_net\.3", "dilated.3.0"),
            (r"^mid_net", "dilated"),
            (r"^glob_net\.6", "whole.1"),
            (r"^glob_net", "whole.0"),
            (r"^end_net\.0\.0", "fuse.0"),
            (r"^end_net\.1", "fuse.2"),
        ],
    ),
)


class _Inert:
    """Stands in for the training log that UnModNet's checkpoints hold."""


def load_tensors(path: Path) -> Any:
    """Return the tensors and plain values of a file that `torch.save` wrote, without running any code from it."""
    with torch.serialization.safe_globals([(_Inert, "utils.logger.Logger")]):
        return torch.load(path, map_location="cpu", weights_only=True)


def _renamed(name: str, rules: Rules) -> str | None:
    for pattern, replacement in rules:
        if replacement is not None:
            name = re.sub(pattern, replacement, name, count=1)
        elif re.search(pattern, name):
            return None
    return name


def _join_attention(state: State) -> None:
    """Put UnModNet's query, key and value layers into the one layer that we compute them with."""
    for name in [name for name in state if ".query." in name]:
        parts = [state.pop(name.replace("query", part)) for part in ("query", "key", "value")]
        state[name.replace("query", "project")] = torch.cat(parts)
    state |= {name: value.reshape(()) for name, value in state.items() if name.endswith(".strength")}


def recognise(stored: Mapping[str, Any]) -> tuple[Release, State]:
    """Return which release a file's content is, and its tensors under our names.

    Raises:
        LookupError: It is none of them.
    """
    tensors = stored.get("model") or stored.get("state_dict") or stored
    tensors = {name.removeprefix("module."): value for name, value in tensors.items()}  # From DataParallel.
    for release in _RELEASES:
        if release.telltale in tensors:
            state = {ours: value for name, value in tensors.items() if (ours := _renamed(name, release.rules))}
            _join_attention(state)
            return release, state
    raise LookupError("no known release")
