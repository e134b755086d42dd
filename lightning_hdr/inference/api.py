"""`lightning_hdr.unwrap`, `lightning_hdr.merge` and `lightning_hdr.expand`.

Arrays are height x width x channels and tensors channels x height x width; grey images may have two
dimensions. A tensor gives a tensor on its own device. An array or a path gives a float32 array.
"""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from lightning_hdr.contracts import Estimate, Method
from lightning_hdr.errors import InputError, require
from lightning_hdr.files.images import as_image
from lightning_hdr.files.scenes import SceneFiles, frame_files, scene_files
from lightning_hdr.files.sensor_tags import Sensor
from lightning_hdr.imaging.mosaic import Pattern
from lightning_hdr.inference.catalogue import FOR_MOSAICS
from lightning_hdr.inference.methods import MethodSource, Precision, method_for
from lightning_hdr.inference.plausibility import check_confidence, check_depth
from lightning_hdr.inputs.bracket import bracket_of, read_bracket
from lightning_hdr.inputs.calibration import Response, calibrate
from lightning_hdr.inputs.cards import split_brackets
from lightning_hdr.inputs.merging import Scale, prepare
from lightning_hdr.inputs.modulo import Recording, read_recording, read_stream, recording_of
from lightning_hdr.inputs.photo import photo_sample, read_photo

Image: TypeAlias = np.ndarray | Tensor | str | os.PathLike[str]


def _array(image: Any, fourth: bool = False) -> np.ndarray:
    if not isinstance(image, Tensor):
        return as_image(np.asarray(image), fourth)
    channels_first = image.ndim == 2 or (image.ndim == 3 and len(image) in (1, 3, 4))
    require(channels_first, f"expected a tensor of 1 or 3 channels x height x width, got shape {tuple(image.shape)}")
    tensor = image.detach().cpu()
    array = (tensor.float() if tensor.is_floating_point() else tensor).numpy()
    return as_image(array.transpose(1, 2, 0) if array.ndim == 3 else array, fourth)


def _like(given: Any, estimate: Estimate, with_maps: bool) -> Any:
    """Return the first image of an estimate in the caller's kind of container."""
    hdr = estimate.hdr[0]
    hdr = hdr[0] if getattr(given, "ndim", 3) == 2 and len(hdr) == 1 else hdr

    def convert(image: Tensor) -> Any:
        if isinstance(given, Tensor):
            return image.to(given.device)
        return (image.permute(1, 2, 0) if image.ndim == 3 else image).contiguous().cpu().numpy()

    if with_maps:
        return convert(hdr), {name: convert(values[0].float()) for name, values in estimate.maps.items()}
    return convert(hdr)


def _device(given: Any, device: str | torch.device | None) -> str | torch.device | None:
    return given.device if device is None and isinstance(given, Tensor) and given.is_cuda else device


def default_unwrapper(recording: Recording, device: str | torch.device | None, precision: Precision) -> Method:
    """Return the shipped network that suits a recording."""
    return method_for("unwrap", FOR_MOSAICS if recording.sample.modulo.shape[1] == 4 else None, device, precision)


def unwrap_checked(method: Method, recording: Recording, force: bool = False) -> Estimate:
    """Run a method on a recording's sample. Unless forced, refuse a result that cannot be believed."""
    estimate = method(recording.sample)
    if not force:
        check_confidence(estimate, recording.sample.period)
        if not recording.depth_is_known and "confidence" in estimate.maps:  # Other methods' errors would mislead it.
            check_depth(estimate.hdr, recording.sample)
    return estimate


def unwrap(
    image: Image,
    bits: int | None = None,
    sensor_bits: int | None = None,
    *,
    bayer: Pattern | None = None,
    force: bool = False,
    method: MethodSource | None = None,
    device: str | torch.device | None = None,
    precision: Precision = "auto",
    with_maps: bool = False,
) -> Any:
    """Return the HDR image, in sensor counts, of a modulo image.

    Args:
        image: Whole counts in [0, 2 ** sensor_bits), or their file. A `.dat` spike stream gives spikes per pixel.
        bits: Depth of the HDR image, at most 16. The default is what the file states, or 12.
        sensor_bits: Depth of the modulo sensor. The default is what the file states, or 8.
        bayer: The colours of a mosaic's top left four samples, row by row. The result is then a mosaic too.
        force: Whether to return a result that is mostly a guess, or whose pixels contradict these settings.
        method: Anything that `load_method` takes; the default is `jumpnet`, and `jumpnet-quick` for a mosaic.
        device: The default is a GPU if there is one.
        precision: `float32` turns half precision off.
        with_maps: Whether to return a pair: the image, and the method's maps by name.

    Raises:
        InputError: The image or a setting cannot be used.

    Example:
        >>> ramp = np.tile(np.arange(100, 400, 3), (40, 1))
        >>> float(unwrap(ramp % 256, method="mrf").max())
        397.0
    """
    device = _device(image, device)
    chosen = None if method in (None, "") else method_for("unwrap", method, device, precision)
    sensor = Sensor(bits, sensor_bits, bayer)
    if not isinstance(image, str | os.PathLike):
        recording = recording_of(_array(image, fourth=True), sensor, force)
    elif Path(image).suffix.lower() == ".dat":
        recording = read_stream(Path(image), bits)
    else:
        recording = read_recording(Path(image), sensor, force)
    hdr, maps = unwrap_checked(chosen or default_unwrapper(recording, device, precision), recording, force)
    return _like(image, Estimate(recording.finish(hdr), maps), with_maps)


def expand(
    photo: Image,
    *,
    method: MethodSource | None = None,
    device: str | torch.device | None = None,
    precision: Precision = "auto",
    with_maps: bool = False,
) -> Any:
    """Guess the linear HDR image of one ordinary photograph. 1 is the photograph's white, and highlights go above it.

    Args:
        photo: Coded values (uint8, uint16 or floats in [0, 1]), or their file.
        method: Anything that `load_method` takes; the default is `hdrcnn`.
        device: The default is a GPU if there is one.
        precision: `float32` turns half precision off.
        with_maps: Whether to return a pair: the image, and the method's maps by name.

    Raises:
        InputError: The photograph or a setting cannot be used.
    """
    run = method_for("expand", method, _device(photo, device), precision)
    sample = read_photo(Path(photo)) if isinstance(photo, str | os.PathLike) else photo_sample(_array(photo))
    return _like(photo, run(sample), with_maps)


def _one_bracket(folder: Path, ev: Sequence[float] | None) -> SceneFiles:
    files = scene_files(folder)
    brackets, reason = split_brackets(files, ev)
    if len(brackets) > 1:
        starts = ", ".join(frames[0].name for frames in brackets)
        raise InputError(
            f"{folder}: by {reason}, its frames are {len(brackets)} brackets, from {starts}; give the files of one"
        )
    return files


def merge(
    frames: Sequence[Image] | Image,
    ev: Sequence[float] | None = None,
    reference: int | None = None,
    *,
    response: Response = "auto",
    scale: Scale = "shortest",
    method: MethodSource | None = None,
    device: str | torch.device | None = None,
    precision: Precision = "auto",
    with_maps: bool = False,
) -> Any:
    """Return the linear Rec. 709 image of a bracket.

    Args:
        frames: Two to 32 frames in any order (uint8, uint16 or floats in [0, 1]), their files, or their folder.
        ev: Stops of each frame; higher is brighter. The default is the folder's exposure file, then EXIF, and
            last an estimate from the pixels, with a warning.
        reference: Index, in the given order, of the frame whose pose is kept; the default is the middle exposure.
        response: How the frames are coded: `gamma` 2.2, `srgb`, `linear`, a curve to `recover`, or `auto` to decide.
        scale: With `shortest`, 1 is where the darkest frame clips. With `reference`, the image is as bright as the
            reference frame, and its highlights go above 1.
        method: Anything that `load_method` takes; the default is `flowmerge`.
        device: The default is a GPU if there is one.
        precision: `float32` turns half precision off.
        with_maps: Whether to return a pair: the image, and the method's maps by name.

    Raises:
        InputError: The frames or a setting cannot be used.
    """
    given: list[Any] = [frames] if isinstance(frames, str | os.PathLike) else list(frames)
    require(given, "no frames are given")
    run = method_for("merge", method, _device(given[0], device), precision)
    if all(isinstance(each, str | os.PathLike) for each in given):
        paths = [Path(each) for each in given]
        bracket = read_bracket(
            _one_bracket(paths[0], ev) if len(paths) == 1 and not paths[0].is_file() else frame_files(paths), ev
        )
    else:
        bracket = bracket_of([_array(each) for each in given], [f"frame {index}" for index in range(len(given))], ev)
    calibration = calibrate(bracket, response)
    if not bracket.readings:
        stops = ", ".join(f"{stop:.2f}" for stop in calibration.stops)
        warnings.warn(
            f"no exposures are given: estimated {stops} stops from the pixels, so the scale is a guess", stacklevel=2
        )
    prepared = prepare(bracket, calibration, reference, scale)
    hdr, maps = run(prepared.sample)
    return _like(given[0], Estimate(prepared.finish(hdr), maps), with_maps)
