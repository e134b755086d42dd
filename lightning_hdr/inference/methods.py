"""A method by name, file or object, ready to run on a device."""

import copy
import importlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, TypeAlias

import torch
from torch import nn

from lightning_hdr.contracts import Estimate, Sample
from lightning_hdr.errors import InputError, naming, require, unknown
from lightning_hdr.files.folders import TORCH_SUFFIXES, list_files
from lightning_hdr.imaging.precision import fast_dtype, true_float32
from lightning_hdr.inference.catalogue import DEFAULTS, catalogued, weights_path
from lightning_hdr.inference.devices import pick_device
from lightning_hdr.inference.loading import load_network
from lightning_hdr.inference.user_code import built, load_code, names_code
from lightning_hdr.networks.base import Network
from lightning_hdr.tasks import adapted, require_task, task_of

Precision: TypeAlias = Literal["auto", "float32"]
MethodSource: TypeAlias = str | os.PathLike[str] | Callable[..., Any]
"""A method's name, a weights file, a run's folder, `FILE.py:NAME`, a network, a module, or a function of a sample."""


def precision_of(precision: Precision, device: torch.device) -> torch.dtype:
    """Return the type that convolutions run in."""
    if precision not in ("auto", "float32"):
        raise unknown("precision", precision, ("auto", "float32"))
    return fast_dtype(device) if precision == "auto" else torch.float32


def name_of(source: Any) -> str:
    """Return what messages and tables call a method."""
    if isinstance(source, str | os.PathLike):
        return str(source)
    if isinstance(source, LoadedMethod):
        return source.name
    return getattr(source, "__name__", type(source).__name__).strip("<>")


@contextmanager
def _evaluating(module: nn.Module | None) -> Iterator[None]:
    """Put a module in evaluation mode, and leave each of its parts as it was."""
    training = [part for part in module.modules() if part.training] if module is not None else []
    for part in training:
        part.training = False
    try:
        yield
    finally:
        for part in training:
            part.training = True


class LoadedMethod:
    """A method on its device. Call it with a sample on any device, or give it as `method=`.

    Attributes:
        name: What messages call it.
        task: `unwrap`, `merge` or `expand`; None for a function, which does not say.
        network: Its `nn.Module`, if it has one.
        device: Where it runs, and where its estimates are.
        dtype: The type that its convolutions run in.
    """

    def __init__(self, name: str, task: str | None, code: Any, device: torch.device, dtype: torch.dtype) -> None:
        self.name = name
        self.task = task
        self.network = code if isinstance(code, nn.Module) else None
        self.device = device
        self.dtype = dtype
        self._code = code

    def __repr__(self) -> str:
        return f"LoadedMethod({self.name!r}, task={self.task!r}, device='{self.device}')"

    def _attempt(self, sample: Sample, dtype: torch.dtype) -> Estimate:
        method = adapted(
            getattr(self._code, "estimate", self._code),
            self.task or task_of(sample).name,
            getattr(self._code, "reads_mosaics", False),
        )
        precision = true_float32() if dtype == torch.float32 else torch.autocast(self.device.type, dtype)
        with torch.no_grad(), precision, _evaluating(self.network):
            return method(sample)

    def __call__(self, sample: Any) -> Estimate:
        """Return the float32 estimate of a `ModuloSample`, a `BracketSample` or a `PhotoSample`."""
        require_task(self.task, task_of(sample).name, self.name)
        try:
            moved = sample._make(field.to(self.device) if torch.is_tensor(field) else field for field in sample)
            hdr, maps = self._attempt(moved, self.dtype)
            if self.dtype == torch.float16 and not hdr.sum(dtype=torch.float32).isfinite():  # It overflowed.
                hdr, maps = self._attempt(moved, torch.float32)
        except torch.OutOfMemoryError as error:
            raise InputError(f"too large for the memory of {self.device}: try --device cpu") from error
        require(hdr.sum().isfinite(), f"{self.name} gave a result that is not finite")
        return Estimate(hdr.float(), maps)


@lru_cache(4)
def _loaded(name: str | Path, device: torch.device, version: object) -> Network:
    return load_network(name).to(device)


def _stored_network(name: str | Path, device: torch.device) -> Network:
    """Return a network that is read again only when its file, or a published one beside it, has changed."""
    path = weights_path(name)
    require(path.is_file(), f"{path}: no such file")
    files = list_files(path.parent, TORCH_SUFFIXES) if path.suffix.lower() in TORCH_SUFFIXES else [path]
    versions = ((status.st_ino, status.st_ctime_ns, status.st_mtime_ns) for status in map(Path.stat, files))
    return _loaded(name, device, (path.resolve(), *versions))


def _placed(code: Any, device: str | torch.device | None) -> tuple[Any, torch.device]:
    """Return a caller's object on the device, without moving the original. By default it stays where it is."""
    weight = next(code.parameters(), None) if isinstance(code, nn.Module) else None
    own = torch.device("cpu") if weight is None else weight.device
    place = own if device is None else pick_device(device)
    return (code if weight is None or place == own else copy.deepcopy(code).to(place)), place


def _dtype(code: Any, precision: Precision, device: torch.device) -> torch.dtype:
    """Return the type for a method's convolutions. Only a `Network` is known to be written for half precision."""
    dtype = precision_of(precision, device)
    if not (isinstance(code, Network) and code.half_precision):
        return torch.float32
    return torch.float32 if dtype == torch.float16 and not code.fits_float16() else dtype


def load_method(
    method: MethodSource, device: str | torch.device | None = None, precision: Precision = "auto"
) -> LoadedMethod:
    """Load a method once, to run it on samples or to reach its network.

    Args:
        method: A name from `lightning-hdr methods`, a weights file, a run's folder, `FILE.py:NAME`, a network, a
            LightningModule, or a function. A function takes a sample, and returns an `Estimate` or the HDR tensor.
        device: Where to run. For names and files the default is a GPU if there is one. A network or module stays
            where it is, and a function gets samples on the CPU.
        precision: `auto` runs a `Network` in the half precision that the device has natively, if any.

    Example:
        >>> load_method("middle", "cpu")
        LoadedMethod('middle', task='merge', device='cpu')
    """
    return _load(method, device, precision, lambda source, place: load_network(source).to(place))


def _load(
    method: MethodSource,
    device: str | torch.device | None,
    precision: Precision,
    read: Callable[[str | Path, torch.device], Network],
) -> LoadedMethod:
    """Do as `load_method`; `read` gives the network of a name or a file."""
    name = name_of(method)
    if isinstance(method, LoadedMethod):
        code, place = _placed(method._code, device or method.device)
        dtype = method.dtype if precision == "auto" and place == method.device else _dtype(code, precision, place)
        return LoadedMethod(name, method.task, code, place, dtype)
    if not isinstance(method, str | os.PathLike):
        require(callable(method), f"a method is a name, a file, a network or a function, not {type(method).__name__}")
        code = built(method)
        if isinstance(getattr(code, "network", None), Network) and hasattr(code, "losses"):
            code = code if _has_own_estimate(code) else code.network
        code, place = _placed(code, device)
    elif names_code(method):
        with naming(name):
            code = load_code(name, "method")
        code, place = _placed(code, pick_device(device) if isinstance(code, nn.Module) else device)
    else:
        source = method if isinstance(method, str) else Path(method)
        place = pick_device(device)
        if (entry := catalogued(source)) and entry.solver:
            module, _, function = entry.solver.partition(".")
            solver = getattr(importlib.import_module(f"lightning_hdr.solvers.{module}"), function)
            return LoadedMethod(name, entry.task, solver, place, precision_of(precision, place))
        code = read(source, place)
    return LoadedMethod(name, getattr(code, "task", None), code, place, _dtype(code, precision, place))


def _has_own_estimate(module: Any) -> bool:
    """Tell whether a user's training module changes its network's result. Ours at most add maps for training."""
    return not module.estimate.__module__.startswith("lightning_hdr.")


def method_for(
    task: str,
    method: MethodSource | None = None,
    device: str | torch.device | None = None,
    precision: Precision = "auto",
) -> LoadedMethod:
    """Do as `load_method`, with the task's default method for None, and refuse a method of another task.

    A stored network is shared between calls, so it must not be changed.
    """
    loaded = _load(DEFAULTS[task] if method is None or method == "" else method, device, precision, _stored_network)
    require_task(loaded.task, task, loaded.name)
    return loaded
