"""PUMA-style unwrapping (Bioucas-Dias and Valadao, 2007), as Zhao et al. (2015) use for modulo images."""

import numpy as np
import torch

from lightning_hdr.contracts import Estimate, ModuloSample
from lightning_hdr.solvers.compiled import compiled
from lightning_hdr.solvers.graph_cut import minimum_cut
from lightning_hdr.solvers.threads import in_threads

# Chosen on validation images.
_POWER = 0.5
_CORE = 0.1  # Periods up to which the potential is quadratic.
_MOVES = (1, 2)  # Periods that one cut may add.
_PRIOR = 7  # Cost of each rollover of each pixel. It fixes the offset, which the differences leave free.
_UNIT = 1000  # Cost of a difference of one period; cuts need whole numbers.


def potential(period: int, greatest: int, power: float = _POWER) -> np.ndarray:
    """Return the whole-number cost of each difference from 0 to `greatest` counts."""
    periods = np.arange(greatest + 1) / period
    return np.rint(_UNIT * np.where(periods < _CORE, periods**2 * _CORE ** (power - 2), periods**power)).astype(
        np.int32
    )


def energy(image: np.ndarray, table: np.ndarray, period: int) -> int:
    """Return the summed potential of all neighbours in (H, W) counts, plus the cost of their rollovers."""
    pairs = sum(table[np.abs(np.diff(image, axis=axis))].sum(dtype=np.int64) for axis in (0, 1))
    return int(pairs + _PRIOR * (image // period).sum(dtype=np.int64))


@compiled
def _move_costs(image: np.ndarray, table: np.ndarray, step: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the arguments of `minimum_cut` for adding `step` counts to any set of pixels."""
    height, width = image.shape
    costs, arcs = np.zeros((height, width), np.int32), np.zeros((height, width, 4), np.int32)
    for y in range(height):
        for x in range(width):
            for down in range(2):
                v, u = y + down, x + 1 - down
                if v == height or u == width:
                    continue
                gap = image[y, x] - image[v, u]
                here, there = table[abs(gap + step)] - table[abs(gap)], table[abs(gap - step)] - table[abs(gap)]
                # A gain goes to the pixels. Where it outweighs the opposite move's loss, no cut can express
                # the pair; clipping the arc then overstates that loss, so the true energy still cannot rise.
                shift = here if here < min(there, 0) else -there if there < 0 else 0
                costs[y, x] += shift
                costs[v, u] -= shift
                arcs[y, x, 2 * down], arcs[v, u, 2 * down + 1] = max(here - shift, 0), max(there + shift, 0)
    return costs, arcs


def minimise(modulo: np.ndarray, period: int, highest: int, power: float = _POWER) -> np.ndarray:
    """Return the (H, W) rollover counts, up to `highest`, that graph cuts reach from zero.

    With a `power` of 2 the potential is convex and they are the global minimum.
    """
    table = potential(period, (highest + 1 + max(_MOVES)) * period, power)
    image = modulo.astype(np.int32)
    least = energy(image, table, period)
    for step in (move * period for move in _MOVES):
        while True:
            costs, arcs = _move_costs(image, table, step)
            costs += _PRIOR * step // period
            costs[image + step >= (highest + 1) * period] = 2**30
            moved = image + np.int32(step) * minimum_cut(costs, arcs)
            if (total := energy(moved, table, period)) >= least:
                break
            image, least = moved, total
    return image // period


def mrf(sample: ModuloSample) -> Estimate:
    """Unwrap each channel on its own."""
    modulo, highest = sample.modulo.cpu().numpy(), (sample.peak.flatten().long() // sample.period).tolist()
    planes = in_threads(lambda at: minimise(modulo[at], sample.period, highest[at[0]]), np.ndindex(modulo.shape[:2]))
    counts = torch.from_numpy(np.stack(planes)).reshape(modulo.shape).to(sample.modulo)
    return Estimate(sample.modulo + sample.period * counts)
