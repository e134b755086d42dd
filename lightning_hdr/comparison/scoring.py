"""The scores of one result, and how tables show each."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from torch import Tensor

from lightning_hdr.comparison.settings import Settings
from lightning_hdr.contracts import BracketSample, Sample, target_of
from lightning_hdr.errors import InputError, require
from lightning_hdr.evaluation.metrics import ColorVideoVDP, psnr
from lightning_hdr.evaluation.scoreboard import Scoreboard
from lightning_hdr.imaging.attention import moving_regions
from lightning_hdr.imaging.mosaic import to_colour
from lightning_hdr.imaging.tone import mu_law
from lightning_hdr.tasks import to_unit


class Column(NamedTuple):
    """A score's heading, its decimals, and 1 if higher is better or else -1."""

    title: str
    decimals: int
    sign: int = 1


COLUMNS = {
    "wrong_percent": Column("Wrong (%)", 2, -1),
    "psnr_judged": Column("PSNR, left-out frames (dB)", 2),
    "psnr_shadows": Column("PSNR, shadows (dB)", 2),
    "psnr_highlights": Column("PSNR, highlights (dB)", 2),
    "psnr_mu": Column("PSNR-mu (dB)", 2),
    "psnr_mu_moving": Column("PSNR-mu, moving (dB)", 2),
    "psnr_mu_clean": Column("PSNR-mu, clean (dB)", 2),
    "psnr_l": Column("PSNR-L (dB)", 2),
    "psnr_l_clean": Column("PSNR-L, clean (dB)", 2),
    "pu21_psnr": Column("PU21-PSNR (dB)", 2),
    "ssim": Column("SSIM-mu", 4),
    "ssim_l": Column("SSIM-L", 4),
    "ms_ssim": Column("MS-SSIM", 4),
    "vdp": Column("ColorVideoVDP (JOD)", 2),
}
COSTS = {
    "seconds": "Seconds",
    "peak_mb": "Peak memory (MB)",
    "gpu_mb": "GPU memory (MB)",
    "parameters": "Parameters",
    "gflops": "GFLOP",
}
_OTHER_HEADINGS = ("method", "source", "scene", "error", "seeds", "scenes", "failed", "stand_in")


class Scorer:
    """Takes the training suite's scores, PSNR-mu in a bracket's moving regions, and the scores that were asked for.

    Args:
        settings: Of the comparison.
        metrics: By name, functions of a result and its target. Both are (1, C, H, W) and linear, in [0, 1].

    Attributes:
        columns: All scores that this comparison may have, by name.
    """

    def __init__(self, settings: Settings, metrics: Mapping[str, Callable[..., Any]]) -> None:
        self.peak_luminance = settings.peak_luminance
        self.vdp = ColorVideoVDP(settings.vdp_display, self.peak_luminance) if settings.vdp_display else None
        self.metrics = metrics
        self.columns = dict(COLUMNS)
        self._errors = settings.lower_is_better
        for name, metric in metrics.items():
            self.add_column(name, getattr(metric, "higher_is_better", True) is not False)

    def add_column(self, name: str, higher_is_better: bool = True) -> None:
        """Make room for a score of the user's own."""
        require(name not in {*self.columns, *COSTS, *_OTHER_HEADINGS}, f"a column is called '{name}' already")
        self.columns[name] = Column(name, 4, 1 if higher_is_better and name not in self._errors else -1)

    def __call__(self, hdr: Tensor, sample: Sample) -> dict[str, float]:
        """Score a batch of one; a score that is not defined on it is NaN."""
        board = Scoreboard(True, self.peak_luminance)
        board.add(hdr, sample)
        (scores,) = board.rows().values()
        if "psnr_judged" in scores:  # The other scores need a true target.
            return scores
        result = to_unit(hdr, sample)
        target = to_unit(target_of(sample), sample)
        if isinstance(sample, BracketSample):
            moving = moving_regions(sample.frames, sample.exposures, target)[0]
            first, second = (image[..., moving][..., None] for image in (result, target))
            scores["psnr_mu_moving"] = psnr(first, second, encode=mu_law).item() if moving.any() else math.nan
        if self.vdp:
            scores["vdp"] = self.vdp.score(to_colour(result), to_colour(target)).item()
        for name, metric in self.metrics.items():
            try:
                scores[name] = float(metric(result.clone(), target.clone()))
            except Exception as error:
                raise InputError(f"the metric {name} failed: {type(error).__name__}: {error}") from error
        return scores
