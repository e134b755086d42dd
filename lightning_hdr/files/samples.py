"""Write a sample as the files that a camera would give."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor

from lightning_hdr.contracts import BracketSample, ModuloSample
from lightning_hdr.files.atomic import write_text
from lightning_hdr.files.image_writer import write_image


def write_tensor(path: Path, image: Tensor, credits: Mapping[str, str] | None = None) -> None:
    """Write the first image of a (B, C, H, W) batch; `credits` are as for `write_image`."""
    write_image(path, image[0].permute(1, 2, 0).contiguous().cpu().numpy(), credits)


def write_modulo(path: Path, sample: ModuloSample) -> None:
    """Write the first modulo image, in 8 bits if they hold it and else in 16."""
    write_tensor(path, sample.modulo.to(torch.uint8 if sample.period <= 256 else torch.uint16))


def bracket_names(frames: int) -> list[str]:
    """Return the names of a scene's exposure file and frames, in the layout of Kalantari's data set."""
    return ["exposure.txt", *(f"input_{index + 1}.tif" for index in range(frames))]


def write_bracket(paths: Sequence[Path], sample: BracketSample) -> None:
    """Write the first bracket's stops and its 16-bit frames, in the order of `bracket_names`."""
    for path, frame in zip(paths[1:], sample.frames.unbind(1), strict=True):
        write_tensor(path, (frame * 65535).round().to(torch.uint16))
    write_text(paths[0], "".join(f"{stop:.6f}\n" for stop in sample.exposures[0].log2().tolist()))
