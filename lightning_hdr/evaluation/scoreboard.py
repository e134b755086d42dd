"""All scores of a task, as one row per scene."""

import hashlib
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor, distributed

from lightning_hdr.contracts import BracketSample, ModuloSample, Sample, target_of
from lightning_hdr.errors import require
from lightning_hdr.evaluation import metrics
from lightning_hdr.evaluation.judges import prediction_errors
from lightning_hdr.files.folders import natural_key
from lightning_hdr.tasks import to_unit

Rows: TypeAlias = dict[str, dict[str, float]]
"""Scores by scene name, then by score name."""


class Scoreboard:
    """Collects the scores of named scenes from all ranks.

    Args:
        structural: Whether to take SSIM and MS-SSIM, which cost far more than the rest.
        peak_luminance: Of PU21-PSNR, in cd/m^2.
    """

    def __init__(self, structural: bool = True, peak_luminance: float = metrics.PEAK_LUMINANCE) -> None:
        self._metrics: dict[str, metrics.PerImage] = {
            "psnr_l": metrics.PSNRLinear(),
            "psnr_mu": metrics.PSNRMu(),
            "pu21_psnr": metrics.PU21PSNR(peak_luminance),
        }
        if structural:
            self._metrics |= {"ssim": metrics.SSIM(), "ssim_l": metrics.SSIMLinear(), "ms_ssim": metrics.MSSSIM()}
        self._wrong = metrics.WrongCounts()
        self._clean = {"psnr_mu_clean": metrics.PSNRMu(), "psnr_l_clean": metrics.PSNRLinear()}
        self._judged = {name: metrics.PerImage() for name in ("psnr_judged", "psnr_shadows", "psnr_highlights")}
        self._ids: dict[str, int] = {}

    def add(self, hdr: Tensor, sample: Sample) -> None:
        """Score an estimate against the sample's judges if it has any, and else its target."""
        require(len(sample.names) == len(hdr), "each validation or test sample needs its scene's name in `names`")
        require(hdr.isfinite().all(), f"{', '.join(sample.names)}: the result is not finite")
        ids = [int.from_bytes(hashlib.blake2b(ascii(name).encode(), digest_size=7).digest()) for name in sample.names]
        self._ids.update(zip(sample.names, ids, strict=True))
        if isinstance(sample, BracketSample) and sample.judges is not None:
            self._judge(hdr.float(), sample, ids)
            return
        hdr, target = hdr.float(), target_of(sample)
        unit = to_unit(hdr, sample), to_unit(target, sample)
        for metric in self._metrics.values():
            metric.update(*unit, ids)
        if isinstance(sample, ModuloSample):
            self._wrong.update(hdr, target, ids)
            for metric in self._clean.values() if sample.clean is not None else ():
                metric.update(unit[0], to_unit(sample.clean, sample), ids)  # type: ignore[arg-type]

    def _judge(self, hdr: Tensor, sample: Any, ids: list[int]) -> None:
        fields = (each.numpy(force=True) for each in (hdr, sample.judges, sample.judge_stops, sample.judged))
        errors = torch.tensor(np.array(list(map(prediction_errors, *fields))), dtype=torch.float32, device=hdr.device)
        # The brightest judge shows the shadows, and the darkest the highlights.
        for metric, error in zip(self._judged.values(), (errors.mean(1), errors[:, -1], errors[:, 0]), strict=True):
            metric.record((-10 * error.log10()).clamp_max(metrics.PSNR_CAP), ids)

    def rows(self) -> Rows:
        """Return each scene once, in natural order. Under DDP, every rank must call this."""
        shares = [self._ids]
        if distributed.is_available() and distributed.is_initialized():
            shares *= distributed.get_world_size()
            distributed.all_gather_object(shares, self._ids)
        ids = {name: key for share in shares for name, key in share.items()}
        used = self._metrics | {"wrong_percent": self._wrong} | self._clean | self._judged
        columns = {label: metric.per_image() for label, metric in used.items() if metric.scores}
        names = sorted(ids, key=lambda name: natural_key(Path(name)))
        return {name: {label: column[ids[name]] for label, column in columns.items()} for name in names}


def means(rows: Rows) -> dict[str, float]:
    """Return each score's mean over the scenes where it is defined."""
    labels = next(iter(rows.values()))
    return {label: torch.tensor([row[label] for row in rows.values()]).nanmean().item() for label in labels}
