"""Run a solver on several colours or frames at once."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

T = TypeVar("T")
R = TypeVar("R")


def in_threads(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Map on torch's threads and one more, so that three colours share two cores evenly."""
    with ThreadPoolExecutor(torch.get_num_threads() + 1) as pool:
        return list(pool.map(function, items))
