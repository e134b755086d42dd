"""Write a sample as the files that a camera would give."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor

from lightning_hdr.contracts import BracketSample, ModuloSample
from lightning_hdr.files.atomic import write_text
from lightning_hdr.files.image_writer import write_image
from lightning_hdr.files.sensor_tags import Sensor
from lightning_hdr.imaging.mosaic import to_mosaic


def write_tensor(path: Path, image: Tensor, credits: Mapping[str, str] | None = None) -> None:
    """Write the first image of a (B, C, H, W) batch; `credits` are as for `write_image`."""
    write_image(path, image[0].permute(1, 2, 0).contiguous().cpu().numpy(), credits)


def write_modulo(path: Path, sample: ModuloSample, bayer: str | None = None) -> None:
    """Write the first modulo image with its depths, in 8 bits if they hold it and else in 16.

    One channel is a mosaic if `bayer` gives its pattern. Four planes become an RGGB mosaic.
    """
    counts = sample.modulo
    if counts.shape[1] == 4:
        counts, bayer = to_mosaic(counts), "RGGB"
    sensor = Sensor(int(sample.peak[0]).bit_length(), sample.period.bit_length() - 1, bayer)
    pixels = counts[0].to(torch.uint8 if sample.period <= 256 else torch.uint16).permute(1, 2, 0)
    write_image(path, pixels.cpu().numpy(), description=sensor.description())


def bracket_names(frames: int) -> list[str]:
    """Return the names of a scene's exposure file and frames, in the layout of Kalantari's data set."""
    return ["exposure.txt", *(f"input_{index + 1}.tif" for index in range(frames))]


def write_bracket(paths: Sequence[Path], sample: BracketSample) -> None:
    """Write the first bracket's stops and its 16-bit frames, in the order of `bracket_names`."""
    for path, frame in zip(paths[1:], sample.frames.unbind(1), strict=True):
        write_tensor(path, (frame * 65535).round().to(torch.uint16))
    write_text(paths[0], "".join(f"{stop:.6f}\n" for stop in sample.exposures[0].log2().tolist()))
