"""A method by name or file, ready to run on a device."""

import importlib
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, TypeAlias

import torch

from lightning_hdr.contracts import Estimate, Method
from lightning_hdr.errors import InputError, require, unknown
from lightning_hdr.imaging.precision import fast_dtype, true_float32
from lightning_hdr.inference.catalogue import DEFAULTS, catalogued, weights_path
from lightning_hdr.inference.devices import pick_device
from lightning_hdr.inference.loading import load_network
from lightning_hdr.networks.base import Network
from lightning_hdr.tasks import adapted, require_task

Precision: TypeAlias = Literal["auto", "float32"]


def precision_of(precision: Precision, device: torch.device) -> torch.dtype:
    """Return the type that convolutions run in."""
    if precision not in ("auto", "float32"):
        raise unknown("precision", precision, ("auto", "float32"))
    return fast_dtype(device) if precision == "auto" else torch.float32


@lru_cache(4)
def _loaded(name: str | Path, device: torch.device, version: object) -> Network:
    return load_network(name).to(device)


def _network(name: str | Path, device: torch.device) -> Network:
    """Return a network that is read again only when its file has changed."""
    path = weights_path(name)
    require(path.is_file(), f"{path}: no such file")
    status = path.stat()
    return _loaded(name, device, (path.resolve(), status.st_ino, status.st_ctime_ns, status.st_mtime_ns))


def load_method(
    task: str, name: str | Path | None = None, device: str | torch.device | None = None, precision: Precision = "auto"
) -> Method:
    """Return a function from the task's sample, on any device, to an estimate on `device`.

    Args:
        task: `unwrap` or `merge`.
        name: A method's name, a checkpoint, a safetensors file or a run's folder; None for the task's default.
        device: Where to run; None for a GPU if there is one.
        precision: `auto` runs convolutions in the half precision that the device has natively, if any.
    """
    name, place = name or DEFAULTS[task], pick_device(device)
    dtype = precision_of(precision, place)
    entry = catalogued(name)
    if entry and entry.solver:
        module, _, function = entry.solver.partition(".")
        method, own_task = getattr(importlib.import_module(f"lightning_hdr.solvers.{module}"), function), entry.task
    else:
        network = _network(name, place)
        method, own_task = adapted(network.estimate, network.task, network.reads_mosaics), network.task
        dtype = torch.float32 if dtype == torch.float16 and not network.fits_float16() else dtype
    require_task(own_task, task, name)

    def attempt(sample: Any, dtype: torch.dtype) -> Estimate:
        with torch.no_grad(), true_float32() if dtype == torch.float32 else torch.autocast(place.type, dtype):
            return method(sample)

    def run(sample: Any) -> Estimate:
        try:
            moved = sample._make(field.to(place) if isinstance(field, torch.Tensor) else field for field in sample)
            hdr, maps = attempt(moved, dtype)
            if dtype == torch.float16 and not hdr.sum(dtype=torch.float32).isfinite():  # It overflowed.
                hdr, maps = attempt(moved, torch.float32)
        except torch.OutOfMemoryError as error:
            raise InputError(f"too large for the memory of {place}: try --device cpu") from error
        require(hdr.sum().isfinite(), f"{name} gave a result that is not finite")
        return Estimate(hdr.float(), maps)

    return run
