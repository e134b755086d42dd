"""Whether an unwrapped image can be believed."""

import torch
from torch import Tensor

from lightning_hdr.contracts import Estimate, ModuloSample
from lightning_hdr.errors import require

UNSURE = 0.5
"""The confidence below which a pixel counts as unsure."""

_MOSTLY_A_GUESS = 0.5
_NEARLY_ALL_ROLLED = 0.85
_GUESS_WITHOUT_GROUND = 0.3  # Validation images past these two shares have 28 to 70% of their counts wrong.
_LEAST_DROPS = 30
_DROPS_BY_ERROR = 0.4  # Per clipped sample. At the true depth, validation images have at most 0.13.


def unsure_share(estimate: Estimate) -> float | None:
    """Return the share of the pixels that are unsure, if the method gives a confidence."""
    confidence = estimate.maps.get("confidence")
    return None if confidence is None else (confidence < UNSURE).float().mean().item()


def check_confidence(estimate: Estimate, period: int) -> None:
    """Refuse a result that is mostly a guess."""
    share = unsure_share(estimate) or 0
    # With hardly any part that did not roll over, even the sure pixels are often off by a common period.
    lacks_ground = (estimate.hdr >= period).float().mean() > _NEARLY_ALL_ROLLED
    require(
        share <= (_GUESS_WITHOUT_GROUND if lacks_ground else _MOSTLY_A_GUESS),
        f"{share:.0%} of the result is a guess, as when nearly all of an image rolls over; --force gives it anyway",
    )


def check_depth(hdr: Tensor, sample: ModuloSample) -> None:
    """Refuse a result that still rolls over in the last period of its bit depth.

    At the true depth, a smooth surface that rises through the last period ends in a flat, clipped area. If it drops
    to the start of that period again, the scene goes on. Lamps with sharp edges show neither.
    """
    peak = int(sample.peak)
    last = hdr.where((hdr > peak - sample.period) & (hdr < peak), torch.nan)
    drops = sum(int((last.diff(dim=axis).abs() > sample.period / 2).sum()) for axis in (-1, -2))
    require(
        drops < max(_LEAST_DROPS, _DROPS_BY_ERROR * int((hdr == peak).sum())),
        f"the scene goes on beyond {peak}, so it has more than {peak.bit_length()} bits: raise --bits, or give --force",
    )
