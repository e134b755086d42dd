"""JumpNet: score jumps with a U-Net at full size, and solve for whole counts."""

from collections.abc import Sequence
from functools import partial
from types import MappingProxyType

from torch import Tensor, nn
from torch.nn import functional as F

from lightning_hdr.contracts import Estimate, ModuloSample
from lightning_hdr.errors import require
from lightning_hdr.networks.base import pad_to_multiple, stack_features
from lightning_hdr.networks.jump_scorer import (
    LOGITS,
    JumpScorer,
    classifier,
    mean_scores,
    to_scores,
    turned_back,
    unless_clipped,
)
from lightning_hdr.networks.jumpnet_inputs import beat_planes, guess_planes, pixel_planes, slopes_of
from lightning_hdr.networks.tiles import Window, tile_on, tiled
from lightning_hdr.networks.unet import UNet, convolution

_TILE = 416
_HEAD_TILE = 256


class JumpNet(JumpScorer):
    """A U-Net that scores each sample's jump to the right, its jump down and its count.

    Args:
        widths: Channels at each level of the U-Net, finest first; at most six levels.
        passes: Rounds of scoring and solving. Each round after the first sees the last one's image.
        beats: Whether the network also sees wrapped differences between colours and between slopes.
        refined: How many of the finest levels get one more residual block on the way up.
        normalised: Whether the coarse levels have batch norm.
        transposed: Whether `estimate` averages the scores of the image and of its transpose, in twice the time.
    """

    added_settings = MappingProxyType({"beats": False, "refined": 0, "normalised": False})

    def __init__(
        self,
        widths: Sequence[int] = (32, 64, 96, 128, 128),
        passes: int = 1,
        beats: bool = True,
        refined: int = 3,
        normalised: bool = True,
        transposed: bool = False,
    ) -> None:
        super().__init__()
        require(passes > 0 and 1 < len(widths) <= 6, "JumpNet needs one pass or more and two to six widths")
        self.passes = passes
        self.beats = beats
        self.transposed = transposed
        width = widths[0]
        first = convolution(32 + 16 * beats, width, 3)
        self.stem = nn.Sequential(first, nn.ReLU(True), convolution(width, width, 3), nn.ReLU(True))
        self.context = UNet(widths, refined, normalised)
        output = classifier(2 * width)
        self.head = nn.Sequential(convolution(width, 2 * width, 3), nn.ReLU(True), output)
        self.use_channels_last()

    def _describe(self, modulo: Tensor, period: int, peak: Tensor, guess: Tensor | None) -> Tensor:
        def in_periods(image: Tensor) -> Tensor:
            return pad_to_multiple(image, self.context.multiple).expand(-1, 3, -1, -1) / period

        phase = in_periods(modulo)
        slopes = slopes_of(phase)
        planes = pixel_planes(phase, slopes, period, peak)
        if self.beats:
            planes += beat_planes(phase, slopes)
        if guess is not None:
            planes += guess_planes(in_periods(guess), slopes)
        features = stack_features(planes)
        kernel, bias = self.stem[0].parameters()
        # Without a guess, the kernel's last channels have nothing to read.
        return self.context(self.stem[1:](F.conv2d(features, kernel[:, : features.shape[1]], bias, padding=1)))

    def _classify(self, features: Tensor) -> Tensor:
        return self.head(features).unflatten(1, LOGITS)

    def forward(self, modulo: Tensor, period: int, peak: Tensor, guess: Tensor | None = None) -> Tensor:
        """Return logits (B, 7 classes, 3 kinds, 3 channels, H, W), as `solvers.jump_scores` defines them.

        `modulo` and an earlier pass's `guess` are (B, 1 or 3, H, W) sensor counts.
        """
        return self._classify(self._describe(modulo, period, peak, guess))[..., : modulo.shape[2], : modulo.shape[3]]

    def _scores(self, sample: ModuloSample, guess: Tensor | None, window: Window) -> Tensor:
        modulo = sample.modulo[..., *window]
        features = self._describe(modulo, sample.period, sample.peak, None if guess is None else guess[..., *window])

        def score(part: Window) -> Tensor:  # The head is the widest layer; in small parts it stays in the cache.
            return to_scores(self._classify(features[..., *part]), modulo.shape[1])

        return tiled(score, features.shape[2:], tile_on(features.device, _HEAD_TILE), 1)[
            ..., : modulo.shape[2], : modulo.shape[3]
        ]

    def _evidence(self, sample: ModuloSample, guess: Tensor | None, window: Window) -> Tensor:
        scores = self._scores(sample, guess, window)
        if not self.transposed:
            return scores
        turned = self._scores(
            sample._replace(modulo=sample.modulo.mT), None if guess is None else guess.mT, window[::-1]
        )
        return mean_scores(scores, turned_back(turned))

    def estimate(self, sample: ModuloSample) -> Estimate:
        """Unwrap. The map `confidence` is near 1 where the solver was sure."""
        estimate = self.solved(sample, partial(self._evidence, sample, None), _TILE)
        for _ in range(self.passes - 1):
            estimate = self.solved(sample, partial(self._evidence, sample, estimate.hdr), _TILE)
        return unless_clipped(sample, estimate)
