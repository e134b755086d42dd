"""The one image reader. Arrays are height x width x channels, grey or RGB."""

from pathlib import Path
from typing import Any

import numpy as np
import OpenImageIO as oiio

from lightning_hdr.errors import InputError, naming, require
from lightning_hdr.files.colour import REC709, rgb_to_xyz, to_linear
from lightning_hdr.files.folders import RAW_SUFFIXES
from lightning_hdr.files.raw import develop, raw_tags
from lightning_hdr.files.tags import Tags, check_size, opened, tags_of
from lightning_hdr.imaging.blocks import full_scale

_INTEGERS = ("uint8", "uint16", "uint", "int8", "int16", "int")
_NOT_RGB = {5: "CMYK", 8: "Lab", 9: "Lab", 10: "Lab"}  # By TIFF's PhotometricInterpretation.


def _colour_channels(names: tuple[str, ...]) -> list[int]:
    """Pick RGB, or else the grey channel, by name; a layer's prefix counts only if need be."""
    for labels in ([name.upper() for name in names], [name.rpartition(".")[2].upper() for name in names]):
        for wanted in ("RGB", "Y"):
            if set(wanted) <= set(labels):
                return [labels.index(name) for name in wanted]
    colours = [index for index, name in enumerate(names) if name != "A"]
    require(len(colours) in (1, 3), f"its channels ({', '.join(names)}) are neither RGB nor grey")
    return colours


def _display_window(pixels: np.ndarray, spec: Any) -> np.ndarray:
    """Place the data window in the display window; what it does not cover is black."""
    if spec.roi == spec.roi_full:
        return pixels
    check_size(spec.full_height, spec.full_width)
    shown = np.zeros((spec.full_height, spec.full_width, pixels.shape[2]), pixels.dtype)
    both = oiio.intersection(spec.roi, spec.roi_full)
    if both.width > 0 and both.height > 0:
        inside, source = (
            np.s_[
                both.ybegin - window.ybegin : both.yend - window.ybegin,
                both.xbegin - window.xbegin : both.xend - window.xbegin,
            ]
            for window in (spec.roi_full, spec.roi)
        )
        shown[inside] = pixels[source]
    return shown


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Apply an EXIF orientation, 1 to 8."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def finite(pixels: np.ndarray) -> np.ndarray:
    """Return float32 with NaN and negative samples at 0, and +infinity at the highest finite one."""
    pixels = pixels.astype(np.float32, copy=False)
    if pixels.min() >= 0 and np.isfinite(pixels.max()):
        return pixels
    highest = pixels.max(where=np.isfinite(pixels), initial=0)
    return np.nan_to_num(pixels, nan=0, posinf=highest, neginf=0).clip(0)


def _dither_rgbe(pixels: np.ndarray) -> np.ndarray:
    """Spread values over their RGBE step, whose size would tell an unwrapper the brightness."""
    brightest = pixels.max(-1, keepdims=True)
    step = np.ldexp(np.float32(1), np.frexp(brightest)[1] - 8) * (brightest > 0)
    return pixels + step * np.random.default_rng(0).random(pixels.shape, np.float32)


def _check_tiff(file: Any) -> None:
    """Refuse a TIFF whose first page would be misread as the image."""
    spec = file.spec()
    space = _NOT_RGB.get(spec.get_int_attribute("tiff:PhotometricInterpretation", 0))
    require(not space, f"its colours are {space}: save it as RGB")
    require(spec.depth == 1, "it is a volume: save each slice as a file of its own")
    size = spec.width, spec.height
    # A smaller second page is a thumbnail.
    several = file.seek_subimage(1, 0) and file.spec().width >= size[0] and file.spec().height >= size[1]
    require(not several, "it has several pages: save each as a file of its own")
    file.geterror()
    file.seek_subimage(0, 0)


def _decode(path: Path, dither: bool, turned: bool, counts: bool, fourth: bool) -> np.ndarray:
    with opened(path) as file:
        kind = file.format_name()
        if kind == "tiff":
            _check_tiff(file)
        spec = file.spec()
        check_size(spec.height, spec.width)
        channels = _colour_channels(spec.channelnames)
        if fourth and spec.nchannels == 4 and channels == [0, 1, 2]:
            channels.append(3)
        stored = str(spec.format) if kind != "openexr" and str(spec.format) in _INTEGERS else "float"
        pixels = file.read_image(0, 0, min(channels), max(channels) + 1, stored)
        if pixels is None or file.has_error:  # A truncated JPEG comes back padded with grey.
            file.geterror()
            raise InputError("the image is truncated or damaged")
    if counts and pixels.dtype.kind == "u":  # OpenImageIO stretches packed samples to the whole of their type.
        pixels >>= max(0, 8 * pixels.itemsize - spec.get_int_attribute("oiio:BitsPerSample", 32))
    if channels != list(range(channels[0], channels[0] + len(channels))):
        pixels = pixels[..., np.subtract(channels, min(channels))]
    if kind == "openexr":
        pixels = _display_window(pixels, spec)
        primaries = spec.getattribute("chromaticities")
        if primaries and len(channels) == 3 and not np.allclose(primaries, REC709, atol=1e-3):
            matrix = np.linalg.solve(rgb_to_xyz(REC709), rgb_to_xyz(primaries))
            pixels = np.nan_to_num(pixels, posinf=finite(pixels).max(), neginf=0) @ np.float32(matrix.T)
    if kind == "hdr" and dither:
        pixels = _dither_rgbe(pixels)
    return upright(pixels, spec.get_int_attribute("Orientation", 1) if turned else 1)


def _load_array(path: Path, fourth: bool) -> np.ndarray:
    try:
        mapped = np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise InputError("not a whole NumPy array of numbers") from error
    return np.array(as_image(mapped, fourth))


def as_image(array: np.ndarray, fourth: bool = False) -> np.ndarray:
    """Check an array's shape and type, and return it as (H, W, 1 or 3); a fourth channel stays only if asked."""
    require(array.dtype.kind in "uif", f"expected numbers, got {array.dtype}")
    array = array[..., None] if array.ndim == 2 else array
    require(
        array.ndim == 3 and array.shape[2] in (1, 3, 4) and array.size,
        f"expected height x width x 1 or 3 channels, got shape {array.shape}",
    )
    check_size(*array.shape[:2])
    return array if fourth else array[..., :3]


def _in_rec709(path: Path) -> np.ndarray:
    """Return one RAW file as linear uint16."""
    (frame,), matrix = develop([path])
    return frame if matrix is None else (frame @ np.float32(matrix.T)).round().clip(0, 65535).astype(np.uint16)


def read_image(
    path: Path, dither: bool = False, turned: bool = True, counts: bool = False, fourth: bool = False
) -> np.ndarray:
    """Return a file's stored values, without alpha, as (H, W, 1 or 3).

    Integer files keep their type. Floats may hold any value: see `finite`.

    Args:
        path: The file; its content decides the format, but for RAW files and `.npy`.
        dither: Whether to hide the quantisation steps of Radiance files.
        turned: Whether to apply the orientation tag.
        counts: Whether samples of, say, 10 bits keep their values. Otherwise they are stretched to 16 bits.
        fourth: Whether a fourth channel is kept, since it may be no alpha.
    """
    with naming(path):
        require(path.is_file(), "no such file")
        require(path.stat().st_size, "the file is empty")
        if path.suffix.lower() == ".npy":
            return _load_array(path, fourth)
        if path.suffix.lower() in RAW_SUFFIXES:
            return upright(_in_rec709(path), raw_tags(path).orientation if turned else 1)
        return np.ascontiguousarray(_decode(path, dither, turned, counts, fourth))


def read_tags(path: Path) -> Tags:
    """Return what a file's header states."""
    with naming(path):
        require(path.is_file(), "no such file")
        if path.suffix.lower() == ".npy":
            return Tags()
        if path.suffix.lower() in RAW_SUFFIXES:
            return raw_tags(path)
        with opened(path) as file:
            return tags_of(file)


def read_hdr(path: Path, dither: bool = False) -> np.ndarray:
    """Return a file of linear values as (H, W, 3) float32, finite and not negative. An ICC profile is applied."""
    pixels, tags = read_image(path, dither), read_tags(path)
    require(pixels.dtype != np.uint8, f"{path}: has 8 bits a sample, so it is no linear HDR image")
    linear, white = as_rgb(finite(pixels)), np.float32(full_scale(pixels))
    if isinstance(tags.colour, bytes) and not tags.ours:
        with naming(path):
            return finite(to_linear(linear / white, tags.colour) * white)
    return linear


def as_rgb(pixels: np.ndarray) -> np.ndarray:
    """Repeat a grey (H, W, 1) image to three channels; RGB passes through."""
    return pixels if pixels.shape[2] == 3 else pixels.repeat(3, 2)
