"""Spike streams: headerless frames of one bit per pixel, least significant bit first, bottom row first."""

from pathlib import Path

import numpy as np

from lightning_hdr.errors import naming, require
from lightning_hdr.files.atomic import atomic

SPIKE_SIZE = (250, 400)
_FRAMES_AT_ONCE = 255  # Their sum fits a byte.


def _frames(path: Path, size: tuple[int, int]) -> np.ndarray:
    with naming(path):
        require(
            min(size) > 0 and size[0] * size[1] % 8 == 0,
            f"a frame of {size[1]} x {size[0]} is no whole number of bytes",
        )
        require(path.is_file(), "no such file")
        length, frame = path.stat().st_size, size[0] * size[1] // 8
        require(length, "the file is empty")
        require(length % frame == 0, f"{length} bytes are no whole number of {size[1]} x {size[0]} frames")
    return np.memmap(path, np.uint8, "r").reshape(-1, frame)


def _unpack(frames: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return np.unpackbits(frames, axis=1, bitorder="little").reshape(-1, *size)[:, ::-1]


def count_spikes(path: Path, size: tuple[int, int] = SPIKE_SIZE, span: tuple[int, int] | None = None) -> np.ndarray:
    """Return the (H, W) spikes per pixel from frame `span[0]` up to, but without, `span[1]`; by default in all."""
    frames = _frames(path, size)
    start, stop = span or (0, len(frames))
    require(0 <= start < stop <= len(frames), f"{path}: has frames 0 to {len(frames)}, not {start} to {stop}")
    counts = np.zeros(size, np.int64)
    for first in range(start, stop, _FRAMES_AT_ONCE):
        counts += _unpack(frames[first : min(stop, first + _FRAMES_AT_ONCE)], size).sum(0, np.uint8)
    return counts


def write_spikes(path: Path, spikes: np.ndarray) -> None:
    """Write (frames, H, W) booleans."""
    require(spikes[0].size % 8 == 0, f"{path}: a frame of {spikes[0].size} pixels is no whole number of bytes")
    with atomic(path) as partial:
        np.packbits(spikes[:, ::-1].reshape(len(spikes), -1), axis=1, bitorder="little").tofile(partial)
