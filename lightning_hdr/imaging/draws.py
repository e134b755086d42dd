"""Batched random numbers with one stream per sample."""

import math
from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from lightning_hdr.imaging.upload import upload


class Draws:
    """Random tensors whose row i depends on `seeds[i]` alone.

    A sample is thus the same in any batch, on any rank and after a resume.
    """

    def __init__(self, seeds: Sequence[int], device: torch.device | str = "cpu") -> None:
        self.device = torch.device(device)
        self._seeds = seeds

    @cached_property
    def _streams(self) -> list[np.random.Generator]:
        return [np.random.default_rng(seed) for seed in self._seeds]

    def _stack(self, rows: Sequence[object]) -> Tensor:
        return upload(np.array(rows, np.float32), self.device)

    def copy(self) -> "Draws":
        """Return draws that will give what these give from here on."""
        twin = Draws(self._seeds, self.device)
        twin._streams = deepcopy(self._streams)
        return twin

    def integers(self, count: int) -> list[int]:
        """Return a whole number below `count` per sample, on the host."""
        return [int(stream.integers(count)) for stream in self._streams]

    def divide(self, probability: float) -> Iterator[tuple[bool, Tensor, "Draws"]]:
        """Pick samples at random. Yield, for the picked ones and then the others: which they are, their rows and draws.

        The host decides, so it need not ask the device how many there are. An empty group is left out.
        """
        picks = [probability > 0 and stream.random() < probability for stream in self._streams]
        for picked in (True, False):
            if rows := [row for row, pick in enumerate(picks) if pick == picked]:
                group = Draws([self._seeds[row] for row in rows], self.device)
                group._streams = [self._streams[row] for row in rows]
                yield picked, upload(rows, self.device, torch.long), group

    def uniform(self, low: float, high: float, *shape: int) -> Tensor:
        """Return (B, *shape) values, uniform in [low, high]."""
        return self._stack([stream.random(shape) for stream in self._streams]) * (high - low) + low

    def log_uniform(self, low: float, high: float, *shape: int) -> Tensor:
        """Return (B, *shape) values in [low, high] with a uniform logarithm."""
        return low * (high / low) ** self.uniform(0, 1, *shape)

    def chance(self, probability: float, *shape: int) -> Tensor:
        """Return (B, *shape) booleans, true with the given probability."""
        return self.uniform(0, 1, *shape) < probability

    def choice(self, values: Sequence[float], *shape: int) -> Tensor:
        """Return (B, *shape) picks from the values."""
        if len(values) == 1:  # NumPy draws nothing for this either.
            return torch.full((len(self._seeds), *shape), float(values[0]), device=self.device)
        return self._stack([np.take(values, stream.integers(len(values), size=shape)) for stream in self._streams])

    def normal(self, *shape: int) -> Tensor:
        """Return (B, *shape) standard normal values; whole images of them are made on the device."""
        if math.prod(shape) < 1000:
            return self._stack([stream.standard_normal(shape) for stream in self._streams])
        values = torch.empty(len(self._streams), *shape, device=self.device)
        generator = torch.Generator(self.device)
        for row, stream in zip(values, self._streams, strict=True):
            row.normal_(generator=generator.manual_seed(int(stream.integers(2**32))))
        return values
