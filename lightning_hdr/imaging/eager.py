"""Keep `torch.compile` out of a function."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

import torch

P = ParamSpec("P")
R = TypeVar("R")


def eager(function: Callable[P, R]) -> Callable[P, R]:
    """Do as `torch.compiler.disable`, without the second that it takes to import the compiler."""

    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        return (torch.compiler.disable(function) if "torch._dynamo" in sys.modules else function)(*args, **kwargs)

    return wrapper
