"""JumpNet: score the jumps between neighbours, solve for whole counts, and look again at the result."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lightning_hdr.contracts import Estimate, ModuloSample
from lightning_hdr.errors import require
from lightning_hdr.imaging.eager import eager
from lightning_hdr.imaging.modulo import differences, wrapped_differences
from lightning_hdr.networks.base import Network, pad_to_multiple, stack_features
from lightning_hdr.networks.tiles import Window, tile_on, tiled
from lightning_hdr.networks.unet import UNet, convolution
from lightning_hdr.solvers.regions import CLASSES, STEPS_PER_NAT, solve_counts
from lightning_hdr.solvers.threads import in_threads

_TILE, _HALO, _HEAD_TILE = 416, 32, 256
_SURE_LEAD = 4.0  # Nats at which the confidence map reaches 1 - 1 / e.


def _beats(phase: Tensor, slopes: list[Tensor]) -> list[Tensor]:
    """Return 16 wrapped differences between colours and between slopes.

    Like the beat of two close frequencies, they stay readable on edges where each colour skips whole periods.
    """
    colours = [plane - plane.roll(1, 1) for plane in (phase, *slopes)]
    bends = [differences(slope, dim) for slope, dim in zip(slopes, (-1, -2), strict=True)]
    magenta = colours[0][:, 2:] - colours[0][:, 1:2]
    return [plane.sub_(plane.round()).mul_(4) for plane in (*colours, *bends, magenta)]


def _features(phase: Tensor, guess: Tensor | None, depth: Tensor, beats: bool) -> Tensor:
    """Return channels of about unit size from (B, 3, H, W) images in periods: 16, and 16 for beats and a guess each."""
    angle = 2 * math.pi * phase
    slopes = [wrapped_differences(phase, 1, dim) for dim in (-1, -2)]
    planes = [3 * phase - 1, angle.sin(), angle.cos(), *(4 * slope for slope in slopes), depth.expand_as(phase[:, :1])]
    if beats:
        planes += _beats(phase, slopes)
    if guess is not None:
        # Shading changes all channels by one ratio, so a wrong count stands out in the logarithm.
        level = (guess + 0.05).log()
        jumps = [(differences(guess, dim) - slope).clamp_(-3, 3) for dim, slope in zip((-1, -2), slopes, strict=True)]
        planes += [level, *(2 * differences(level, dim) for dim in (-1, -2)), *jumps, torch.ones_like(phase[:, :1])]
    return stack_features(planes)


def to_scores(logits: Tensor, channels: int) -> Tensor:
    """Round logits to the solver's int8 scores; for a grey image, those of its three copies are averaged."""
    logits = logits.detach().mean(3, keepdim=True) if channels == 1 else logits.detach()
    return (logits * STEPS_PER_NAT).round_().clamp_(-127, 127).to(torch.int8)


@eager
def solve(sample: ModuloSample, scores: Tensor) -> tuple[Tensor, Tensor]:
    """Return (B, C, H, W) sensor counts, and the solver's leads in nats. The solver runs on the CPU."""
    modulo, evidence = sample.modulo.int().contiguous().cpu().numpy(), scores.cpu().numpy().transpose(0, 3, 4, 5, 1, 2)
    highest = (sample.peak.flatten().long() // sample.period).tolist()
    counts, leads = np.empty((2, *modulo.shape), np.float32)

    def solve_plane(plane: tuple[int, ...]) -> None:
        counts[plane], leads[plane] = solve_counts(modulo[plane], evidence[plane], sample.period, highest[plane[0]])

    in_threads(solve_plane, np.ndindex(modulo.shape[:2]))
    device = sample.modulo.device
    return sample.modulo.add(torch.from_numpy(counts).to(device), alpha=sample.period), torch.from_numpy(leads).to(
        device
    )


def _shows_rollovers(hdr: Tensor, period: int) -> bool:
    """Tell whether a (C, H, W) result's rollovers are believable.

    Where an image really rolls over, part of each contour crosses smooth areas. A few rollovers that are
    bounded by sharp edges alone are more likely lamps in an image that never rolled over.
    """
    rolled = hdr >= period
    if rolled.count_nonzero() > 0.04 * rolled.numel():
        return True
    steps = torch.cat([hdr.diff(dim=dim)[rolled.diff(dim=dim)] for dim in (1, 2)])
    return bool((steps.abs() < period / 8).sum() > 0.03 * len(steps))


class JumpNet(Network):
    """A U-Net that scores each sample's jump to the right, its jump down and its count.

    Args:
        widths: Channels at each level of the U-Net, finest first; at most six levels.
        passes: Rounds of scoring and solving. Each round after the first sees the last one's image.
        beats: Whether the network also sees wrapped differences between colours and between slopes.
        refined: How many of the finest levels get one more residual block on the way up.
        normalised: Whether the coarse levels have batch norm.
        transposed: Whether `estimate` averages the scores of the image and of its transpose, in twice the time.
    """

    task = "unwrap"

    def __init__(
        self,
        widths: Sequence[int] = (32, 64, 96, 128, 128),
        passes: int = 2,
        beats: bool = False,
        refined: int = 0,
        normalised: bool = False,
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
        output = convolution(2 * width, CLASSES * 9, 1, gain=0.3)
        self.head = nn.Sequential(convolution(width, 2 * width, 3), nn.ReLU(True), output)
        classes = torch.arange(CLASSES)
        jumps, counts = -2.5 * (classes - 3).abs(), -0.7 * classes  # The prior: few jumps and low counts.
        output.bias = nn.Parameter(torch.stack([jumps, jumps, counts], 1).repeat_interleave(3))
        self.use_channels_last()

    def _describe(self, modulo: Tensor, period: int, peak: Tensor, guess: Tensor | None) -> Tensor:
        def in_periods(image: Tensor) -> Tensor:
            return pad_to_multiple(image, self.context.multiple).expand(-1, 3, -1, -1) / period

        depth = ((peak + 1) / period).log2() / 4 - 1
        features = _features(in_periods(modulo), None if guess is None else in_periods(guess), depth, self.beats)
        kernel, bias = self.stem[0].parameters()
        # Without a guess, the kernel's last channels have nothing to read.
        return self.context(self.stem[1:](F.conv2d(features, kernel[:, : features.shape[1]], bias, padding=1)))

    def _classify(self, features: Tensor) -> Tensor:
        return self.head(features).unflatten(1, (CLASSES, 3, 3))

    def forward(self, modulo: Tensor, period: int, peak: Tensor, guess: Tensor | None = None) -> Tensor:
        """Return logits (B, 7 classes, 3 kinds, 3 channels, H, W), as `solvers.regions` defines them.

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
        return scores.copy_((scores.short() + turned.mT[:, :, [1, 0, 2]]) >> 1)

    def estimate(self, sample: ModuloSample) -> Estimate:
        """Unwrap. Large images are scored in tiles and solved whole, so counts have no seams."""
        hdr, size = None, sample.modulo.shape[2:]
        # Small tiles reuse the allocator's memory; for an image a little larger than one, the halos cost more.
        tile = tile_on(sample.modulo.device, _TILE)
        tile = max(size) if size.numel() <= 2.5 * tile**2 else tile
        for _ in range(self.passes):
            hdr, leads = solve(sample, tiled(partial(self._evidence, sample, hdr), size, tile, _HALO))
        assert hdr is not None
        for image, modulo in zip(hdr, sample.modulo, strict=True):
            if not _shows_rollovers(image, sample.period):
                image.copy_(modulo)
        return Estimate(hdr, {"confidence": 1 - (-leads.amin(1) / _SURE_LEAD).exp()})
