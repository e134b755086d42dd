"""A user's frames, as files or arrays, checked and with what their files state."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lightning_hdr.errors import naming, require
from lightning_hdr.files.colour import encoding_of, named_profile, to_linear
from lightning_hdr.files.exposures import read_exposures
from lightning_hdr.files.folders import RAW_SUFFIXES, natural_key
from lightning_hdr.files.images import as_rgb, finite, read_image, read_tags, upright
from lightning_hdr.files.raw import develop
from lightning_hdr.files.scenes import SceneFiles
from lightning_hdr.files.tags import Tags
from lightning_hdr.imaging.blocks import full_scale, thumbnail
from lightning_hdr.imaging.likeness import likeness
from lightning_hdr.imaging.response import Curve
from lightning_hdr.inputs.response import CURVES

MAX_FRAMES = 32
ESTIMATED = "the pixels (estimated, so the scale is a guess)"
_CODES = np.linspace(0, 1, 64)


class Bracket(NamedTuple):
    """Frames as they were given.

    Attributes:
        frames: (H, W, 3) uint8, uint16 or floats in [0, 1].
        names: One per frame.
        readings: What the stated exposures can mean, in stops; empty if none are stated.
        source: Where the exposures come from.
        stated: The response that the files state: `gamma`, `srgb`, `linear`, `profile`, or empty.
        profile_curve: The curve that `profile` stands for.
        matrix: (3, 3) from the frames' linear colours to Rec. 709, or None if they are that.
        developed: Whether the frames come from RAW files, and so clip at full scale.
        tags: Those of each frame's file; empty for arrays.
    """

    frames: list[np.ndarray]
    names: list[str]
    readings: list[list[float]]
    source: str = ESTIMATED
    stated: str = ""
    profile_curve: Curve | None = None
    matrix: np.ndarray | None = None
    developed: bool = False
    tags: Sequence[Tags] = ()

    def deep(self) -> bool:
        """Tell whether the frames have more than 8 bits."""
        return all(frame.dtype != np.uint8 for frame in self.frames)


def _check_count(names: Sequence[str], ev: Sequence[float] | None) -> None:
    listed = ", ".join([*names[:9], "..."] if len(names) > 10 else names) or "none"
    require(2 <= len(names) <= MAX_FRAMES, f"a bracket has 2 to {MAX_FRAMES} frames, not {len(names)} ({listed})")
    if ev is not None:
        require(len(ev) == len(names), f"{len(ev)} EVs are given for {len(names)} frames ({listed})")
        require(all(map(math.isfinite, ev)), "EVs must be finite")


def to_16_bits(frame: np.ndarray, white: float) -> np.ndarray:
    """Return a frame as uint16, with its clipping level `white` at 65535."""
    if frame.dtype == np.uint16 and white == 65535:
        return frame
    return np.rint(frame * np.float32(65535 / white)).clip(0, 65535).astype(np.uint16)


def _in_range(frame: np.ndarray, name: str, top: int) -> np.ndarray:
    """Return a frame as uint8, uint16 or floats in [0, 1], or refuse it; `top` is the bracket's highest count."""
    if frame.dtype in (np.uint8, np.uint16):
        return frame
    kinds = "frames are uint8, uint16 or floats from 0 to 1"
    # Noise takes a few samples a little below black. Far more means a range such as [-1, 1].
    require(np.mean(frame[::4, ::4] < -0.1) < 0.01, f"{name}: has many values far below 0; {kinds}")
    if frame.dtype.kind in "iu":  # Counts in a wide type: the bracket's highest says how many bits they have.
        counts = frame.clip(0)
        return counts.astype(np.uint16) if top <= 65535 else (counts / (2 ** top.bit_length() - 1)).astype(np.float32)
    frame = finite(frame)
    require(frame.max() <= 1.001, f"{name}: has values above 1; {kinds}")
    return frame


def _full_range(frames: list[np.ndarray]) -> list[np.ndarray]:
    """Stretch 8- to 14-bit data in 16-bit frames, known by their highest value."""
    if any(frame.dtype != np.uint16 or frame[::8, ::8].max() >= 2**14 for frame in frames):
        return frames
    top = max(int(frame.max()) for frame in frames)
    if top == 255:
        return [frame.astype(np.uint8) for frame in frames]
    return [to_16_bits(frame, top) for frame in frames] if top in (2**bits - 1 for bits in (10, 12, 14)) else frames


def bracket_of(frames: list[np.ndarray], names: list[str], ev: Sequence[float] | None) -> Bracket:
    """Check (H, W, C) frames and their stops, if given."""
    _check_count(names, ev)
    sizes = [f"{name} is {frame.shape[1]} x {frame.shape[0]}" for name, frame in zip(names, frames, strict=True)]
    require(len({frame.shape[:2] for frame in frames}) == 1, f"the frames differ in size: {', '.join(sizes)}")
    wide = [frame for frame in frames if frame.dtype.kind in "iu" and frame.dtype not in (np.uint8, np.uint16)]
    top = max((int(frame.max()) for frame in wide), default=0)
    checked = _full_range([_in_range(frame, name, top) for frame, name in zip(frames, names, strict=True)])
    bracket = Bracket(list(map(as_rgb, checked)), names, [])
    return bracket if ev is None else bracket._replace(readings=[[float(stop) for stop in ev]], source="the given EVs")


def _all_upright(frames: list[np.ndarray], tags: Sequence[Tags]) -> list[np.ndarray]:
    """Apply the orientation tags. A tilt sensor may tag one frame otherwise, so where they differ the pixels decide."""
    stated = [each.orientation for each in tags]
    votes = Counter([stated[len(stated) // 2], *stated[: len(stated) // 2], *stated[len(stated) // 2 + 1 :]])
    usual = votes.most_common(1)[0][0]
    if len(votes) > 1:
        small = list(map(thumbnail, frames))
        agreed = [upright(each, usual) for each, tag in zip(small, stated, strict=True) if tag == usual]

        def agreement(own: np.ndarray) -> float:
            nearest = min(agreed, key=lambda other: abs(other.mean() - own.mean()))
            return float(np.nan_to_num(likeness(own, nearest))) if own.shape == nearest.shape else -2.0

        stated = [
            max((usual, tag), key=lambda turn: agreement(np.ascontiguousarray(upright(each, turn))))
            for each, tag in zip(small, stated, strict=True)
        ]
    return [np.ascontiguousarray(upright(frame, turn)) for frame, turn in zip(frames, stated, strict=True)]


def _with_colour(bracket: Bracket) -> Bracket:
    """Note the response and the primaries that the files state.

    Frames stay in their own primaries where possible, since that is where each of their channels clips.
    """
    colours = [named_profile("adobergb") if tags.colour == "adobergb" else tags.colour for tags in bracket.tags]
    if not any(isinstance(colour, bytes) for colour in colours):
        return bracket._replace(stated=str(colours[0] or "") if len(set(colours)) == 1 else "")
    profiles = [colour if isinstance(colour, bytes) else named_profile("srgb") for colour in colours]
    encodings = []
    for name, profile in zip(bracket.names, profiles, strict=True):
        with naming(name):
            encodings.append(encoding_of(profile))
    first = encodings[0]
    if first and all(each and each.matches(first) for each in encodings):
        known = (name for name, curve in CURVES.items() if np.allclose(curve(_CODES), first.decode(_CODES), atol=1e-3))
        stated = next(known, "profile")
        return bracket._replace(
            stated=stated, profile_curve=first.decode if stated == "profile" else None, matrix=first.matrix
        )
    linear = (to_linear(frame / full_scale(frame), each) for frame, each in zip(bracket.frames, profiles, strict=True))
    return bracket._replace(frames=[to_16_bits(each.clip(0) ** (1 / 2.2), 1) for each in linear], stated="gamma")


def tagged_stops(tags: Sequence[Tags]) -> list[float] | None:
    """Return each frame's stops from time x ISO / f-number squared, or else from the bias; None if some have neither.

    An aperture or ISO that only some files state is taken to be the same in the others.
    """
    biases = [each.bias for each in tags if each.bias is not None]
    by_bias = biases if len(biases) == len(tags) and len(set(biases)) > 1 else None
    if not all(each.seconds for each in tags):
        return by_bias
    stops, complete = np.log2([each.seconds or 1 for each in tags]), True
    for field, power in (("iso", 1), ("f_number", -2)):
        values = [getattr(each, field) for each in tags]
        stated = [value for value in values if value]
        stops += power * np.log2([value or np.median(stated or [1]) for value in values])
        complete &= len(stated) == len(values) or len(set(stated)) < 2
    # Some editors copy one frame's time to all.
    return by_bias if by_bias and (np.ptp(stops) < 0.01 or not complete) else stops.tolist()


def _decode(paths: Sequence[Path]) -> tuple[list[np.ndarray], np.ndarray | None, bool]:
    """Return the stored frames, and for RAW files their colour matrix and True."""
    raw = [path.suffix.lower() in RAW_SUFFIXES for path in paths]
    require(all(raw) or not any(raw), "RAW files and developed images cannot be merged with each other")
    if all(raw):
        return *develop(paths), True
    return [read_image(path, turned=False) for path in paths], None, False


def read_bracket(files: SceneFiles, ev: Sequence[float] | None = None) -> Bracket:
    """Read a scene's frames. Exposures come from `ev`, or else from its text file, or else from EXIF."""
    names = [path.name for path in files.frames]
    _check_count(names, ev)
    tags = list(map(read_tags, files.frames))
    frames, matrix, developed = _decode(files.frames)
    bracket = bracket_of(_all_upright(frames, tags), names, ev)
    bracket = _with_colour(bracket._replace(tags=tags, matrix=matrix, developed=developed))
    if ev is not None:
        return bracket
    if files.exposures:
        listed = [path.name for path in sorted(files.frames, key=natural_key)]
        readings = [[stops[listed.index(name)] for name in names] for stops in read_exposures(files.exposures, listed)]
        return bracket._replace(readings=readings, source=files.exposures.name)
    if stops := tagged_stops(tags):
        levels = [frame[::8, ::8].mean() for frame in bracket.frames]
        placeholder = np.ptp(stops) < 0.01 and max(levels) > 1.1 * min(levels)
        return bracket if placeholder else bracket._replace(readings=[stops], source="EXIF")
    lacking = [name for name, each in zip(names, tags, strict=True) if not each.seconds]
    require(
        len(lacking) in (0, len(names)),
        f"{', '.join(lacking)}: has no EXIF exposure, unlike the other frames; leave it out, or give the EVs",
    )
    return bracket
