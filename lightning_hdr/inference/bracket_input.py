"""A user's frames, as files or arrays, to a `BracketSample`."""

import math
from collections.abc import Sequence
from typing import NamedTuple, get_args

import cv2
import numpy as np
import torch

from lightning_hdr.contracts import BracketSample
from lightning_hdr.errors import naming, require, unknown
from lightning_hdr.files.exposures import read_exposures
from lightning_hdr.files.folders import HDR_SUFFIXES, RAW_SUFFIXES, natural_key
from lightning_hdr.files.images import as_rgb, finite, read_exif_exposure, read_image
from lightning_hdr.files.scenes import SceneFiles
from lightning_hdr.imaging.response import above_black, decode_srgb, recover_response
from lightning_hdr.imaging.tone import GAMMA
from lightning_hdr.inference.calibration import Calibration, Response, calibrate, white_level

MAX_FRAMES = 9
_FOG = 0.025  # A coded black level above this is fog, and twice as much above the fog is still unreliable.
ESTIMATED = "the pixels (estimated)"


class Bracket(NamedTuple):
    """Frames as they were given.

    Attributes:
        frames: (H, W, C) uint8, uint16 or floats in [0, 1].
        names: One per frame.
        readings: What the stated exposures can mean, in stops; empty if none are stated.
        source: Where the exposures come from.
        linear: Whether the file type says that the values are linear.
    """

    frames: list[np.ndarray]
    names: list[str]
    readings: list[list[float]]
    source: str = ESTIMATED
    linear: bool = False


def _check_count(names: Sequence[str], ev: Sequence[float] | None) -> None:
    listed = ", ".join(names) or "none"
    require(2 <= len(names) <= MAX_FRAMES, f"a bracket has 2 to {MAX_FRAMES} frames, not {len(names)} ({listed})")
    if ev is not None:
        require(len(ev) == len(names), f"{len(ev)} EVs are given for {len(names)} frames ({listed})")
        require(all(map(math.isfinite, ev)), "EVs must be finite")


def to_16_bits(frame: np.ndarray, white: float) -> np.ndarray:
    """Return a frame as uint16, with its clipping level `white` at 65535."""
    return np.rint(frame * np.float32(65535 / white)).clip(max=65535).astype(np.uint16)


def _full_range(frames: list[np.ndarray], names: list[str]) -> list[np.ndarray]:
    """Stretch 8- to 14-bit data in 16-bit frames, known by where the frames clip."""
    if any(frame.dtype != np.uint16 or frame[::8, ::8].max() >= 2**14 for frame in frames):
        return frames
    top = max(int(frame.max()) for frame in frames)
    if top in (2**bits - 1 for bits in (8, 10, 12, 14)):
        return [to_16_bits(frame, top) for frame in frames]
    require(
        top >= 2**14 or top == 0, f"{', '.join(names)} reach only {top} of 65535: scale them so that they clip at 65535"
    )
    return frames


def bracket_of(frames: list[np.ndarray], names: list[str], ev: Sequence[float] | None) -> Bracket:
    """Check (H, W, C) frames and their stops, if given."""
    _check_count(names, ev)
    sizes = [f"{name} is {frame.shape[1]} x {frame.shape[0]}" for name, frame in zip(names, frames, strict=True)]
    require(len({frame.shape[:2] for frame in frames}) == 1, f"the frames differ in size: {', '.join(sizes)}")
    checked = [frame if frame.dtype in (np.uint8, np.uint16) else finite(frame) for frame in frames]
    for name, frame in zip(names, checked, strict=True):
        in_range = frame.dtype.kind == "u" or frame.max() <= 1.001
        require(in_range, f"{name}: has values above 1; frames are uint8, uint16 or floats from 0 to 1")
    bracket = Bracket([as_rgb(frame) for frame in _full_range(checked, names)], names, [])
    return bracket if ev is None else bracket._replace(readings=[[float(stop) for stop in ev]], source="the given EVs")


def read_bracket(files: SceneFiles, ev: Sequence[float] | None = None) -> Bracket:
    """Read a scene's frames. Exposures come from `ev`, or else from its text file, or else from EXIF."""
    names = [path.name for path in files.frames]
    _check_count(names, ev)
    bracket = bracket_of([read_image(path) for path in files.frames], names, ev)
    bracket = bracket._replace(linear=all(path.suffix.lower() in RAW_SUFFIXES | HDR_SUFFIXES for path in files.frames))
    if ev is not None:
        return bracket
    if files.exposures:
        listed = [path.name for path in sorted(files.frames, key=natural_key)]
        readings = [[stops[listed.index(name)] for name in names] for stops in read_exposures(files.exposures, listed)]
        return bracket._replace(readings=readings, source=files.exposures.name)
    exif = [read_exif_exposure(path) for path in files.frames]
    stops = [math.log2(exposure) for exposure in exif if exposure]
    lacking = ", ".join(name for name, exposure in zip(names, exif, strict=True) if not exposure)
    require(
        not stops or not lacking,
        f"{lacking}: has no EXIF exposure, unlike the other frames; leave it out, or give the EVs",
    )
    return bracket._replace(readings=[stops], source="EXIF") if stops else bracket


def calibration_of(bracket: Bracket, response: Response = "auto") -> Calibration:
    """Return the bracket's checked exposures and response."""
    if response not in get_args(Response):
        raise unknown("response", response, get_args(Response))
    with naming(f"exposures from {bracket.source}"):
        return calibrate(
            bracket.frames,
            bracket.names,
            bracket.readings,
            "linear" if bracket.linear and response == "auto" else response,
        )


def _recoding(calibration: Calibration) -> np.ndarray:
    """Return (3, 65536) tables from each channel's 16-bit code to gamma 2.2."""
    values = above_black(np.linspace(0, 1, 2**16), calibration.black[:, None])
    if calibration.response == "recover":
        values = recover_response(calibration.levels, list(np.diff(calibration.stops)), values)
    elif calibration.response == "srgb":
        values = decode_srgb(values)
    return (values ** (1 / GAMMA)).astype(np.float32)


def to_sample(bracket: Bracket, calibration: Calibration, reference: int | None = None) -> BracketSample:
    """Return the frames darkest first and recoded to gamma 2.2; `reference` counts in the given order."""
    order, count = calibration.order, len(bracket.frames)
    require(
        reference is None or 0 <= reference < count, f"the reference must be from 0 to {count - 1}, not {reference}"
    )
    tables = None if calibration.response == "gamma" else _recoding(calibration)
    frames = np.empty((count, 3, *bracket.frames[0].shape[:2]), np.float32)
    for planes, frame in zip(frames, (bracket.frames[index] for index in order), strict=True):
        for colour, channel in enumerate(cv2.split(np.ascontiguousarray(frame))):
            if tables is None:
                np.divide(channel, np.float32(white_level(frame)), out=planes[colour]).clip(max=1, out=planes[colour])
            else:
                tables[colour].take(to_16_bits(channel, white_level(frame)), out=planes[colour], mode="clip")
    exposures = 2 ** torch.tensor([calibration.stops], dtype=torch.float32)
    pose = count // 2 if reference is None else order.index(reference)
    toe = 0.0
    if tables is not None and calibration.black.max() > _FOG:
        toe = float(tables[1, int((calibration.black[1] + 2 * _FOG) * 65535)]) ** GAMMA
    return BracketSample(torch.from_numpy(frames)[None], exposures, pose, toe=toe)
