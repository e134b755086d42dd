"""Metrics, pictures, reading and writing, through Python."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

from benchmarks.inputs import SIZES, Setup, resized, usual_sample
from benchmarks.timing import Rows, measure
from lightning_hdr.contracts import Estimate, target_of
from lightning_hdr.evaluation import metrics
from lightning_hdr.evaluation.pictures import draw_estimate
from lightning_hdr.files.image_writer import write_image
from lightning_hdr.files.images import read_image
from lightning_hdr.imaging.preview import preview
from lightning_hdr.inference.devices import pick_device

_METRICS = ("PSNRLinear", "PSNRMu", "PU21PSNR", "SSIM", "SSIMLinear", "MSSSIM", "WrongCounts")
_FILES = [f"{verb} {suffix}" for suffix in ("exr", "hdr", "tif", "png", "npy") for verb in ("write", "read")]


def _work(name: str, stored: Path) -> Callable[[], object]:
    sample: Any = torch.load(stored, weights_only=False)
    hdr = target_of(sample)
    if name in _METRICS:
        return partial(getattr(metrics, name)().score, *(each.to(pick_device(None)) for each in (0.9 * hdr, hdr)))
    if name not in _FILES:
        return partial(preview, hdr) if name == "preview" else partial(draw_estimate, Estimate(0.9 * hdr), sample)
    path = stored.with_suffix(f".{name[-3:]}")
    pixels = (hdr[0].sqrt() * 255).byte() if path.suffix == ".png" else hdr[0]
    return partial(read_image, path) if "read" in name else partial(write_image, path, pixels.permute(1, 2, 0).numpy())


def parts(setup: Setup) -> Rows:
    """Metrics, pictures and files, at the sizes of a bracket."""
    rows: Rows = {name: {} for name in (*_METRICS, "pictures", "preview", *_FILES)}
    usual, stored = usual_sample("merge", setup.scenes[-1]), setup.folder / "part.pt"
    for size in setup.sizes:
        torch.save(resized(usual, SIZES["merge"][size]), stored)
        for name, row in rows.items():
            row |= {f"{size} {key}": value for key, value in measure(_work, name, stored).items()}
    return rows
