"""Whether two photographs show one view, whatever their exposures."""

import cv2
import numpy as np

_SIDE = 32  # At this size, a hand-held camera's shake and people who move change little.


def _ranks(image: np.ndarray) -> np.ndarray:
    """Return each value's rank; equal values share their mean rank."""
    ordered = np.sort(image, None)
    return (ordered.searchsorted(image.ravel()) + ordered.searchsorted(image.ravel(), "right")) / 2


def likeness(first: np.ndarray, second: np.ndarray) -> float:
    """Return the rank correlation of two (h, w) grey thumbnails: near 1 for one view, and NaN if either is blank.

    What is clipped or black in one frame is levelled in the other too, so that exposure plays no part.
    """
    small = [
        (cv2.resize(each, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA) * 1023).round() for each in (first, second)
    ]
    lowest = max(np.mean(each <= each.min() + 2) for each in small)
    highest = min(np.mean(each < each.max() - 2) for each in small)
    if highest - lowest < 0.1:
        return np.nan
    ranks = [_ranks(each).clip(lowest * _SIDE**2, highest * _SIDE**2) for each in small]
    return float(np.corrcoef(ranks[0], ranks[1])[0, 1])
