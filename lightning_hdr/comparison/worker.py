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
from torch.utils.flop_counter import FlopCounterMode, sdpa_flop_count

from lightning_hdr.contracts import Method, Sample
from lightning_hdr.errors import InputError, require
from lightning_hdr.files.digests import file_digest
from lightning_hdr.inference.catalogue import weights_path
from lightning_hdr.inference.loading import load_plugin
from lightning_hdr.inference.methods import Precision, load_method, pick_device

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
    for plugin in task.plugins:
        load_plugin(plugin)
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


def _count_flops(case: Path) -> int:
    def attention(query: Any, key: Any, value: Any, *_: Any, **__: Any) -> int:
        return sdpa_flop_count(query, key, value)

    on_cpu = {torch.ops.aten._scaled_dot_product_flash_attention_for_cpu: attention}
    with FlopCounterMode(display=False, custom_mapping=on_cpu) as counter:
        _loaded[0](read_case(case))
    return counter.get_total_flops()


def _run(case: Path, device: str) -> tuple[np.ndarray, float, int]:
    """Return the result, its seconds from and to main memory, and the GPU's peak bytes."""
    sample, place = read_case(case), pick_device(device)
    start = time.perf_counter()
    hdr = _loaded[0](sample).hdr.cpu()
    seconds = time.perf_counter() - start
    return hdr.numpy(), seconds, torch.cuda.max_memory_allocated(place) if place.type == "cuda" else 0


def _guarded(function: Callable[..., Any], *arguments: Any) -> Any:
    """Report any failure as text, since a plugin's own exception may not cross to the parent."""
    try:
        return function(*arguments)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"{type(error).__name__}: {error}") from None


class Worker:
    """Starts on first use, and again after a crash. Each failure is an `InputError`."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self._pool: ProcessPoolExecutor | None = None
        self._peak = 0

    def _start(self, case: Path) -> None:
        # A server forks workers that have torch imported already; a plain fork would break CUDA and OpenMP.
        server = "forkserver" in multiprocessing.get_all_start_methods()
        multiprocessing.set_forkserver_preload([__name__])
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("forkserver" if server else "spawn"))
        self._process = psutil.Process(self._pool.submit(getpid).result())
        self._pool.submit(pick_device, "cpu").result()
        self._idle = self._process.memory_info().rss
        try:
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
                    self._peak = max(self._peak, self._process.memory_info().rss - self._idle)
                if wait([future], _POLL).done:
                    return future.result()
        except BrokenProcessPool:
            self.close()
            raise InputError("its process ended abruptly, as when memory runs out") from None

    def flops(self, case: Path) -> int:
        """Return the operations of the convolutions, matrix products and attention on a case."""
        if self._pool is None:
            self._start(case)
        return self._call(_count_flops, case)

    def run(self, case: Path) -> tuple[torch.Tensor, float, int]:
        """Return the result, its seconds, and the peak bytes: the GPU's, or else the process's above its idle size."""
        if self._pool is None:
            self._start(case)
        hdr, seconds, on_gpu = self._call(_run, case, self.task.device)
        return torch.from_numpy(hdr), seconds, on_gpu or self._peak

    def close(self) -> None:
        """End the process, also in the middle of a scene."""
        if self._pool is not None:
            with suppress(psutil.NoSuchProcess):
                self._process.kill()
            self._pool.shutdown()
            self._pool = None
