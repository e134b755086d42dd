"""Split a folder that holds several brackets, as a camera's card does."""

import statistics
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lightning_hdr.errors import InputError
from lightning_hdr.files.images import read_image, read_tags
from lightning_hdr.files.tags import Tags
from lightning_hdr.imaging.blocks import thumbnail
from lightning_hdr.imaging.likeness import likeness
from lightning_hdr.inputs.bracket import MAX_FRAMES, tagged_stops

_BURST = 2.0  # Seconds between the frames of a camera's own bracket, at most; its clock counts whole seconds.
_LONG_PAUSE = 600.0  # Seconds after which the light has changed, whatever the exposures.
_SAME_VIEW = 0.75  # Likeness below which a frame that repeats an exposure starts a new bracket.
_UNRELATED = 0.3  # Likeness below which any frame does.


class Split(NamedTuple):
    """The brackets of a folder, and in words what parted them; that is empty for a single bracket."""

    brackets: list[list[Path]]
    reason: str = ""


def _pauses(tags: list[Tags]) -> list[float] | None:
    """Return the seconds between the end of each frame and the next one's start, if the files have times."""
    times = [each.taken for each in tags if each.taken]
    if len(times) < len(tags):
        return None
    # A camera may take as long again for a dark frame, which lowers the noise of a long exposure.
    busy = [2 * max(first.seconds or 0, second.seconds or 0) for first, second in pairwise(tags)]
    return [
        max(0, (end - start).total_seconds() - own) for (start, end), own in zip(pairwise(times), busy, strict=True)
    ]


def split_brackets(paths: list[Path]) -> Split:
    """Group a folder's frames, given in the order of their names, by their times, exposures and views."""
    if len(paths) < 4:
        return Split([paths])
    try:
        return _split(paths)
    except InputError:  # A damaged file is reported when its bracket is read.
        return Split([paths])


def _split(paths: list[Path]) -> Split:
    shots = [(read_tags(path), path) for path in paths]
    if all(tags.taken for tags, _ in shots):
        shots.sort(key=lambda shot: shot[0].taken or 0)
    tags, paths = [shot[0] for shot in shots], [shot[1] for shot in shots]

    @cache
    def small(index: int) -> np.ndarray:
        return thumbnail(read_image(paths[index], turned=False), 4096)

    pauses = _pauses(tags)
    usual_pause = statistics.median_low(pauses or [0])
    # Without exposures, the logarithm of the mean code stands in for the stops.
    stops = tagged_stops(tags) or [2.2 * float(np.log2(small(index).mean() + 1e-4)) for index in range(len(paths))]
    groups, reasons = [[0]], []
    for index in range(1, len(paths)):
        group, pause = groups[-1], pauses[index - 1] if pauses else None
        covered = [stops[each] for each in group]
        # A bracket of 0, -2, +2, -1, +1 also steps back inside its range, but never onto an exposure that it has.
        repeats = any(abs(stops[index] - each) < 0.25 for each in covered) and np.ptp(covered) > 0.5
        restarts = repeats and abs(stops[index] - stops[index - 1]) > 0.5
        reason = ""
        if pause is not None and (
            pause > _LONG_PAUSE or (pause > 3 * usual_pause + _BURST and _parts(covered, stops[index]))
        ):
            reason = "their times"
        elif restarts and (len(paths) > MAX_FRAMES or (pause is not None and pause > usual_pause + 1)):
            reason = "their exposures"
        elif repeats or pause is None or pause > _BURST:
            nearest = min(group, key=lambda each: abs(stops[each] - stops[index]))
            alike = likeness(small(nearest), small(index)) if small(nearest).shape == small(index).shape else -1
            inside = len(group) > 1 and min(covered) - 0.25 < stops[index] < max(covered) + 0.25
            reason = "their views" if alike < (_SAME_VIEW if inside else _UNRELATED) else ""
        if reason:
            groups.append([])
            reasons.append(reason)
        groups[-1].append(index)
    if sum(len(group) > 1 for group in groups) < 2 and "their views" not in reasons:
        return Split([paths])  # One view, with a frame taken late or taken again.
    return Split([[paths[index] for index in group] for group in groups], " and ".join(dict.fromkeys(reasons)))


def _parts(covered: list[float], following: float) -> bool:
    """Tell whether a pause parts two brackets: the one before is complete, and the next frame does not extend it."""
    steps = np.diff(covered)
    onward = len(steps) > 0 and (np.sign(steps) == np.sign(following - covered[-1])).all()
    return np.ptp(covered) > 0.5 and not onward
