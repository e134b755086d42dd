"""What the solvers with compiled loops share."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import torch
from numba import njit

T = TypeVar("T")
R = TypeVar("R")

compiled: Any = njit(cache=True, nogil=True)
compiled_fast: Any = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
"""For loops over finite floats whose sums may be reordered."""


def in_threads(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Map on torch's threads and one more, so that three colours share two cores evenly."""
    with ThreadPoolExecutor(torch.get_num_threads() + 1) as pool:
        return list(pool.map(function, items))
