"""A user's modulo image, as a file or an array, to a `ModuloSample`."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lightning_hdr.contracts import ModuloSample
from lightning_hdr.errors import naming, require
from lightning_hdr.files.images import read_image, read_tags
from lightning_hdr.files.sensor_tags import Sensor
from lightning_hdr.files.spikes import SPIKE_SIZE, count_spikes
from lightning_hdr.imaging.modulo import sensor_range
from lightning_hdr.imaging.mosaic import to_mosaic, to_planes
from lightning_hdr.imaging.spikes import choose_threshold, spike_counts, spike_modulo
from lightning_hdr.inputs.modulo_evidence import check_not_mosaic, check_sensor_bits, holds_four_planes

DEFAULT_BITS = 12
DEFAULT_SENSOR_BITS = 8


def modulo_sample(image: np.ndarray, bits: int, sensor_bits: int) -> ModuloSample:
    """Check (H, W, C) sensor counts and return them as a batch of one."""
    period, peak = sensor_range(bits, sensor_bits)
    low, high = image.min(), image.max()
    require(np.isfinite(low) and np.isfinite(high), "it holds NaN or infinite values, which no sensor records")
    require(
        low >= 0 and high < period,
        f"its values run from {low:g} to {high:g}, but a modulo sensor of {sensor_bits} bits records 0 to "
        f"{period - 1}: check the sensor bits (--sensor-bits), and that the image was not scaled when it was saved",
    )
    whole = image.dtype.kind != "f" or np.array_equal(image, image.round())
    require(
        whole,
        f"its values are not whole sensor counts; if they were scaled to 0..1, multiply by {period - 1} and round",
    )
    modulo = torch.from_numpy(np.array(image.transpose(2, 0, 1), np.float32, order="C"))[None]
    return ModuloSample(modulo, period, torch.full((1, 1, 1, 1), float(peak)))


def _read_counts(path: Path, fourth: bool = False) -> np.ndarray:
    require(not read_tags(path).lossy, "JPEG changes sensor counts: use PNG, TIFF or .npy")
    return read_image(path, counts=True, fourth=fourth)


def read_modulo(path: Path, bits: int, sensor_bits: int) -> ModuloSample:
    """Read a data set's modulo image, whose depths are known."""
    with naming(path):
        return modulo_sample(_read_counts(path), bits, sensor_bits)


class Recording(NamedTuple):
    """A user's sample, and what brings its result back to the form that they gave.

    Attributes:
        sample: A batch of one.
        bayer: The pattern, if it is a mosaic.
        size: The height and width of the user's image.
        threshold: Spikes per rollover, if it is a spike stream.
        depth_is_known: Whether the file itself vouches for the bit depth.
    """

    sample: ModuloSample
    bayer: str | None = None
    size: tuple[int, ...] | None = None
    threshold: int | None = None
    depth_is_known: bool = False

    def laid_out(self, image: Tensor) -> Tensor:
        """Return (1, C, h, w) values for the sample's planes in the layout of the user's image."""
        return to_mosaic(image.expand(-1, 4, -1, -1), self.bayer, self.size) if self.bayer else image

    def finish(self, hdr: Tensor) -> Tensor:
        """Return an unwrapped image in the layout and the unit of the user's."""
        return spike_counts(hdr, self.threshold) if self.threshold else self.laid_out(hdr)


def recording_of(image: np.ndarray, sensor: Sensor, force: bool = False) -> Recording:
    """Check (H, W, 1, 3 or 4) counts against the sensor; with `force`, only for what cannot be."""
    bits = DEFAULT_BITS if sensor.bits is None else sensor.bits
    sensor_bits = DEFAULT_SENSOR_BITS if sensor.sensor_bits is None else sensor.sensor_bits
    if sensor.bayer and image.shape[2] == 4:
        image = F.pixel_shuffle(torch.from_numpy(image.astype(np.float32)).permute(2, 0, 1), 2)[0, ..., None].numpy()
    require(
        force or not holds_four_planes(image),
        "its four channels look like the packed planes of a Bayer mosaic: give their order, such as --bayer RGGB, or "
        "--force to drop the fourth",
    )
    image = image[..., :3]
    sample = modulo_sample(image, bits, sensor_bits)
    if not force:
        check_sensor_bits(image, sensor_bits)
    if sensor.bayer:
        require(image.shape[2] == 1, "--bayer takes a mosaic of one channel, or its four planes, but this is RGB")
        return Recording(sample._replace(modulo=to_planes(sample.modulo, sensor.bayer)), sensor.bayer, image.shape[:2])
    if not force:
        check_not_mosaic(image, sample.period)
    return Recording(sample)


def read_recording(path: Path, sensor: Sensor, force: bool = False) -> Recording:
    """Read a user's modulo image; what `sensor` leaves open comes from its header."""
    with naming(path):
        description = read_tags(path).description
        is_stated = Sensor().stated_in(description).bits is not None
        image = _read_counts(path, fourth=True)
        return recording_of(image, sensor.stated_in(description), force or is_stated)._replace(depth_is_known=is_stated)


def read_stream(
    path: Path,
    bits: int | None,
    size: tuple[int, int] = SPIKE_SIZE,
    span: tuple[int, int] | None = None,
    threshold: int | None = None,
) -> Recording:
    """Count a `.dat` stream's spikes modulo a threshold, as SpiCam-Mod does, and quantise them to 8 bits."""
    require(threshold is None or threshold > 1, f"the spike threshold must be 2 or more, not {threshold}")
    counts = torch.from_numpy(count_spikes(path, size, span))
    threshold = threshold or choose_threshold(counts)
    sample = modulo_sample(spike_modulo(counts, threshold).numpy()[..., None], bits or DEFAULT_BITS, 8)
    return Recording(sample, threshold=threshold)
