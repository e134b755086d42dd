"""A user's ordinary photograph, as a file or an array, to a `PhotoSample`."""

from pathlib import Path

import numpy as np
import torch

from lightning_hdr.contracts import PhotoSample
from lightning_hdr.errors import naming, require
from lightning_hdr.files.colour import to_linear
from lightning_hdr.files.folders import RAW_SUFFIXES
from lightning_hdr.files.images import as_rgb, finite, read_image, read_tags
from lightning_hdr.imaging.blocks import full_scale
from lightning_hdr.imaging.tone import GAMMA

_PEAK = 65504.0  # A user's result is not cut to any range, but stays within half floats.


def photo_sample(image: np.ndarray) -> PhotoSample:
    """Return an (H, W, 1 or 3) coded photograph as a batch of one: uint8, uint16, or floats in [0, 1]."""
    is_float = image.dtype.kind == "f"
    require(is_float or image.dtype in (np.uint8, np.uint16), f"expected uint8, uint16 or floats, got {image.dtype}")
    coded = finite(image) / np.float32(full_scale(image))
    require(
        coded.max() <= 1.001,
        f"its values reach {coded.max():g}, but a photograph in floats ends at 1; it may be HDR already",
    )
    photo = torch.from_numpy(np.ascontiguousarray(coded.clip(max=1).transpose(2, 0, 1)))[None]
    return PhotoSample(photo, torch.full((1, 1, 1, 1), _PEAK))


def read_photo(path: Path) -> PhotoSample:
    """Read a photograph. One with an ICC profile, or with linear values, is coded with gamma 2.2 in Rec. 709 first."""
    with naming(path):
        pixels, colour = read_image(path), read_tags(path).colour
        sample = photo_sample(pixels)
        if isinstance(colour, bytes):
            linear = to_linear(as_rgb(sample.photo[0].permute(1, 2, 0).contiguous().numpy()), colour)
            return photo_sample(finite(linear).clip(max=1) ** (1 / GAMMA))
        is_linear = colour == "linear" or path.suffix.lower() in RAW_SUFFIXES
        return sample._replace(photo=sample.photo ** (1 / GAMMA)) if is_linear else sample
