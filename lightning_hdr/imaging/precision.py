"""Keep arithmetic exact under mixed precision."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import torch

P = ParamSpec("P")
R = TypeVar("R")

_backends: Any = torch.backends
_ROUNDING = (_backends.cudnn.conv, _backends.cuda.matmul, _backends.mkldnn.conv, _backends.mkldnn.matmul)
_changing = threading.Lock()
_blocks: list[dict[Any, str]] = []  # For each open block of any thread, the settings that it replaced.


@contextmanager
def true_float32() -> Iterator[None]:
    """Keep convolutions and products from rounding float32 to TF32 or bfloat16, whatever the caller has set."""
    with _changing:
        replaced = {each: each.fp32_precision for each in _ROUNDING if each.fp32_precision not in ("ieee", "none")}
        for backend in replaced:
            backend.fp32_precision = "ieee"
        _blocks.append(replaced)
    try:
        yield
    finally:
        with _changing:  # The settings belong to the process, so the last block to end restores them.
            for backend, precision in _blocks.pop().items():
                backend.fp32_precision = precision


def exact(function: Callable[P, R]) -> Callable[P, R]:
    """Run a function with autocast off and its half-precision tensor arguments in float32.

    bfloat16 changes 81% of the 12-bit integers, and mu-law overflows float16.
    """

    def widen(value: object) -> object:
        is_half = isinstance(value, torch.Tensor) and value.dtype in (torch.float16, torch.bfloat16)
        return value.float() if is_half else value  # type: ignore[attr-defined]

    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        tensors = (value for value in (*args, *kwargs.values()) if isinstance(value, torch.Tensor))
        device = next(tensors).device.type
        with torch.autocast(device, enabled=False), nullcontext() if torch.compiler.is_compiling() else true_float32():
            return function(*map(widen, args), **{key: widen(value) for key, value in kwargs.items()})  # type: ignore[arg-type]

    return wrapper


def fast_dtype(device: torch.device) -> torch.dtype:
    """Return the narrowest float type that the device multiplies natively."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
    native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32
