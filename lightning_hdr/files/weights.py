"""Checkpoints and safetensors files of one network. Reading one never runs its code."""

import json
import pickle
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.torch
from torch import Tensor

from lightning_hdr.errors import InputError, naming, require
from lightning_hdr.files import published
from lightning_hdr.files.atomic import atomic
from lightning_hdr.files.digests import file_digest
from lightning_hdr.files.folders import TORCH_SUFFIXES, list_files

FORMAT_VERSION = 1
HEADER_KEY = "lightning_hdr"
NOT_STORED = "<not a plain value>"
"""Stands for a network's argument that a file cannot hold, such as a class."""


class Weights(NamedTuple):
    """A stored network.

    Attributes:
        spec: Its `class_path` and `init_args`.
        state: Its state dict.
        scenes: The ids of the scenes that it was trained on.
        files: The files that it was read from.
        release: Which of the authors' checkpoints it is, if any.
        module: In a checkpoint, the spec of the module that trained it, without the network.
        others: In a checkpoint, the state of that module's other parts.
    """

    spec: dict[str, Any]
    state: dict[str, Tensor]
    scenes: Collection[str] = ()
    files: tuple[Path, ...] = ()
    release: published.Release | None = None
    module: dict[str, Any] | None = None
    others: dict[str, Tensor] | None = None


def _as_plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else NOT_STORED


def header(spec: dict[str, Any], scenes: Collection[str]) -> dict[str, Any]:
    """Return what both kinds of file store under `HEADER_KEY`."""
    settings = json.loads(json.dumps(spec["init_args"], default=_as_plain))
    return {"format": FORMAT_VERSION, "network": spec | {"init_args": settings}, "scenes": sorted(scenes)}


def _parse(path: Path) -> Weights:
    others = {}
    if path.suffix.lower() == ".safetensors":
        with safetensors.safe_open(path, "pt") as file:
            stored = json.loads((file.metadata() or {}).get(HEADER_KEY, "null"))
        content = safetensors.torch.load_file(path)
    else:
        content = published.load_tensors(path)
        stored = content.get(HEADER_KEY)
        if stored:
            tensors = content["state_dict"].items()
            others = {key: value for key, value in tensors if not key.startswith("network.")}
            content = {key.removeprefix("network."): value for key, value in tensors if key.startswith("network.")}
    if not stored:
        release, state = published.recognise(content)
        spec = {"class_path": f"lightning_hdr.networks.{release.network}", "init_args": release.settings}
        return Weights(spec, state, (), (path,), release)
    require(int(stored["format"]) <= FORMAT_VERSION, f"format {stored['format']} needs a newer lightning-hdr")
    spec = {key: stored["network"][key] for key in ("class_path", "init_args")}
    return Weights(spec, content, stored.get("scenes", ()), (path,), module=stored.get("module"), others=others)


def _read_file(path: Path) -> Weights:
    with naming(path):
        require(path.is_file(), "no such file")
        try:
            return _parse(path)
        except InputError:
            raise
        except (
            pickle.UnpicklingError, safetensors.SafetensorError,
            AttributeError, EOFError, LookupError, OSError, RuntimeError, TypeError, ValueError,
        ) as error:  # fmt: skip
            raise InputError(
                "not a lightning-hdr checkpoint or weights file, nor the authors' file of UnModNet, AHDRNet, SAFNet or "
                "ExpandNet; or it is damaged"
            ) from error


def _with_partner(half: Weights) -> Weights:
    """Complete one of UnModNet's two published files with the other, which lies in the same folder."""
    (path,) = half.files
    wanted = published.MASKS if half.release is published.EDGES else published.EDGES
    partners = []
    for other in list_files(path.parent, {path.suffix.lower(), *TORCH_SUFFIXES}):
        with suppress(InputError):
            if other != path and (found := _read_file(other)).release is wanted:
                partners.append(found)
    require(
        len(partners) == 1,
        f"{path}: needs exactly one file of {wanted.name} beside it, but there are {len(partners)}; "
        "put the two files in a folder of their own",
    )
    return half._replace(state=half.state | partners[0].state, files=tuple(sorted(half.files + partners[0].files)))


def read_weights(path: Path) -> Weights:
    """Read our `.ckpt` or `.safetensors` file, or a checkpoint that a paper's authors released.

    Where training kept an average of the weights, that is returned.
    """
    weights = _read_file(path)
    return _with_partner(weights) if weights.release in (published.EDGES, published.MASKS) else weights


def weights_digest(weights: Weights) -> str:
    """Return the SHA-256 of the file that weights were read from; of two, one after the other."""
    return "".join(map(file_digest, weights.files))


def write_weights(path: Path, weights: Weights, half: bool = False) -> None:
    """Write safetensors, with `half` the kernels in float16; batch norm's variances can overflow it."""
    state = {
        key: (value.half() if half and value.ndim > 1 else value).contiguous() for key, value in weights.state.items()
    }
    with atomic(path) as partial:
        partial.write_bytes(
            safetensors.torch.save(state, {HEADER_KEY: json.dumps(header(weights.spec, weights.scenes))})
        )
