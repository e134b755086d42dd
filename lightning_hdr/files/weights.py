"""Checkpoints and safetensors files of one network. Reading one never runs its code."""

import json
import pickle
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from lightning_hdr.errors import InputError, naming, require
from lightning_hdr.files.atomic import atomic

FORMAT_VERSION = 1
HEADER_KEY = "lightning_hdr"


class Weights(NamedTuple):
    """A network's `class_path` and `init_args`, its state dict, and the ids of the scenes it was trained on."""

    spec: dict[str, Any]
    state: dict[str, Tensor]
    scenes: Collection[str] = ()


def header(spec: dict[str, Any], scenes: Collection[str]) -> dict[str, Any]:
    """Return what both kinds of file store under `HEADER_KEY`."""
    return {"format": FORMAT_VERSION, "network": spec, "scenes": sorted(scenes)}


def _read(path: Path) -> tuple[Any, dict[str, Tensor]]:
    if path.suffix.lower() == ".safetensors":
        with safetensors.safe_open(path, "pt") as file:
            stored = json.loads((file.metadata() or {})[HEADER_KEY])
        return stored, safetensors.torch.load_file(path)
    checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    state = checkpoint["state_dict"]
    return checkpoint[HEADER_KEY], {key[8:]: value for key, value in state.items() if key.startswith("network.")}


def read_weights(path: Path) -> Weights:
    """Read a `.ckpt` or `.safetensors` file. Where training kept an average of the weights, it is returned."""
    with naming(path):
        require(path.is_file(), "no such file")
        try:
            stored, state = _read(path)
            version, spec = int(stored["format"]), {key: stored["network"][key] for key in ("class_path", "init_args")}
        except (
            pickle.UnpicklingError, safetensors.SafetensorError,
            EOFError, LookupError, OSError, RuntimeError, TypeError, ValueError,
        ) as error:  # fmt: skip
            raise InputError("not a lightning-hdr checkpoint or weights file, or a damaged one") from error
        require(version <= FORMAT_VERSION, f"format {version} needs a newer lightning-hdr")
    return Weights(spec, state, stored.get("scenes", ()))


def write_weights(path: Path, weights: Weights, half: bool = False) -> None:
    """Write safetensors, with `half` the kernels in float16; batch norm's variances can overflow it."""
    state = {
        key: (value.half() if half and value.ndim > 1 else value).contiguous() for key, value in weights.state.items()
    }
    with atomic(path) as partial:
        partial.write_bytes(
            safetensors.torch.save(state, {HEADER_KEY: json.dumps(header(weights.spec, weights.scenes))})
        )
