"""A user's modulo image, as a file or an array, to a `ModuloSample`."""

from pathlib import Path

import numpy as np
import torch

from lightning_hdr.contracts import ModuloSample
from lightning_hdr.errors import naming, require
from lightning_hdr.files.images import read_image, read_tags
from lightning_hdr.files.spikes import SPIKE_SIZE, count_spikes
from lightning_hdr.imaging.modulo import sensor_range
from lightning_hdr.imaging.spikes import choose_threshold, spike_modulo


def modulo_sample(image: np.ndarray, bits: int, sensor_bits: int) -> ModuloSample:
    """Check (H, W, C) sensor counts and return them as a batch of one."""
    period, peak = sensor_range(bits, sensor_bits)
    low, high = image.min(), image.max()
    require(np.isfinite(low) and np.isfinite(high), "it holds NaN or infinite values, which no sensor records")
    require(
        low >= 0 and high < period,
        f"its values run from {low:g} to {high:g}, but a modulo sensor of {sensor_bits} bits records 0 to "
        f"{period - 1}: check the sensor bits, and that the image was not scaled when it was saved",
    )
    whole = image.dtype.kind != "f" or np.array_equal(image, image.round())
    require(
        whole,
        f"its values are not whole sensor counts; if they were scaled to 0..1, multiply by {period - 1} and round",
    )
    modulo = torch.from_numpy(np.array(image.transpose(2, 0, 1), np.float32, order="C"))[None]
    return ModuloSample(modulo, period, torch.full((1, 1, 1, 1), float(peak)))


def read_modulo(path: Path, bits: int, sensor_bits: int) -> ModuloSample:
    """Read a modulo image."""
    with naming(path):
        require(not read_tags(path).lossy, "JPEG changes sensor counts: use PNG, TIFF or .npy")
        return modulo_sample(read_image(path, counts=True), bits, sensor_bits)


def read_recording(
    path: Path,
    bits: int,
    sensor_bits: int,
    size: tuple[int, int] = SPIKE_SIZE,
    span: tuple[int, int] | None = None,
    threshold: int | None = None,
) -> tuple[ModuloSample, int | None]:
    """Read a modulo image, or count a `.dat` stream's spikes as SpiCam-Mod does and return the threshold used too."""
    if path.suffix.lower() != ".dat":
        return read_modulo(path, bits, sensor_bits), None
    require(threshold is None or threshold > 1, f"the spike threshold must be 2 or more, not {threshold}")
    counts = torch.from_numpy(count_spikes(path, size, span))
    threshold = threshold or choose_threshold(counts)
    return modulo_sample(spike_modulo(counts, threshold).numpy()[..., None], bits, 8), threshold
