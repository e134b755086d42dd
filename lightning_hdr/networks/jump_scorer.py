"""What both designs of JumpNet share: their logits, and the way from those to whole counts."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from lightning_hdr.contracts import Estimate, ModuloSample
from lightning_hdr.imaging.eager import eager
from lightning_hdr.networks.base import Network
from lightning_hdr.networks.tiles import Window, tile_on, tiled
from lightning_hdr.networks.unet import convolution
from lightning_hdr.solvers.jump_scores import CLASSES, STEPS_PER_NAT
from lightning_hdr.solvers.regions import solve_counts
from lightning_hdr.solvers.threads import in_threads

LOGITS = (CLASSES, 3, 3)
"""A pixel's logits: by class, by kind (jump to the right, jump down, count) and by colour."""

_HALO = 32
_SURE_LEAD = 4.0  # Nats at which the confidence map reaches 1 - 1 / e.
_WHOLE_TILES = 2.5  # An image of up to this many tiles' pixels is scored whole, as the halos would cost more.
_LARGE_PLANE = 6_000_000  # The solver takes up to 70 bytes a sample, so larger planes are solved one at a time.
_CLIPPED_PER_ROLLOVER = 2  # Validation images have under 0.3 if they roll over, and over 25 if they clip.


def classifier(width: int) -> nn.Conv2d:
    """Return the last layer, which starts from the prior: few jumps and low counts."""
    layer = convolution(width, CLASSES * 9, 1, gain=0.3)
    classes = torch.arange(CLASSES)
    jumps = -2.5 * (classes - 3).abs()
    counts = -0.7 * classes
    layer.bias = nn.Parameter(torch.stack([jumps, jumps, counts], 1).repeat_interleave(3))
    return layer


def to_scores(logits: Tensor, channels: int) -> Tensor:
    """Round logits to the solver's int8 scores; for a grey image, those of its three copies are averaged."""
    logits = logits.detach().mean(3, keepdim=True) if channels == 1 else logits.detach()
    return (logits * STEPS_PER_NAT).round_().clamp_(-127, 127).to(torch.int8)


def turned_back(scores: Tensor) -> Tensor:
    """Return the scores of a transposed image in the image's own frame; right and down change places."""
    return scores.mT[:, :, [1, 0, 2]]


def mean_scores(first: Tensor, second: Tensor) -> Tensor:
    """Return the mean of two sets of int8 scores, stored in the first."""
    return first.copy_((first.short() + second) >> 1)


@eager
def solve(sample: ModuloSample, scores: Tensor) -> tuple[Tensor, Tensor]:
    """Return (B, C, H, W) sensor counts, and the solver's leads in nats. The solver runs on the CPU."""
    modulo = sample.modulo.int().contiguous().cpu().numpy()
    evidence = scores.cpu().numpy().transpose(0, 3, 4, 5, 1, 2)
    highest = (sample.peak.flatten().long() // sample.period).tolist()
    counts, leads = np.empty((2, *modulo.shape), np.float32)

    def solve_plane(plane: tuple[int, ...]) -> None:
        counts[plane], leads[plane] = solve_counts(modulo[plane], evidence[plane], sample.period, highest[plane[0]])

    if modulo[0, 0].size <= _LARGE_PLANE:
        in_threads(solve_plane, np.ndindex(modulo.shape[:2]))
    else:
        for plane in np.ndindex(modulo.shape[:2]):
            solve_plane(plane)
    device = sample.modulo.device
    hdr = sample.modulo.add(torch.from_numpy(counts).to(device), alpha=sample.period)
    return hdr, torch.from_numpy(leads).to(device)


def _was_clipped(hdr: Tensor, period: int) -> bool:
    """Tell whether the solver's (C, H, W) result shows an ordinary sensor, which clips and never rolls over.

    A modulo sensor seldom records its highest value. Where the solver finds many such samples that did not roll over,
    the few rollovers that it also finds are dark details inside those clipped areas.
    """
    return bool((hdr == period - 1).count_nonzero() > _CLIPPED_PER_ROLLOVER * (hdr >= period).count_nonzero())


def unless_clipped(sample: ModuloSample, estimate: Estimate) -> Estimate:
    """Return the estimate, in which each image of an ordinary sensor is set back to the input, in place."""
    for image, confidence, modulo in zip(estimate.hdr, estimate.maps["confidence"], sample.modulo, strict=True):
        if _was_clipped(image, sample.period):
            confidence.copy_((image == modulo).all(0))  # Only the pixels that the solver disputed are in doubt.
            image.copy_(modulo)
    return estimate


class JumpScorer(Network):
    """A network that scores each sample's two jumps and its count, as `solvers.jump_scores` defines them."""

    task = "unwrap"

    def solved(self, sample: ModuloSample, score: Callable[[Window], Tensor], cpu_tile: int) -> Estimate:
        """Score an image in tiles and solve it whole, so that the counts have no seams."""
        size = sample.modulo.shape[2:]
        tile = tile_on(sample.modulo.device, cpu_tile)
        if size.numel() <= _WHOLE_TILES * tile**2:
            tile = max(size)
        hdr, leads = solve(sample, tiled(score, size, tile, _HALO))
        return Estimate(hdr, {"confidence": 1 - (-leads.amin(1) / _SURE_LEAD).exp()})
