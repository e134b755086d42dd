"""Run one method in a process of its own, so that its memory is its own and a crash costs one scene."""

import math
import multiprocessing
import pickle
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from os import getpid
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import psutil
import torch
import torch._dynamo  # Counting operations imports it; up front, it is no method's memory.
from torch import nn
from torch.utils.flop_counter import FlopCounterMode, sdpa_flop_count

from lightning_hdr.contracts import Sample
from lightning_hdr.errors import InputError, require
from lightning_hdr.files.weights import weights_digest
from lightning_hdr.inference.devices import pick_device
from lightning_hdr.inference.loading import load_plugins, stored_weights
from lightning_hdr.inference.methods import LoadedMethod, Precision, method_for
from lightning_hdr.tasks import task_of

_WARM_UP_SIDE = 64
_POLL = 0.005  # Seconds between looks at the worker's memory.
_loaded: list[LoadedMethod] = []


class Assignment(NamedTuple):
    """What a worker loads.

    Attributes:
        task: The data's task.
        source: A method's name or file, or a pickled object.
        device: As `load_method` takes it.
        precision: Likewise.
        plugins: Modules to import first.
        threads: Of torch.
        digest: What a network's files must still have.
    """

    task: str
    source: str | bytes
    device: str | None
    precision: Precision
    plugins: list[str]
    threads: int
    digest: str = ""


def read_case(path: Path) -> Sample:
    """Return a case that this comparison wrote to its temporary folder."""
    return pickle.loads(path.read_bytes())


def _load(given: Assignment) -> None:
    torch.set_num_threads(given.threads)
    source = pickle.loads(given.source) if isinstance(given.source, bytes) else given.source
    device = given.device
    if device is None and isinstance(source, nn.Module):  # It is timed where the stored networks are.
        device = str(pick_device(None))
    _loaded[:] = [method_for(given.task, source, device, given.precision)]
    changed = given.digest and weights_digest(stored_weights(source)) != given.digest
    require(not changed, f"{source}: changed during the comparison; run it again")


def _warm_up(case: Path) -> None:
    """Compile and load what the method needs, on a corner of a case; its faults are for the real run to report."""
    sample: Any = read_case(case)
    images = {name: getattr(sample, name) for name in (task_of(sample).given, "target")}
    corner = np.s_[..., :_WARM_UP_SIDE, :_WARM_UP_SIDE]
    with suppress(Exception):
        _loaded[0](sample._replace(**{name: each[corner].clone() for name, each in images.items()}))


def _count(case: Path) -> tuple[float, float]:
    def attention(query: Any, key: Any, value: Any, *_: Any, **__: Any) -> int:
        return sdpa_flop_count(query, key, value)

    (method,) = _loaded
    networks = {method.network} - {None}  # A function's networks are those that it calls.
    on_cpu = {torch.ops.aten._scaled_dot_product_flash_attention_for_cpu: attention}
    with (
        FlopCounterMode(display=False, custom_mapping=on_cpu) as counter,
        nn.modules.module.register_module_forward_pre_hook(lambda module, _: networks.add(module)),
    ):
        method(read_case(case))
    parameters = {weight for network in networks if network is not None for weight in network.parameters()}
    return sum(map(torch.numel, parameters)) or math.nan, counter.get_total_flops() or math.nan


@contextmanager
def _without_main_script() -> Iterator[None]:
    """Keep a new process from running the caller's script again, which needs no `__main__` guard then."""
    script = sys.modules["__main__"]
    sys.modules["__main__"] = ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = script


def _run(case: Path) -> tuple[np.ndarray, dict[str, float]]:
    """Return the result, its seconds from and to main memory, and the GPU's peak memory."""
    sample = read_case(case)
    place = _loaded[0].device
    if place.type == "cuda":
        torch.cuda.reset_peak_memory_stats(place)
    start = time.perf_counter()
    hdr = _loaded[0](sample).hdr.cpu()
    costs = {"seconds": time.perf_counter() - start}
    if place.type == "cuda":
        costs["gpu_mb"] = torch.cuda.max_memory_allocated(place) / 1e6
    return hdr.detach().numpy(), costs


def _guarded(function: Callable[..., Any], *arguments: Any) -> Any:
    """Report any failure in a plain type, since a plugin's own exception may not cross to the parent."""
    try:
        return function(*arguments)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise ChildProcessError(f"{type(error).__name__}: {error}") from None


class Worker:
    """Starts on first use, and again after a crash. Each failure is an `InputError`."""

    def __init__(self, task: Assignment) -> None:
        self.task = task
        self._pool: ProcessPoolExecutor | None = None
        self._process: psutil.Process | None = None
        self._idle = self._peak = 0

    def _start(self, case: Path) -> None:
        # A server forks workers that have torch imported already; a plain fork would break CUDA and OpenMP.
        server = "forkserver" in multiprocessing.get_all_start_methods()
        multiprocessing.set_forkserver_preload([__name__])
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("forkserver" if server else "spawn"))
        try:
            with _without_main_script():
                self._process = psutil.Process(self._call(getpid))
            self._call(load_plugins, self.task.plugins)  # What they import is no method's memory.
            self._idle = self._process.memory_info().rss
            self._call(_load, self.task)
        except InputError:
            self.close()
            raise
        self._call(_warm_up, case)

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        assert self._pool is not None
        try:
            future, self._peak = self._pool.submit(_guarded, function, *arguments), 0
            while True:
                with suppress(psutil.NoSuchProcess):
                    self._peak = max(self._peak, self._process.memory_info().rss - self._idle if self._process else 0)
                if wait([future], _POLL).done:
                    return future.result()
        except (BrokenProcessPool, ChildProcessError) as error:
            self.close()  # After some GPU errors, every later call in the process fails too.
            died = isinstance(error, BrokenProcessPool)
            raise InputError("its process ended abruptly, as when memory runs out" if died else str(error)) from None

    def count(self, case: Path) -> tuple[float, float]:
        """Return a method's parameters, and the operations of its convolutions, products and attention on a case."""
        if self._pool is None:
            self._start(case)
        return self._call(_count, case)

    def run(self, case: Path) -> tuple[torch.Tensor, dict[str, float]]:
        """Return the result and its costs: `seconds`, `peak_mb` above the idle process, and on a GPU `gpu_mb`."""
        if self._pool is None:
            self._start(case)
        hdr, costs = self._call(_run, case)
        return torch.from_numpy(hdr), costs | {"peak_mb": self._peak / 1e6}

    def close(self) -> None:
        """End the process, also in the middle of a scene."""
        if self._process is not None:
            with suppress(psutil.NoSuchProcess):
                self._process.kill()
        if self._pool is not None:
            self._pool.shutdown()
        self._pool = self._process = None
