"""The one image reader and writer. Arrays are height x width x channels, grey or RGB."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import OpenImageIO as oiio

from lightning_hdr.errors import InputError, naming, require
from lightning_hdr.files.atomic import atomic
from lightning_hdr.files.folders import RAW_SUFFIXES

MAX_PIXELS = 200_000_000
REC709 = (0.64, 0.33, 0.30, 0.60, 0.15, 0.06, 0.3127, 0.3290)

# Reader threads hang forked loader workers, and OpenEXR's new core refuses luminance-chroma files.
oiio.attribute("threads", 1)
oiio.attribute("exr_threads", -1)
oiio.attribute("openexr:core", 0)


def _check_size(height: int, width: int) -> None:
    require(height * width <= MAX_PIXELS, f"{width} x {height} is above the limit of {MAX_PIXELS // 10**6} megapixels")


def _check_file(path: Path) -> None:
    require(path.is_file(), "no such file")
    require(path.stat().st_size, "the file is empty")


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    options = oiio.ImageSpec()
    options["oiio:UnassociatedAlpha"] = 1
    file = oiio.ImageInput.open(str(path), options)
    if file is None:
        oiio.geterror()
        raise InputError("not a readable image: it is damaged or of another format")
    try:
        yield file
    finally:
        file.close()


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
    _check_size(spec.full_height, spec.full_width)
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


def _upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Apply an EXIF orientation, 1 to 8."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def _rgb_to_xyz(chromaticities: tuple[float, ...]) -> np.ndarray:
    """Return the 3 x 3 matrix for the CIE xy of red, green, blue and white."""
    x, y = np.reshape(chromaticities, (4, 2)).T
    xyz = np.stack([x, y, 1 - x - y])
    return xyz[:, :3] * np.linalg.solve(xyz[:, :3], xyz[:, 3] / y[3])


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


def _decode(path: Path, dither: bool) -> np.ndarray:
    with _opened(path) as file:
        spec, kind = file.spec(), file.format_name()
        _check_size(spec.height, spec.width)
        channels = _colour_channels(spec.channelnames)
        stored = {"uint8": "uint8", "uint16": "uint16"}.get(str(spec.format), "float")
        pixels = file.read_image(0, 0, min(channels), max(channels) + 1, stored)
        if pixels is None or file.has_error:  # A truncated JPEG comes back padded with grey.
            file.geterror()
            raise InputError("the image is truncated or damaged")
    if channels != list(range(channels[0], channels[0] + len(channels))):
        pixels = pixels[..., np.subtract(channels, min(channels))]
    if kind == "openexr":
        pixels = _display_window(pixels, spec)
        primaries = spec.getattribute("chromaticities")
        if primaries and len(channels) == 3 and not np.allclose(primaries, REC709, atol=1e-3):
            matrix = np.linalg.solve(_rgb_to_xyz(REC709), _rgb_to_xyz(primaries))
            pixels = np.nan_to_num(pixels, posinf=finite(pixels).max(), neginf=0) @ np.float32(matrix.T)
    if kind == "hdr" and dither:
        pixels = _dither_rgbe(pixels)
    return _upright(pixels, spec.get_int_attribute("Orientation", 1))


def _load_array(path: Path) -> np.ndarray:
    try:
        mapped = np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise InputError("not a whole NumPy array of numbers") from error
    return np.array(as_image(mapped))


@contextmanager
def _opened_raw(path: Path) -> Iterator[Any]:
    try:
        import rawpy
    except ImportError:
        raise InputError('camera RAW needs the "raw" extra: pip install ".[raw]"') from None
    try:
        with rawpy.imread(str(path)) as raw:
            _check_size(raw.sizes.height, raw.sizes.width)
            yield raw
    except rawpy.LibRawError as error:
        raise InputError("not a readable RAW file") from error


def _develop_raw(path: Path) -> np.ndarray:
    with _opened_raw(path) as raw:
        return raw.postprocess(
            gamma=(1, 1), no_auto_bright=True, output_bps=16, use_camera_wb=True, adjust_maximum_thr=0
        )


def as_image(array: np.ndarray) -> np.ndarray:
    """Check an array's shape and type, and return it as (H, W, 1 or 3), without alpha."""
    require(array.dtype.kind in "uif", f"expected numbers, got {array.dtype}")
    array = array[..., None] if array.ndim == 2 else array
    require(
        array.ndim == 3 and array.shape[2] in (1, 3, 4) and array.size,
        f"expected height x width x 1 or 3 channels, got shape {array.shape}",
    )
    _check_size(*array.shape[:2])
    return array[..., :3]


def read_image(path: Path, dither: bool = False) -> np.ndarray:
    """Return a file's stored values, upright and without alpha, as (H, W, 1 or 3).

    8- and 16-bit files keep their integer type. Floats may hold any value: see `finite`.
    `dither` hides the quantisation steps of Radiance files.
    """
    with naming(path):
        _check_file(path)
        if path.suffix.lower() == ".npy":
            return _load_array(path)
        if path.suffix.lower() in RAW_SUFFIXES:
            return _develop_raw(path)
        return np.ascontiguousarray(_decode(path, dither))


def read_hdr(path: Path, dither: bool = False) -> np.ndarray:
    """Return a file of linear values as (H, W, 3) float32, finite and not negative."""
    pixels = read_image(path, dither)
    require(pixels.dtype != np.uint8, f"{path}: has 8 bits a sample, so it is no linear HDR image")
    return as_rgb(finite(pixels))


def as_rgb(pixels: np.ndarray) -> np.ndarray:
    """Repeat a grey (H, W, 1) image to three channels; RGB passes through."""
    return pixels if pixels.shape[2] == 3 else pixels.repeat(3, 2)


def read_exif_exposure(path: Path) -> float | None:
    """Return seconds x ISO / f-number squared, or None if the file states no exposure time."""
    if path.suffix.lower() == ".npy":
        return None
    if path.suffix.lower() in RAW_SUFFIXES:
        with naming(path), _opened_raw(path) as raw:
            seconds, aperture, iso = raw.other.shutter_speed, raw.other.aperture, raw.other.iso_speed
    else:
        with naming(path), _opened(path) as file:
            spec = file.spec()
        seconds, aperture = (spec.get_float_attribute(key, 0) for key in ("ExposureTime", "FNumber"))
        iso = spec.get_int_attribute("Exif:PhotographicSensitivity", 0)
    return seconds * (iso or 100) / (aperture or 1) ** 2 if seconds > 0 else None


def write_image(path: Path, pixels: np.ndarray) -> None:
    """Write (H, W, C) uint8, uint16 or float32 pixels at that precision; the suffix gives the format."""
    with atomic(path) as partial:
        if path.suffix == ".npy":
            np.save(partial, np.ascontiguousarray(pixels))
            return
        if path.suffix == ".hdr":
            pixels = as_rgb(pixels).clip(0)
        spec = oiio.ImageSpec(
            pixels.shape[1], pixels.shape[0], pixels.shape[2], str(pixels.dtype).replace("float32", "float")
        )
        spec["compression"] = "zip:1"
        spec["png:compressionLevel"] = 1
        if pixels.shape[2] == 1:
            spec.channelnames = ("Y",)
        file = oiio.ImageOutput.create(str(partial))
        if not (file.open(str(partial), spec) and file.write_image(np.ascontiguousarray(pixels)) and file.close()):
            raise OSError(f"{path}: cannot be written: {file.geterror()}")
