"""Split a folder that holds several brackets, as a camera's card does."""

import statistics
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lightning_hdr.errors import InputError
from lightning_hdr.files.images import read_image, read_tags
from lightning_hdr.files.scenes import SceneFiles
from lightning_hdr.files.tags import Tags
from lightning_hdr.imaging.blocks import thumbnail
from lightning_hdr.imaging.likeness import likeness
from lightning_hdr.inputs.bracket import MAX_FRAMES, tagged_stops

_BURST = 2.0  # Seconds between the frames of a camera's own bracket, at most; its clock counts whole seconds.
_LONG_PAUSE = 600.0  # Seconds after which the light has changed, whatever the exposures.
# The likeness of two frames below which they belong to two brackets:
_SAME_SHOT = 0.9  # where the exposures start again,
_SAME_VIEW = 0.75  # after a pause, or where an exposure lies among the earlier ones,
_UNRELATED = 0.5  # and anywhere.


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


def split_brackets(files: SceneFiles, ev: Sequence[float] | None) -> Split:
    """Group a folder's frames by their times, exposures and views.

    An exposure file, or an EV for each frame, makes the folder one bracket.
    """
    paths = files.frames
    if files.exposures or (ev is not None and len(ev) == len(paths)) or len(paths) < 4:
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

    def reason_to_part(group: list[int], index: int) -> str:
        covered, pause = [stops[each] for each in group], pauses[index - 1] if pauses else None
        restarts = _restarts(covered, stops[index : index + len(group)])
        paused = pause is not None and pause > 3 * usual_pause + _BURST
        if pause is not None and (pause > _LONG_PAUSE or (restarts and pause > usual_pause + 1)):
            return "their times"
        if restarts and len(paths) > MAX_FRAMES:
            return "their exposures"
        inside = len(group) > 1 and min(covered) - 0.25 < stops[index] < max(covered) + 0.25
        if pause is not None and pause <= _BURST and not inside and not restarts:
            return ""  # No need to decode anything.
        nearest = min(group, key=lambda each: abs(stops[each] - stops[index]))
        before, now = small(nearest), small(index)
        least = _SAME_SHOT if restarts else _SAME_VIEW if inside or paused else _UNRELATED
        relit = abs(stops[nearest] - stops[index]) < 0.1 and abs(now.mean() - before.mean()) > 0.15 * before.mean()
        other = before.shape != now.shape or likeness(before, now) < least or (restarts and relit)
        return "their views" if other else ""

    groups, reasons = [[0]], []
    for index in range(1, len(paths)):
        reason = reason_to_part(groups[-1], index)
        if reason:
            groups.append([])
            reasons.append(reason)
        groups[-1].append(index)
    return Split([[paths[index] for index in group] for group in groups], " and ".join(dict.fromkeys(reasons)))


def _restarts(covered: list[float], following: list[float]) -> bool:
    """Tell whether the next frames' stops repeat a bracket's steps, and do not just carry it further."""
    steps, again = np.diff(covered), np.diff(following)
    if not len(again) or np.ptp(covered) < 0.25 or not np.allclose(steps[: len(again)], again, rtol=0.15, atol=0.15):
        return False
    direction = np.sign(steps.sum())
    onward = (direction * steps > -0.1).all() and direction * (following[0] - covered[-1]) > -0.15
    return not onward
