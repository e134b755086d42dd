"""Scores as torchmetrics metrics. Each is taken per image and then averaged.

Images are (B, C, H, W) and linear. They are clipped to [0, 1], except by `WrongCounts`.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from lightning_hdr.errors import InputError, require
from lightning_hdr.imaging.precision import exact
from lightning_hdr.imaging.tone import mu_law, pu21

PSNR_CAP = 80.0
PEAK_LUMINANCE = 1000.0
_SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)  # Wang, Simoncelli and Bovik, 2003.
_WINDOW, _BAND = 11, 2**18


def _mean_of(compare: Callable[[Tensor, Tensor], Tensor], first: Tensor, second: Tensor, window: int = 1) -> Tensor:
    """Return the (B,) means of a map over the valid region, in bands of rows that stay in the processor's cache."""
    height, width = (side - window + 1 for side in first.shape[2:])
    rows = max(4 * window, _BAND // width)
    bands = (slice(start, start + rows + window - 1) for start in range(0, height, rows))
    sums = [compare(first[:, :, band], second[:, :, band]).mean(1).sum((1, 2)) for band in bands]
    return torch.stack(sums).sum(0) / (height * width)


def psnr(
    result: Tensor, target: Tensor, peak: float = 1.0, encode: Callable[[Tensor], Tensor] = torch.positive
) -> Tensor:
    """Return (B,) PSNR in dB of the encoded images, capped at 80 because an exact image has no finite one."""
    error = _mean_of(lambda first, second: (encode(first) - encode(second)).square(), result, target) / peak**2
    return (-10 * error.log10()).clamp_max(PSNR_CAP)


def _similarity(first: Tensor, second: Tensor, brightness: bool = True) -> Tensor:
    """Return SSIM's map on the valid region, or only its contrast and structure (Wang et al., 2004).

    torchmetrics' window is not separable, which makes its MS-SSIM ten times slower on a CPU.
    """
    window = (-(torch.arange(_WINDOW) - _WINDOW // 2).square() / (2 * 1.5**2)).softmax(0).tolist()

    def blur(image: Tensor) -> Tensor:
        for dim in (2, 3):  # A CPU convolution would pad the three channels to sixteen.
            shifted = image.unfold(dim, len(window), 1).unbind(-1)
            image = shifted[0] * window[0]
            for each, weight in zip(shifted[1:], window[1:], strict=True):
                image.add_(each, alpha=weight)
        return image

    a, b = blur(first), blur(second)
    product, squares = a * b, a * a + b * b
    structure = (2 * (blur(first * second) - product) + 0.03**2) / (blur(first**2 + second**2) - squares + 0.03**2)
    return structure * (2 * product + 0.01**2) / (squares + 0.01**2) if brightness else structure


class PerImage(Metric):
    """Keeps one score per image. Images that share an id count once, on any number of ranks."""

    higher_is_better: bool | None = True
    full_state_update = False
    clips = True
    scores: list[Tensor]
    ids: list[Tensor]

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.add_state("scores", [], dist_reduce_fx="cat")
        self.add_state("ids", [], dist_reduce_fx="cat")

    def score(self, result: Tensor, target: Tensor) -> Tensor:
        """Return (B,) scores; NaN where one is not defined."""
        raise NotImplementedError

    def update(self, result: Tensor, target: Tensor, ids: Sequence[int] | None = None) -> None:
        """Score a batch. Ids are 0 or more; without them every image counts."""
        if self.clips:
            result, target = result.clamp(0, 1), target.clamp(0, 1)
        self.record(exact(self.score)(result, target), ids)

    def record(self, scores: Tensor, ids: Sequence[int] | None = None) -> None:
        """Keep (B,) scores that have been taken."""
        self.scores.append(scores)
        self.ids.append(torch.tensor(ids or [-1] * len(scores), device=scores.device))

    def _by_id(self) -> dict[int, float]:
        pairs = zip(dim_zero_cat(self.ids).tolist(), dim_zero_cat(self.scores).tolist(), strict=True)
        return {key if key >= 0 else -1 - index: score for index, (key, score) in enumerate(pairs)}

    def per_image(self) -> dict[int, float]:
        """Return the scores of all ranks by id."""
        with self.sync_context():
            return self._by_id()

    def compute(self) -> Tensor:
        """Return the mean over the images whose score is defined."""
        return torch.tensor(list(self._by_id().values())).nanmean()


class PSNRLinear(PerImage):
    """PSNR-L: linear values, peak 1."""

    def score(self, result: Tensor, target: Tensor) -> Tensor:
        """Return dB."""
        return psnr(result, target)


class PSNRMu(PerImage):
    """PSNR-mu: after the mu-law with mu 5000, peak 1."""

    def score(self, result: Tensor, target: Tensor) -> Tensor:
        """Return dB."""
        return psnr(result, target, encode=mu_law)


class PU21PSNR(PerImage):
    """PSNR of PU21-encoded channels with peak 256, when 1 is shown at `peak_luminance` cd/m^2."""

    def __init__(self, peak_luminance: float = PEAK_LUMINANCE, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.peak_luminance = peak_luminance

    def score(self, result: Tensor, target: Tensor) -> Tensor:
        """Return dB."""
        return psnr(result, target, 256, lambda image: pu21(image * self.peak_luminance))


class SSIM(PerImage):
    """Wang's SSIM after the mu-law: Gaussian window of 11, sigma 1.5, range 1, valid region."""

    encode: Callable[[Tensor], Tensor] = staticmethod(mu_law)

    def score(self, result: Tensor, target: Tensor) -> Tensor:
        """Return values up to 1, or NaN for images under 11 pixels a side."""
        if min(result.shape[-2:]) < _WINDOW:
            return result.new_full((len(result),), torch.nan)
        return _mean_of(lambda one, other: _similarity(self.encode(one), self.encode(other)), result, target, _WINDOW)


class SSIMLinear(SSIM):
    """SSIM-L: the same on linear values."""

    encode = staticmethod(torch.positive)


class MSSSIM(PerImage):
    """Five-scale MS-SSIM after the mu-law, range 1."""

    def score(self, result: Tensor, target: Tensor) -> Tensor:
        """Return values up to 1, or NaN for images under 176 pixels a side."""
        if min(result.shape[-2:]) < 176:
            return result.new_full((len(result),), torch.nan)
        first, second, product = mu_law(result), mu_law(target), result.new_ones(len(result))
        for weight in _SCALE_WEIGHTS:
            term = partial(_similarity, brightness=weight == _SCALE_WEIGHTS[-1])
            product *= _mean_of(term, first, second, _WINDOW).clamp_min(0) ** weight
            first, second = F.avg_pool2d(first, 2), F.avg_pool2d(second, 2)
        return product


class WrongCounts(PerImage):
    """Share of the samples, in sensor counts, that are not recovered exactly."""

    higher_is_better = False
    clips = False

    def score(self, result: Tensor, target: Tensor) -> Tensor:
        """Return percent."""
        return 100 * ((result - target).abs() >= 0.5).float().mean((1, 2, 3))


class ColorVideoVDP(PerImage):
    """Mantiuk et al.'s visual difference (2024) on a linear display model, when 1 is `peak_luminance` cd/m^2."""

    def __init__(
        self, display: str = "standard_hdr_linear", peak_luminance: float = PEAK_LUMINANCE, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        try:
            import pycvvdp
        except ImportError as error:
            raise InputError(f'{error}: ColorVideoVDP needs the "vdp" extra: pip install ".[vdp]"') from error
        try:
            self.model = pycvvdp.cvvdp(display, quiet=True, device=torch.device("cpu"))
        except pycvvdp.vq_exception as error:
            raise InputError(f"ColorVideoVDP has no display '{display}'; try standard_hdr_linear") from error
        screen = self.model.display_photometry
        require(screen.EOTF == "linear", f"the display '{display}' takes coded values; try standard_hdr_linear")
        self.peak_luminance = peak_luminance
        self.display = (
            f"{display}, peak {screen.get_peak_luminance():g} cd/m^2, {self.model.pix_per_deg:.1f} pixels a degree"
        )

    def score(self, result: Tensor, target: Tensor) -> Tensor:
        """Return just-objectionable differences: 10 for none."""
        shown = (self.peak_luminance * image.expand(-1, 3, -1, -1).cpu() for image in (result, target))
        return torch.stack(
            [self.model.predict(*pair, dim_order="CHW")[0].reshape(()) for pair in zip(*shown, strict=True)]
        )
