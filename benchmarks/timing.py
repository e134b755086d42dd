"""How the benchmarks take time and memory."""

import multiprocessing
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeAlias

import torch

Rows: TypeAlias = dict[str, dict[str, Any]]
PROGRAM = [sys.executable, str(Path(__file__).parent.parent / "train.py")]


def seconds_of(work: Callable[[], object]) -> float:
    """Return the seconds of one call, with the GPU's queue emptied."""
    start = time.perf_counter()
    work()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def warm_seconds(work: Callable[[], object]) -> float:
    """Return the median of up to 9 calls after the first, in about a second; a call of over 3 s is made once."""
    first, times = seconds_of(work), list[float]()
    while first < 3 and len(times) < 9 and sum(times) < 1:
        times.append(seconds_of(work))
    return statistics.median(times or [first])


def _measure(prepare: Callable[..., Callable[[], object]], arguments: tuple[Any, ...]) -> dict[str, float]:
    row = {"seconds": warm_seconds(prepare(*arguments))}
    row["peak GB"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return row | ({"GPU GB": torch.cuda.max_memory_allocated() / 1e9} if torch.cuda.is_initialized() else {})


def in_fresh_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function in a process of its own, so that its peak memory is its own."""
    multiprocessing.set_forkserver_preload(["benchmarks.speed", "benchmarks.parts"])
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(function, *arguments).result()


def measure(prepare: Callable[..., Callable[[], object]], *arguments: Any) -> dict[str, float]:
    """Return the warm seconds of what `prepare` returns, and the process's peak memory, with the suite's imports."""
    return in_fresh_process(_measure, prepare, arguments)


def _command(line: list[str]) -> dict[str, float]:
    try:
        seconds = seconds_of(lambda: subprocess.check_output(line, stderr=subprocess.STDOUT, text=True))
    except subprocess.CalledProcessError as error:
        raise RuntimeError(error.output) from error
    return {"seconds": seconds, "peak GB": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6}


def command(*arguments: object, program: Sequence[str] = PROGRAM) -> dict[str, float]:
    """Return a command's seconds from a cold start, and its first process's peak memory, at least this one's."""
    return in_fresh_process(_command, [*program, *map(str, arguments)])


def race(runners: Mapping[str, Callable[..., object]], inputs: Sequence[object]) -> Rows:
    """Return each runner's median warm time, and its ratio to the first one's. They take turns on each input."""
    seconds: dict[str, list[float]] = {name: [] for name in runners}
    for given in [inputs[0], *inputs]:
        for name, runner in runners.items():
            seconds[name].append(seconds_of(lambda runner=runner, given=given: runner(given)))  # type: ignore[misc]
    medians = {name: statistics.median(times[1:]) for name, times in seconds.items()}
    return {
        name: {"seconds": median, "ratio": median / next(iter(medians.values()))} for name, median in medians.items()
    }
