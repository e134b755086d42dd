"""Whether an unwrapped image can be believed."""

from torch import Tensor

from lightning_hdr.contracts import Estimate, ModuloSample
from lightning_hdr.errors import require
from lightning_hdr.imaging.modulo import rollovers

UNSURE = 0.5
"""The confidence below which a pixel counts as unsure."""

_MOSTLY_A_GUESS = 0.5
_TELLING_SHARE = 1e-3  # Of the samples. Less than this is a few lamps, which any depth gets wrong.
_PILED_UP = 4


def unsure_share(estimate: Estimate) -> float | None:
    """Return the share of the pixels that are unsure, if the method gives a confidence."""
    confidence = estimate.maps.get("confidence")
    return None if confidence is None else (confidence < UNSURE).float().mean().item()


def check_confidence(estimate: Estimate) -> None:
    """Refuse a result that is mostly a guess."""
    share = unsure_share(estimate) or 0
    require(
        share <= _MOSTLY_A_GUESS,
        f"{share:.0%} of the result is a guess, as when nearly all of an image rolls over; --force gives it anyway",
    )


def check_depth(hdr: Tensor, sample: ModuloSample) -> None:
    """Refuse a result that does not end where its bit depth does.

    Brighter samples are rarer, and those past the range all hold its peak. So other values piled up in the last period
    show that the scene goes on beyond it.
    """
    peak = int(sample.peak)
    bits = peak.bit_length()
    top = peak // sample.period
    if top < 3:
        return
    counts = rollovers(hdr[hdr < peak], sample.period).long().clamp(0, top).bincount(minlength=top + 1).tolist()
    require(
        counts[top] <= max(_TELLING_SHARE * hdr.numel(), _PILED_UP * counts[top - 1]),
        f"the scene goes on beyond {peak}, so it has more than {bits} bits: raise --bits, or give --force",
    )
