"""Keep arithmetic exact under mixed precision."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from typing import ParamSpec, TypeVar

import torch

P = ParamSpec("P")
R = TypeVar("R")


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
        # cuDNN may round a float32 convolution's inputs to 10 bits.
        full = (
            torch.backends.cudnn.flags(enabled=False)
            if device == "cuda" and not torch.compiler.is_compiling()
            else nullcontext()
        )
        with torch.autocast(device, enabled=False), full:
            return function(*map(widen, args), **{key: widen(value) for key, value in kwargs.items()})  # type: ignore[arg-type]

    return wrapper


def fast_dtype(device: torch.device) -> torch.dtype:
    """Return the narrowest float type that the device multiplies natively."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
    native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32
