"""The first design of FlowMerge, which stored checkpoints and configs name. The shipped one is in `flowmerge2`."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lightning_hdr.contracts import BracketSample, Maps
from lightning_hdr.errors import require
from lightning_hdr.imaging.alignment import MAX_FACTOR, Alignment, enlarge, read_linear
from lightning_hdr.imaging.brackets import clipping
from lightning_hdr.imaging.flow import box_mean
from lightning_hdr.imaging.tone import GAMMA, mu_law, power
from lightning_hdr.imaging.upload import upload
from lightning_hdr.imaging.warp import pixel_grid
from lightning_hdr.networks.aligned_merger import AlignedMerger, exposure_of, pool_sides
from lightning_hdr.networks.base import stack_features
from lightning_hdr.networks.flowmerge_inputs import CLIP, frame_planes, reference_planes
from lightning_hdr.networks.tiles import Window, tile_on, tiled
from lightning_hdr.networks.unet import Residual, UNet, convolution

_TILE = 512
_HALO = MAX_FACTOR
_HINTS = 16  # Channels that the reduced-size network hands to the refiner.
_CORRECTION = (0.12, 0.25)  # The refiner's bound on the mu-law, for unclipped and for clipped samples.
_CONTRAST = 20  # Brings noise and fine detail, after the mu-law, to about unit size.
_READ_NOISE = 0.003  # As a linear level: noise does not vanish in the dark.
_USUAL_TOLERANCE = 1e-3
# Training starts from a cautious merge. These are the logarithms of the four weights in `_Plan.trust`.
_FIRST_TRUST = (-3, -2, 3, 4.5)


class _Plan(NamedTuple):
    """What is decided at reduced size, each (B, C, h, w).

    Attributes:
        trust: By frame: weights of its dense and its camera warp against the reference, then against the fill.
        fill: Per colour, how far a clipped sample that no frame shows lies towards the top of the range, 0 to 1.
        tolerance: Variance, over the signal, up to which a warp's difference from the reference counts as noise.
        hints: Features for the refiner.
    """

    alignment: Alignment
    trust: dict[int, Tensor]
    fill: Tensor
    tolerance: Tensor
    hints: Tensor


def _above_toe(linear: Tensor, toe: float) -> Tensor:
    """Return a weight that falls from 1 at the toe to nearly 0 at black."""
    return (linear / toe).clamp_(0.1, 1).pow_(4)


def _bounded(logits: Tensor, reach: float) -> Tensor:
    """Map logits smoothly into [-reach, reach], so that their exponential cannot overflow."""
    return reach * (logits / 4).tanh()


class _WeightedMean:
    """A running weighted mean of images."""

    def __init__(self, value: Tensor, weight: Tensor) -> None:
        self.total = value * weight
        self.weight = weight

    def add(self, value: Tensor, weight: Tensor) -> None:
        self.total = self.total.addcmul(weight, value)
        self.weight = self.weight + weight

    def result(self) -> Tensor:
        return self.total / self.weight


class FlowMerge(AlignedMerger):
    """A merger for any number of frames and any reference; its weights are shared between the frames.

    Args:
        widths: Channels at each level of the reduced-size U-Net, finest first.
        refiner_blocks: Residual blocks of the refiner, which denoises and sharpens the blend.
    """

    def __init__(self, widths: Sequence[int] = (32, 64, 96, 96, 128), refiner_blocks: int = 2) -> None:
        super().__init__()
        require(len(widths) > 1, "FlowMerge needs two widths or more")
        width = widths[0]
        self.encode = nn.Sequential(
            convolution(32, width, 3), nn.ReLU(True), convolution(width, width, 3), nn.ReLU(True)
        )
        self.context = nn.Sequential(convolution(2 * width, width, 1, gain=1), unet := UNet(widths))
        self.multiple = unet.multiple
        self.judge = nn.Sequential(convolution(width, width, 3), nn.ReLU(True), convolution(width, 4, 1, gain=0.1))
        self.summarise = nn.Sequential(
            convolution(width, width, 3), nn.ReLU(True), convolution(width, 4 + _HINTS, 1, gain=0.3)
        )
        self.detail = convolution(12, width, 4, 2, gain=1)
        self.hint = convolution(_HINTS, width, 1, gain=1)
        blocks = (Residual(width) for _ in range(refiner_blocks))
        self.refine = nn.Sequential(*blocks, convolution(width, 12, 3, gain=0.01))
        self.use_channels_last()

    def _plan(self, sample: BracketSample, alignment: Alignment) -> _Plan:
        shared = reference_planes(sample, alignment)
        encoded = {}
        for index in alignment.flows:
            inputs = stack_features([*shared, *frame_planes(sample, alignment, index)], self.multiple)
            encoded[index] = self.encode(inputs)
        context = self.context(torch.cat(pool_sides(encoded, sample.reference), 1))
        height, width = alignment.frames.shape[3:]
        trust = {}
        for index, features in encoded.items():
            logits = self.judge(features + context)[..., :height, :width].float().contiguous()
            # Brighter frames count for more, as they are less noisy.
            prior = (exposure_of(sample, index) / exposure_of(sample, sample.reference)).log().clamp(-4, 2)
            start = prior + upload(_FIRST_TRUST, prior.device)[:, None, None]
            trust[index] = (start + _bounded(logits, 12)).exp()
        summary = self.summarise(context)[..., :height, :width]
        fill, tolerance = summary[:, :4].float().contiguous().split([3, 1], 1)
        return _Plan(
            alignment,
            trust,
            fill=(fill - 1).sigmoid(),
            tolerance=_USUAL_TOLERANCE * _bounded(tolerance, 8).exp(),
            hints=summary[:, 4:],
        )

    def _merge(self, sample: BracketSample, plan: _Plan, window: Window) -> Tensor:
        """Return the mu-law of the merged window."""
        linear = power(sample.frames[:, sample.reference][..., *window], GAMMA)
        own = exposure_of(sample, sample.reference)
        factor = plan.alignment.factor
        rows, columns = (slice(side.start // factor, (side.stop + factor - 1) // factor) for side in window)

        def full(image: Tensor) -> Tensor:
            return enlarge(image[..., rows, columns], factor, linear.shape[2:])

        kept = linear / own
        clipped = clipping(linear, *CLIP)
        one = kept.new_ones(())
        kept_weight = _above_toe(linear, sample.toe) if sample.toe else one
        precision = own.square() / ((linear + _READ_NOISE) * full(plan.tolerance) + sample.toe**2)
        around_reference = _WeightedMean(kept, kept_weight)
        where_clipped = _WeightedMean(kept * (full(plan.fill) * own.log()).exp(), one)
        grid = pixel_grid(linear, window[0].start, window[1].start)
        for index, flows in plan.alignment.flows.items():
            places = grid.add(full(flows.flatten(1, 2)).unflatten(1, (2, 2)), alpha=factor)
            trust = full(plan.trust[index]).split(1, 1)
            warps = read_linear(sample.frames[:, index], places, "bicubic").unbind(1)
            for warped, against_reference, against_fill in zip(warps, trust[:2], trust[2:], strict=True):
                usable = clipping(warped, CLIP[1], CLIP[0]) if index else one
                if sample.toe:
                    usable = usable * _above_toe(warped, sample.toe)
                seen = warped / exposure_of(sample, index)
                # Each sample is also checked on its own, since a reduced image hides fine misalignment.
                mismatch = (seen - kept).square_() * precision
                around_reference.add(seen, against_reference * usable / (mismatch + 1))
                if index < sample.reference:
                    where_clipped.add(seen.maximum(kept), against_fill * usable)
        blend = mu_law(torch.lerp(around_reference.result(), where_clipped.result(), clipped))
        kept = mu_law(kept).lerp(blend, 1 - kept_weight)
        hints = plan.hints[..., rows, columns]
        hints = F.interpolate(hints, scale_factor=factor / 2) if factor > 2 else hints
        return blend + self._correction(blend.detach(), kept, clipped, hints)

    def _correction(self, blend: Tensor, kept: Tensor, clipped: Tensor, hints: Tensor) -> Tensor:
        """Return a bounded change of the blend's mu-law."""
        # Differences are taken before the cast to half precision, whose steps are as large as the noise.
        detail = (blend - box_mean(blend, 1)).mul_(_CONTRAST)
        departure = (kept - blend).mul_(_CONTRAST).clamp_(-3, 3)
        features = self.detail(stack_features([3 * blend - 1.5, detail, departure, clipped], 2))
        features = features + self.hint(hints[..., : features.shape[2], : features.shape[3]])
        change = F.pixel_shuffle(self.refine(features).contiguous(), 2)[..., : blend.shape[2], : blend.shape[3]]
        return (change.float() / 4).tanh() * (_CORRECTION[0] + (_CORRECTION[1] - _CORRECTION[0]) * clipped)

    def merge(self, sample: BracketSample, alignment: Alignment) -> tuple[Tensor, _Plan]:
        """See the base class."""
        plan = self._plan(sample, alignment)
        tile = tile_on(sample.frames.device, _TILE)
        return tiled(partial(self._merge, sample, plan), sample.frames.shape[3:], tile, _HALO), plan

    def weight_maps(self, sample: BracketSample, plan: _Plan) -> Maps:
        """Return each source's share of the blend, judging clipping from the reference frame's mean colour."""
        linear = power(plan.alignment.frames[:, sample.reference].mean(1), GAMMA)
        clipped = clipping(linear, *CLIP)
        gains = sample.exposures / sample.exposures[:, sample.reference, None]
        against_reference = {}
        against_fill = {}
        for index, trust in plan.trust.items():
            is_unclipped = linear * gains[:, index, None, None] < 1
            against_reference[index] = trust[:, :2].sum(1) * is_unclipped
            against_fill[index] = trust[:, 2:].sum(1) * (index < sample.reference)
        kept = (1 - clipped) / (1 + sum(against_reference.values()))
        filled = clipped / (1 + sum(against_fill.values()))
        shares = {index: kept * against_reference[index] + filled * against_fill[index] for index in plan.trust}
        shares[sample.reference] = kept
        return {f"weight_{index + 1}": shares[index] for index in sorted(shares)} | {"weight_fill": filled}
