"""The scores of one result, and how tables show each."""

import math
from typing import NamedTuple

from torch import Tensor

from lightning_hdr.comparison.settings import Settings
from lightning_hdr.contracts import BracketSample, Sample, target_of
from lightning_hdr.evaluation.metrics import ColorVideoVDP, psnr
from lightning_hdr.evaluation.scoreboard import Scoreboard
from lightning_hdr.imaging.attention import moving_regions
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
    "psnr_l": Column("PSNR-L (dB)", 2),
    "pu21_psnr": Column("PU21-PSNR (dB)", 2),
    "ssim": Column("SSIM", 4),
    "ms_ssim": Column("MS-SSIM", 4),
    "vdp": Column("ColorVideoVDP (JOD)", 2),
}


class Scorer:
    """Takes the training suite's scores, PSNR-mu in a bracket's moving regions, and on request ColorVideoVDP."""

    def __init__(self, settings: Settings) -> None:
        self.peak_luminance = settings.peak_luminance
        self.vdp = ColorVideoVDP(settings.vdp_display, self.peak_luminance) if settings.vdp_display else None

    def __call__(self, hdr: Tensor, sample: Sample) -> dict[str, float]:
        """Score a batch of one; a score that is not defined on it is NaN."""
        board = Scoreboard(True, self.peak_luminance)
        board.add(hdr, sample)
        (scores,) = board.rows().values()
        if "psnr_judged" in scores:  # The other scores need a true target.
            return scores
        result, target = to_unit(hdr, sample), to_unit(target_of(sample), sample)
        if isinstance(sample, BracketSample):
            moving = moving_regions(sample.frames, sample.exposures, target)[0]
            first, second = (image[..., moving][..., None] for image in (result, target))
            scores["psnr_mu_moving"] = psnr(first, second, encode=mu_law).item() if moving.any() else math.nan
        if self.vdp:
            scores["vdp"] = self.vdp.score(result, target).item()
        return {name: scores[name] for name in COLUMNS if name in scores}
