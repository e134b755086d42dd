"""Run one method in a process of its own, so that its memory is its own and a crash costs one scene."""

import multiprocessing
import pickle
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from os import getpid
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
import torch
import torch._dynamo  # Counting operations imports it; up front, it is no method's memory.
from torch.utils.flop_counter import FlopCounterMode, sdpa_flop_count

from lightning_hdr.contracts import Method, Sample
from lightning_hdr.errors import InputError, require
from lightning_hdr.files.digests import file_digest
from lightning_hdr.inference.catalogue import weights_path
from lightning_hdr.inference.devices import pick_device
from lightning_hdr.inference.loading import load_network, load_plugins
from lightning_hdr.inference.methods import Precision, load_method

_WARM_UP_SIDE = 64
_POLL = 0.005  # Seconds between looks at the worker's memory.
_loaded: list[Method] = []


class Task(NamedTuple):
    """What a worker loads: `load_method`'s arguments, its plugins and threads, and a network file's digest."""

    task: str
    source: str
    device: str
    precision: Precision
    plugins: list[str]
    threads: int
    digest: str = ""


def read_case(path: Path) -> Sample:
    """Return a case that this comparison wrote to its temporary folder."""
    return pickle.loads(path.read_bytes())


def _load(task: Task) -> None:
    torch.set_num_threads(task.threads)
    _loaded[:] = [load_method(task.task, task.source, task.device, task.precision)]
    changed = task.digest and file_digest(weights_path(task.source)) != task.digest
    require(not changed, f"{task.source}: changed during the comparison; run it again")


def _warm_up(case: Path) -> None:
    """Compile and load what the method needs, on a corner of a case; its faults are for the real run to report."""
    sample: Any = read_case(case)
    images = {name: getattr(sample, name, None) for name in ("modulo", "frames", "target")}
    corner = np.s_[..., :_WARM_UP_SIDE, :_WARM_UP_SIDE]
    with suppress(Exception):
        _loaded[0](sample._replace(**{name: each[corner].clone() for name, each in images.items() if each is not None}))


def _count(case: Path, source: str) -> tuple[int, int]:
    def attention(query: Any, key: Any, value: Any, *_: Any, **__: Any) -> int:
        return sdpa_flop_count(query, key, value)

    on_cpu = {torch.ops.aten._scaled_dot_product_flash_attention_for_cpu: attention}
    with FlopCounterMode(display=False, custom_mapping=on_cpu) as counter:
        _loaded[0](read_case(case))
    return sum(map(torch.numel, load_network(source).parameters())), counter.get_total_flops()


def _run(case: Path, device: str) -> tuple[np.ndarray, dict[str, float]]:
    """Return the result, its seconds from and to main memory, and the GPU's peak memory."""
    sample, place = read_case(case), pick_device(device)
    if place.type == "cuda":
        torch.cuda.reset_peak_memory_stats(place)
    start = time.perf_counter()
    hdr = _loaded[0](sample).hdr.cpu()
    costs = {"seconds": time.perf_counter() - start}
    if place.type == "cuda":
        costs["gpu_mb"] = torch.cuda.max_memory_allocated(place) / 1e6
    return hdr.numpy(), costs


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

    def __init__(self, task: Task) -> None:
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

    def count(self, case: Path) -> tuple[int, int]:
        """Return a network's parameters, and the operations of its convolutions, products and attention on a case."""
        if self._pool is None:
            self._start(case)
        return self._call(_count, case, self.task.source)

    def run(self, case: Path) -> tuple[torch.Tensor, dict[str, float]]:
        """Return the result and its costs: `seconds`, `peak_mb` above the idle process, and on a GPU `gpu_mb`."""
        if self._pool is None:
            self._start(case)
        hdr, costs = self._call(_run, case, self.task.device)
        return torch.from_numpy(hdr), costs | {"peak_mb": self._peak / 1e6}

    def close(self) -> None:
        """End the process, also in the middle of a scene."""
        if self._process is not None:
            with suppress(psutil.NoSuchProcess):
                self._process.kill()
        if self._pool is not None:
            self._pool.shutdown()
        self._pool = self._process = None
