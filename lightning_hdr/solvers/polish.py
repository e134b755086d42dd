"""Mend single samples that the merging of regions decided early, by iterated conditional modes (Besag, 1986)."""

import numpy as np

from lightning_hdr.solvers.compiled import compiled
from lightning_hdr.solvers.jump_scores import count_score, jump_score, seam

_DOUBT = 3.0  # Samples with a lead of more nats than this are left alone.


@compiled
def polish(
    counts: np.ndarray, leads: np.ndarray, modulo: np.ndarray, scores: np.ndarray, period: int, highest: int
) -> None:
    """Give each doubtful sample the count that its five scores like best, with its four neighbours as they are.

    The (H, W) `counts` change in place. The other arguments are those of `regions.solve_counts`, and its leads.
    """
    height, width = modulo.shape
    level = np.empty(4, np.int64)  # For each neighbour, the count at which the jump between the two is 0.
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            if leads[y, x] > _DOUBT:
                continue
            here = modulo[y, x]
            level[0] = counts[y, x + 1] - seam(here, modulo[y, x + 1], period)
            level[1] = counts[y + 1, x] - seam(here, modulo[y + 1, x], period)
            level[2] = counts[y, x - 1] + seam(modulo[y, x - 1], here, period)
            level[3] = counts[y - 1, x] + seam(modulo[y - 1, x], here, period)
            present, best = counts[y, x], -np.inf
            for count in range(max(0, present - 4), min(highest, present + 3) + 1):
                total = float(count_score(scores, y, x, count))
                if here == period - 1 and count == highest:
                    total = max(total, scores[y, x, 6, 2])
                total += jump_score(scores, y, x, 0, level[0] - count) + jump_score(scores, y, x, 1, level[1] - count)
                total += jump_score(scores, y, x - 1, 0, count - level[2])
                total += jump_score(scores, y - 1, x, 1, count - level[3])
                if total > best or (total == best and count == present):
                    best, counts[y, x] = total, count
