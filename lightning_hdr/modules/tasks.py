"""One base class per task. Each trains any network whose `estimate` is differentiable."""

from collections.abc import Mapping

from torch import Tensor

from lightning_hdr.contracts import BracketSample, ModuloSample, Sample, target_of
from lightning_hdr.imaging.tone import mu_law
from lightning_hdr.modules.base import HDRModule
from lightning_hdr.tasks import to_unit


class UnwrapModule(HDRModule):
    """Modulo image to sensor counts."""

    task = "unwrap"
    monitor: tuple[str, str] | None = ("wrong_percent", "min")

    def losses(self, sample: ModuloSample) -> Tensor | Mapping[str, Tensor]:
        """Return the mean absolute error, in periods."""
        return {"loss": (self.estimate(sample).hdr - target_of(sample)).abs().mean() / sample.period}


class MergeModule(HDRModule):
    """Exposure bracket to linear radiance."""

    task = "merge"
    monitor = ("psnr_mu", "max")

    def losses(self, sample: BracketSample) -> Tensor | Mapping[str, Tensor]:
        """Return the mean absolute error after the mu-law."""
        return {"loss": (mu_law(self.estimate(sample).hdr) - mu_law(target_of(sample))).abs().mean()}


class ExpandModule(HDRModule):
    """Ordinary photograph to linear radiance."""

    task = "expand"
    monitor = ("psnr_mu", "max")

    def losses(self, sample: Sample) -> Tensor | Mapping[str, Tensor]:
        """Return the mean absolute error after the mu-law."""
        result, target = (to_unit(image, sample) for image in (self.estimate(sample).hdr, target_of(sample)))
        return {"loss": (mu_law(result) - mu_law(target)).abs().mean()}
