"""What JumpNet's scores mean to its solver.

Scores are logits in quarters of a nat, as int8 (H, W, 7 classes, 3 kinds):

- kinds 0 and 1: by how many periods the true difference to the right, or down, exceeds the
  wrapped one: -3 or less, -2, ..., 2, 3 or more;
- kind 2: the count itself: 0, 1, 2, 3, 4 to 6, 7 or more, or "clipped at the peak".
"""

import numpy as np

from lightning_hdr.solvers.compiled import inlined

CLASSES = 7
STEPS_PER_NAT = 4
_TAIL = 0.5  # Cost of each further period within an outer class of jumps.


@inlined
def seam(here: int, there: int, period: int) -> int:
    """Return the change of count that the wrapped difference implies."""
    difference = there - here
    return -1 if 2 * difference >= period else 1 if 2 * difference < -period else 0


@inlined
def jump_score(scores: np.ndarray, y: int, x: int, kind: int, jump: int) -> float:
    """Return a sample's score for a jump of any size."""
    return scores[y, x, min(max(jump, -3), 3) + 3, kind] - _TAIL * max(abs(jump) - 2, 0)


@inlined
def count_score(scores: np.ndarray, y: int, x: int, count: int) -> int:
    """Return a sample's score for a count that is not clipped. In a class of several counts, the lower ones lead."""
    if count < 4:
        return scores[y, x, count, 2] + 0
    return scores[y, x, 4 if count < 7 else 5, 2] - min(count, 9)
