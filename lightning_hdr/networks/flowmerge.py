"""FlowMerge: align by optical flow, learn what to trust at reduced size, and blend at full size."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lightning_hdr.contracts import BracketSample, Estimate
from lightning_hdr.errors import require
from lightning_hdr.imaging.alignment import MAX_FACTOR, Alignment, align, enlarge, reduce
from lightning_hdr.imaging.brackets import clipping
from lightning_hdr.imaging.flow import box_mean
from lightning_hdr.imaging.tone import GAMMA, inverse_mu_law, mu_law, power
from lightning_hdr.imaging.warp import pixel_grid, sample_at
from lightning_hdr.networks.base import Network, pad_to_multiple, stack_features
from lightning_hdr.networks.tiles import Window, tiled
from lightning_hdr.networks.unet import Residual, UNet, convolution

_TILE, _HALO = 512, MAX_FACTOR
_HINTS = 16  # Channels that the reduced-size network hands to the refiner.
_CLIP = (0.88, 0.98)  # Linear levels between which a sample stops being trusted.
_CORRECTION = (0.12, 0.25)  # The refiner's bound on the mu-law, for unclipped and for clipped samples.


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


def _read_linear(frame: Tensor, flows: Tensor, grid: Tensor, mode: str) -> Tensor:
    """Return (B, 2, 3, h, w) linear values of a coded frame along (B, 2, 2, h, w) flows from the pixels `grid`."""
    places = (flows + grid).transpose(1, 2).flatten(2, 3)
    # Only the part that is read gets decoded, so a tile costs the same in an image of any size.
    last = places.new_tensor(frame.shape[:1:-1]) - 1
    low, high = (edge.clamp_min(0).minimum(last).floor() for edge in (places.amin((0, 2, 3)) - 2, places.amax((0, 2, 3)) + 3))
    (left, top), (right, bottom) = low.int().tolist(), high.int().tolist()
    part = power(frame[..., top : bottom + 1, left : right + 1], GAMMA)
    return sample_at(part, places - low[:, None, None], mode).clamp_(0, 1).unflatten(2, (2, -1)).transpose(1, 2)


def _evidence(alignment: Alignment, sample: BracketSample, index: int) -> list[Tensor]:
    """Return 24 channels that show how one frame's two warps agree with the reference."""
    flows, kept = alignment.flows[index], alignment.frames[:, sample.reference]
    exposure, own = (sample.exposures[:, each].view(-1, 1, 1, 1) for each in (index, sample.reference))
    ceiling, grid = mu_law(1 / exposure.maximum(own)), pixel_grid(kept)
    target = mu_law(power(kept, GAMMA) / own)
    planes = [(exposure / own).log2().clamp(-6, 6).expand_as(kept[:, :1]) / 3]
    for flow, linear in zip(flows.unbind(1), _read_linear(alignment.frames[:, index], flows, grid, "bilinear").unbind(1), strict=True):
        seen, places = mu_law(linear / exposure), flow + grid
        inside = torch.minimum(places, places.new_tensor(kept.shape[:1:-1])[:, None, None] - 1 - places).amin(1, keepdim=True)
        mismatch = seen.minimum(ceiling) - target.minimum(ceiling)
        planes += [6 * (seen - target), 3 * F.softsign(25 * mismatch), inside.clamp(-1, 0), clipping(linear, *_CLIP).mean(1, keepdim=True)]
    dense, camera = flows.unbind(1)
    roughness = (dense - box_mean(dense, 2)).abs().sum(1, keepdim=True)
    # A warp blurs most where it falls halfway between pixels.
    between = (torch.pi * alignment.factor * camera).sin().square()
    apart = (dense - camera).abs().sum(1, keepdim=True)
    return [*planes, roughness.log1p(), apart.log1p(), (4 * apart).tanh(), between, (dense - camera).mul(0.2).tanh()]


class FlowMerge(Network):
    """A merger for any number of frames and any reference; its weights are shared between the frames.

    Args:
        widths: Channels at each level of the reduced-size U-Net, finest first.
        refiner_blocks: Residual blocks of the refiner, which denoises and sharpens the blend.
    """

    task = "merge"

    def __init__(self, widths: Sequence[int] = (32, 64, 96, 96, 128), refiner_blocks: int = 2) -> None:
        super().__init__()
        require(len(widths) > 1, "FlowMerge needs two widths or more")
        width = widths[0]
        self.encode = nn.Sequential(convolution(32, width, 3), nn.ReLU(True), convolution(width, width, 3), nn.ReLU(True))
        self.context = nn.Sequential(convolution(2 * width, width, 1, gain=1), UNet(widths))
        self.judge = nn.Sequential(convolution(width, width, 3), nn.ReLU(True), convolution(width, 4, 1, gain=0.1))
        self.summarise = nn.Sequential(convolution(width, width, 3), nn.ReLU(True), convolution(width, 4 + _HINTS, 1, gain=0.3))
        self.detail = convolution(12, width, 4, 2, gain=1)
        self.hint = convolution(_HINTS, width, 1, gain=1)
        blocks = (Residual(width) for _ in range(refiner_blocks))
        self.refine = nn.Sequential(*blocks, convolution(width, 12, 3, gain=0.01))
        self.to(memory_format=torch.channels_last)

    def _plan(self, sample: BracketSample) -> _Plan:
        alignment = align(sample.frames, sample.exposures, sample.reference)
        kept, own = alignment.frames[:, sample.reference], sample.exposures[:, sample.reference].view(-1, 1, 1, 1)
        height, width = kept.shape[2:]
        clipped = reduce((sample.frames[:, sample.reference] > _CLIP[1] ** (1 / GAMMA)).float(), alignment.factor)
        grain = (kept - box_mean(kept, 1)).abs().mean(1, keepdim=True)
        shared = [4 * kept - 2, 2 * clipped, (100 * grain).log1p(), own.log2().clamp_max(6).expand_as(grain) / 3]
        inputs = (stack_features([*shared, *_evidence(alignment, sample, index)]) for index in alignment.flows)
        encoded = {index: self.encode(pad_to_multiple(each, self.context[1].multiple)) for index, each in zip(alignment.flows, inputs, strict=True)}  # type: ignore[arg-type]
        # Darker frames tell of highlights and brighter ones of shadows, so the two sides are pooled apart.
        sides = [[each for index, each in encoded.items() if (index < sample.reference) == darker] for darker in (True, False)]
        pooled = [sum(side[1:], side[0]) / len(side) if side else torch.zeros_like(next(iter(encoded.values()))) for side in sides]
        context = self.context(torch.cat(pooled, 1))
        trust = {}
        for index, each in encoded.items():
            logits = self.judge(each + context)[..., :height, :width].float().contiguous()
            # The start is a cautious merge, with brighter frames counting for more as they are less noisy.
            prior = (sample.exposures[:, index].view(-1, 1, 1, 1) / own).log().clamp(-4, 2)
            start = torch.cat([prior - 2, prior - 2, prior + 3, prior + 3], 1)
            trust[index] = (start + 12 * (logits / 4).tanh()).exp()
        summary = self.summarise(context)[..., :height, :width]
        fill, tolerance = summary[:, :4].float().contiguous().split([3, 1], 1)
        return _Plan(alignment, trust, (fill - 1).sigmoid(), 1e-3 * (8 * (tolerance / 4).tanh()).exp(), summary[:, 4:])

    def _merge(self, sample: BracketSample, plan: _Plan, window: Window) -> Tensor:
        """Return the mu-law of the merged window."""
        coded, factor = sample.frames[:, sample.reference][..., *window], plan.alignment.factor
        size, own = coded.shape[2:], sample.exposures[:, sample.reference].view(-1, 1, 1, 1)
        small = [slice(side.start // factor, -(-side.stop // factor)) for side in window]

        def full(image: Tensor) -> Tensor:
            return enlarge(image[..., *small], factor, size)

        linear = power(coded, GAMMA)
        kept, clipped = linear / own, clipping(linear, *_CLIP)
        grid = pixel_grid(coded) + coded.new_tensor([window[1].start, window[0].start])[:, None, None]
        precision = own.square() / ((linear + 0.003) * full(plan.tolerance))
        # Two weighted means: one around the reference, one around the fill for where the reference clips.
        sums, totals = [kept, kept * (full(plan.fill) * own.log()).exp()], [kept.new_ones(()), kept.new_ones(())]
        for index, flows in plan.alignment.flows.items():
            flows = full(flows.flatten(1, 2)).mul_(factor).unflatten(1, (2, 2))
            trust = full(plan.trust[index]).split(1, 1)
            for kind, seen in enumerate(_read_linear(sample.frames[:, index], flows, grid, "bicubic").unbind(1)):
                usable = clipping(seen, _CLIP[1], _CLIP[0]) if index else 1.0
                seen = seen / sample.exposures[:, index].view(-1, 1, 1, 1)
                # Each sample is also checked on its own, since a reduced image hides fine misalignment.
                votes = [(trust[kind] * usable / ((seen - kept).square_() * precision + 1), seen)]
                if index < sample.reference:
                    votes.append((trust[2 + kind] * usable, seen.maximum(kept)))
                for mean, (weight, value) in enumerate(votes):
                    sums[mean], totals[mean] = sums[mean].addcmul(weight, value), totals[mean] + weight
        blend = mu_law(torch.lerp(sums[0] / totals[0], sums[1] / totals[1], clipped))
        hints = plan.hints[..., *small]
        return blend + self._correction(blend.detach(), mu_law(kept), clipped, F.interpolate(hints, scale_factor=factor / 2) if factor > 2 else hints)

    def _correction(self, blend: Tensor, kept: Tensor, clipped: Tensor, hints: Tensor) -> Tensor:
        """Return a bounded change of the blend's mu-law."""
        # Differences are taken before the cast to half precision, whose steps are as large as the noise.
        planes = [3 * blend - 1.5, (blend - box_mean(blend, 1)).mul_(20), (kept - blend).mul_(20).clamp_(-3, 3), clipped]
        features = self.detail(pad_to_multiple(stack_features(planes), 2))
        features = features + self.hint(hints[..., : features.shape[2], : features.shape[3]])
        change = F.pixel_shuffle(self.refine(features).contiguous(), 2)[..., : blend.shape[2], : blend.shape[3]]
        return (change.float() / 4).tanh() * (_CORRECTION[0] + (_CORRECTION[1] - _CORRECTION[0]) * clipped)

    def forward(self, sample: BracketSample) -> tuple[Tensor, _Plan]:
        """Return the (B, 3, H, W) mu-law of the merged image, not yet clipped to [0, 1], and the plan."""
        plan = self._plan(sample)
        return tiled(partial(self._merge, sample, plan), sample.frames.shape[3:], _TILE, _HALO), plan

    def estimate(self, sample: BracketSample) -> Estimate:
        """Merge. The maps give each frame's blend weight, and the fill's, at reduced size."""
        merged, plan = self(sample)
        return Estimate(inverse_mu_law(merged.clamp(0, 1)).contiguous(), _weight_maps(sample, plan))


def _weight_maps(sample: BracketSample, plan: _Plan) -> dict[str, Tensor]:
    """Return each source's share of the blend, judging clipping from the reference frame's mean colour."""
    linear = power(plan.alignment.frames[:, sample.reference].mean(1), GAMMA)
    clipped, gains = clipping(linear, *_CLIP), sample.exposures / sample.exposures[:, sample.reference, None]
    around = {index: trust[:, :2].sum(1) * (linear * gains[:, index, None, None] < 1) for index, trust in plan.trust.items()}
    inside = {index: trust[:, 2:].sum(1) * (index < sample.reference) for index, trust in plan.trust.items()}
    kept, filled = (1 - clipped) / (1 + sum(around.values())), clipped / (1 + sum(inside.values()))
    shares = {index: kept * around[index] + filled * inside[index] for index in plan.trust} | {sample.reference: kept}
    return {f"weight_{index + 1}": shares[index] for index in sorted(shares)} | {"weight_fill": filled}
