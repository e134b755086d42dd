"""Camera RAW, through LibRaw. A bracket's frames are developed together, so that they differ in exposure alone."""

import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from lightning_hdr.errors import InputError, naming, require
from lightning_hdr.files.colour import REC709, rgb_to_xyz
from lightning_hdr.files.tags import Tags, check_size, opened, positive, tags_of
from lightning_hdr.imaging.levels import clipping_level

_OPCODE_LISTS = (51009, 51022)  # DNG's corrections before and after demosaicing.
_GAIN_MAP = 9
_GAIN_MAP_HEADER = struct.Struct(">10I4dI")  # DNG specification 1.4, chapter 7.
_ORIENTATIONS = {3: 3, 5: 8, 6: 6}  # From LibRaw's flip to EXIF's.


@contextmanager
def _opened_raw(path: Path) -> Iterator[Any]:
    with naming(path):
        try:
            import rawpy
        except ImportError:
            raise InputError('camera RAW needs the "raw" extra: pip install ".[raw]"') from None
        try:
            with path.open("rb") as file, rawpy.imread(file) as raw:
                check_size(raw.sizes.height, raw.sizes.width)
                yield raw
        except rawpy.LibRawError as error:
            raise InputError("not a readable RAW file") from error


def raw_tags(path: Path) -> Tags:
    """Return a RAW file's tags."""
    tags = Tags()
    with suppress(InputError), opened(path) as file:  # It knows more tags than LibRaw, but fewer cameras.
        tags = tags_of(file)
    with _opened_raw(path) as raw:
        return tags._replace(
            seconds=positive(raw.other.shutter_speed) or tags.seconds,
            f_number=positive(raw.other.aperture) or tags.f_number,
            iso=positive(raw.other.iso_speed) or tags.iso,
            orientation=_ORIENTATIONS.get(raw.sizes.flip, 1),
            colour="linear",
            lossy=False,
        )


def _gain_maps(path: Path) -> Iterator[bytes]:
    """Yield the GainMap opcodes in which a DNG stores its lens shading."""
    import tifffile

    with tifffile.TiffFile(path) as file:
        pages: Any = [file.pages.first, *(file.pages.first.pages or ())]
        lists = [bytes(page.tags[code].value) for page in pages for code in _OPCODE_LISTS if code in page.tags]
    for opcodes in lists:
        start = 4
        while start < len(opcodes):
            kind, _, _, size = struct.unpack_from(">4I", opcodes, start)
            start += 16 + size
            if kind == _GAIN_MAP:
                yield opcodes[start - size : start]


def _shading(path: Path, colours: np.ndarray) -> np.ndarray:
    """Return the gain of each sample of a DNG's mosaic, whose (H, W) colours are 0 to 3."""
    gains: np.ndarray = np.ones(colours.shape, np.float32)
    for opcode in _gain_maps(path):
        top, left, bottom, right, first, planes, down, across, *grid, depth = _GAIN_MAP_HEADER.unpack_from(opcode)
        table = np.frombuffer(opcode, ">f4", offset=_GAIN_MAP_HEADER.size).reshape(*grid[:2], depth)
        area = np.s_[top:bottom:down, left:right:across]
        blends = []  # Bilinear interpolation, as one matrix for the rows and one for the columns.
        for side, part, points, spacing, origin in zip(gains.shape, area, grid[:2], grid[2:4], grid[4:], strict=True):
            places, knots = (np.arange(side)[part] + 0.5) / side, origin + spacing * np.arange(points)
            blends.append(np.stack([np.interp(places, knots, unit) for unit in np.eye(points)], 1, dtype=np.float32))
        for plane in range(planes):
            spread = blends[0] @ table[..., min(plane, depth - 1)] @ blends[1].T
            # After demosaicing, a plane is a colour; the mosaic's second green is 3.
            own = np.where(colours[area] == 3, 1, colours[area]) == first + plane if first + planes > 1 else True
            gains[area] *= np.where(own, spread, 1)
    return gains


def _white_level(paths: Sequence[Path]) -> int:
    """Return the count at which the sensor clips. Many files state a higher one, which would turn highlights pink."""
    samples, stated = [], []
    for path in paths:
        with _opened_raw(path) as raw:
            mosaic = raw.raw_image_visible
            stride = 1 + 2 * int((mosaic.size / 4e6) ** 0.5)  # Odd, so that every colour is sampled.
            samples.append(mosaic[::stride, ::stride].ravel().astype(np.float32))
            stated.append(raw.white_level)
    samples.sort(key=np.mean)
    alike = len(samples) > 1 and len({len(each) for each in samples}) == 1
    found = clipping_level(samples[0], samples[-1], noise=0.01 * min(stated), overshoot=0.005) if alike else None
    # A little below the pile, since single photosites clip a few counts apart.
    return int(0.995 * found) if found and min(stated) / 2 < found < min(stated) else min(stated)


def _camera_matrix(raw: Any) -> np.ndarray | None:
    """Return the (3, 3) matrix from white-balanced sensor colours to Rec. 709, as dcraw derives it."""
    if raw.color_matrix[:, :3].any():
        return raw.color_matrix[:, :3]
    if not raw.rgb_xyz_matrix.any():
        return None
    to_sensor = raw.rgb_xyz_matrix[:3] @ rgb_to_xyz(REC709)
    return np.linalg.inv(to_sensor / to_sensor.sum(1, keepdims=True))


def develop(paths: Sequence[Path]) -> tuple[list[np.ndarray], np.ndarray | None]:
    """Return RAW frames as linear (H, W, C) uint16 in the sensor's colours, not yet upright, and their colour matrix.

    All get the middle file's white balance and one white level. The matrix is left for the merged image, because it
    would spread a clipped channel's error to the other two.
    """
    white, frames = _white_level(paths), []
    with _opened_raw(paths[len(paths) // 2]) as raw:
        import rawpy

        stated = raw.camera_whitebalance if min(raw.camera_whitebalance[:3]) > 0 else raw.daylight_whitebalance
        balance, matrix = [*stated[:3], stated[3] or stated[1]], _camera_matrix(raw)
    for path in paths:
        with _opened_raw(path) as raw:
            mosaic, blacks = raw.raw_image_visible, np.array(raw.black_level_per_channel, np.float32)
            require(white > blacks.max(), "its white level is not above its black level")
            if path.suffix.lower() == ".dng" and mosaic.ndim == 2:
                try:
                    gains = _shading(path, raw.raw_colors_visible)
                except (struct.error, ValueError) as error:
                    raise InputError("its gain maps are damaged") from error
                black = blacks[raw.raw_colors_visible]
                mosaic[:] = np.where(mosaic < white, ((mosaic - black) * gains + black).round().clip(0, white), white)
            frames.append(
                raw.postprocess(
                    gamma=(1, 1),
                    no_auto_bright=True,
                    output_bps=16,
                    output_color=rawpy.ColorSpace.raw,
                    user_wb=balance,
                    user_sat=white - int(blacks.min()),  # LibRaw applies it after it has taken black off.
                    user_flip=0,
                    adjust_maximum_thr=0,
                )
            )
    return frames, matrix if frames[0].shape[2] == 3 else None
