"""The one image writer. Arrays are height x width x channels, grey or RGB."""

import os
from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np
import OpenImageIO as oiio

from lightning_hdr.errors import InputError
from lightning_hdr.files.atomic import atomic
from lightning_hdr.files.colour import REC709, linear_profile
from lightning_hdr.files.images import as_rgb, read_image
from lightning_hdr.files.tags import SOFTWARE, utf8_name

_ROOM = bytes(2**16)  # More than a file system's block.


def _spec(pixels: np.ndarray, suffix: str, credits: Mapping[str, str] | None) -> oiio.ImageSpec:
    height, width, channels = pixels.shape
    spec = oiio.ImageSpec(width, height, channels, str(pixels.dtype).replace("float32", "float"))
    spec["compression"] = "zip:1"
    if channels == 1:
        spec.channelnames = ("Y",)
    if credits is None:
        return spec
    for name, text in {**credits, "Software": SOFTWARE}.items():
        spec[name] = text
    if taken := credits.get("Exif:DateTimeOriginal"):
        spec["DateTime"] = taken
    if suffix == ".exr":
        spec.attribute("chromaticities", "float[8]", REC709)
    elif suffix in (".tif", ".tiff"):
        spec.attribute("ICCProfile", f"uint8[{len(linear_profile())}]", np.frombuffer(linear_profile(), np.uint8))
    return spec


def _check_whole(path: Path) -> None:
    """Raise unless a file has been written to its end. OpenImageIO and NumPy report success when the disk fills."""
    size = path.stat().st_size
    with path.open("ab") as file:  # A file that was cut short cannot grow.
        file.write(_ROOM)
    os.truncate(path, size)
    read_image(path)  # In case room has been freed since.


def write_image(
    path: Path, pixels: np.ndarray, credits: Mapping[str, str] | None = None, description: str = ""
) -> None:
    """Write (H, W, C) uint8, uint16 or float32 pixels at that precision, whole or not at all.

    Args:
        path: The suffix gives the format.
        pixels: Grey or RGB.
        credits: For a linear Rec. 709 result: text tags, by OpenImageIO's names. EXR and TIFF files keep them, and
            then also state their primaries.
        description: Text for the header, which `Tags.description` gives back.
    """
    pixels = np.ascontiguousarray(as_rgb(pixels).clip(0) if path.suffix == ".hdr" else pixels)
    try:
        with atomic(path) as partial:
            if path.suffix == ".png" and not description:  # Encoded in memory, so Python itself notices a full disk.
                partial.write_bytes(cv2.imencode(".png", pixels[..., ::-1])[1].data)
                return
            if path.suffix == ".npy":
                np.save(partial, pixels)
            else:
                file, spec = oiio.ImageOutput.create(partial.name), _spec(pixels, path.suffix, credits)
                if description:
                    spec["ImageDescription"] = description
                with utf8_name(partial) as name:
                    if not (file.open(name, spec) and file.write_image(pixels) and file.close()):
                        raise OSError(file.geterror())
            _check_whole(partial)
    except (InputError, OSError) as error:
        cause = getattr(error, "strerror", None) or "is the disk full?"
        raise OSError(f"{path}: cannot be written: {cause}") from error
