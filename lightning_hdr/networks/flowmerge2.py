"""FlowMerge2: align by optical flow, learn what to trust at reduced size, and blend at full size.

Frames are blended as gamma-2.2 codes, each rescaled to the reference frame's exposure: 1 is where that frame clips.
"""

from collections.abc import Sequence
from functools import partial
from types import MappingProxyType
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lightning_hdr.contracts import BracketSample, Maps
from lightning_hdr.errors import require
from lightning_hdr.imaging.alignment import MAX_FACTOR, Alignment, enlarge, reduce
from lightning_hdr.imaging.brackets import clipping
from lightning_hdr.imaging.flow import box_mean
from lightning_hdr.imaging.tone import GAMMA, mu_law, power
from lightning_hdr.imaging.warp import pixel_grid, sample_each
from lightning_hdr.networks.aligned_merger import AlignedMerger, exposure_of, pool_sides
from lightning_hdr.networks.base import stack_features
from lightning_hdr.networks.flowmerge2_inputs import CLIP, code_gain, frame_planes, reference_planes
from lightning_hdr.networks.tiles import Window, tile_on, tiled
from lightning_hdr.networks.unet import Residual, UNet, convolution

_TILE, _HALO = 384, MAX_FACTOR
_INPUTS = 32  # Planes that describe the reference and one other frame.
_HINTS = 16  # Channels that the reduced-size network hands to the refiner.
_CORRECTION = 0.25  # The most that the refiner adds to the mu-law. Unbounded, it could wreck an unusual image.
_CONTRAST = 20  # Brings noise and fine detail, after the mu-law, to about unit size.
_CRUSHED = 0.03  # A camera's black point turns all shadows into code 0, so there the floor is never lower than this.
_SIGNAL = 10  # Lets the few weights that tell of a camera's processing learn as quickly as whole layers do.


class _Verdict(NamedTuple):
    """How far one frame is used, each (B, C, h, w).

    Attributes:
        follows_objects: Share of the dense flow's warp, against the camera flow's.
        trust: Per colour, the frame's weight where the reference's is 1.
        strictness: One over the difference from the reference at which a sample's weight halves.
    """

    follows_objects: Tensor
    trust: Tensor
    strictness: Tensor


class _Plan(NamedTuple):
    """What is decided at reduced size, each (B, C, h, w).

    Attributes:
        verdicts: By frame, but for the reference.
        fill: Per colour, the code of a clipped sample that no frame shows.
        fill_trust: The weight of `fill` where the reference clips.
        floor: The code at which a dark sample's weight halves.
        hints: Features for the refiner.
    """

    alignment: Alignment
    verdicts: dict[int, _Verdict]
    fill: Tensor
    fill_trust: Tensor
    floor: Tensor
    hints: Tensor


def _positive(logits: Tensor, usual: Tensor | float, reach: float) -> Tensor:
    """Map logits to values around `usual`, within a factor of exp(reach) of it."""
    return (reach * (logits / 4).tanh()).exp() * usual


def _unclipped(coded: Tensor) -> Tensor:
    """Return a weight that falls from 1 to 0 as codes near clipping."""
    return clipping(coded, CLIP[1], CLIP[0]).square_()


def _lit(coded: Tensor, floor: Tensor) -> Tensor:
    """Return a weight that falls from 1 to nearly 0 as codes sink below the floor."""
    raised = coded + 1e-4
    return raised / (raised + floor)


class FlowMerge2(AlignedMerger):
    """A merger for any number of frames and any reference; its weights are shared between the frames.

    Args:
        widths: Channels at each level of the reduced-size U-Net, finest first.
        refiner_blocks: Residual blocks of the refiner, which denoises and sharpens the blend.
        normalised_mix: Whether the U-Net's mixing layers have batch norm, which keeps their units alive.
        trusts_black: Whether the brightest frame keeps its weight where it is black. Otherwise the darker frames'
            noise decides there.
    """

    added_settings = MappingProxyType({"normalised_mix": False, "trusts_black": False})

    def __init__(
        self,
        widths: Sequence[int] = (32, 48, 80, 128, 128),
        refiner_blocks: int = 1,
        normalised_mix: bool = False,
        trusts_black: bool = True,
    ) -> None:
        super().__init__()
        require(len(widths) > 1, "FlowMerge2 needs two widths or more")
        self.trusts_black = trusts_black
        width = widths[0]
        self.encode = nn.Sequential(
            convolution(_INPUTS, width, 1), nn.ReLU(True), convolution(width, width, 3), nn.ReLU(True)
        )
        unet = UNet(widths, normalised=True, plain_levels=1, normalised_mix=normalised_mix)
        self.multiple = unet.multiple
        self.context = nn.Sequential(convolution(2 * width, width, 1, gain=1), unet)
        self.smooth = nn.Sequential(convolution(width, width, 3), nn.ReLU(True))
        self.join = convolution(width, width, 1, gain=1)
        self.judge = nn.Sequential(convolution(width, width, 1), nn.ReLU(True), convolution(width, 5, 1, gain=0.1))
        self.summarise = convolution(width, 5 + _HINTS, 1, gain=0.2)
        self.detail = convolution(12, width, 4, 2, gain=1)
        self.hint = convolution(_HINTS, width, 1, gain=1)
        blocks = (Residual(width) for _ in range(refiner_blocks))
        self.refine = nn.Sequential(*blocks, convolution(width, 4 * 5, 1, gain=0.01))
        self.camera = nn.Parameter(torch.zeros(width))  # Added to the context where a camera processed the frames.
        self.use_channels_last()

    def _plan(self, sample: BracketSample, alignment: Alignment) -> _Plan:
        height, width = alignment.frames.shape[3:]

        def planes(features: Tensor) -> Tensor:
            return features[..., :height, :width].float().contiguous()

        shared = reference_planes(sample, alignment)
        encoded = {
            index: self.encode(stack_features([*shared, *frame_planes(sample, alignment, index)], self.multiple))
            for index in alignment.flows
        }
        mix, unet = self.context
        darker, brighter = pool_sides(encoded, sample.reference)
        # Two halves of one convolution: joining the features first would take longer than both.
        kernel, bias = mix.parameters()
        for_darker, for_brighter = kernel.chunk(2, 1)
        context = F.conv2d(darker, for_darker, bias).add_(F.conv2d(brighter, for_brighter))
        if sample.processed is not None:
            context += (_SIGNAL * sample.processed[:, None] * self.camera)[..., None, None].to(context.dtype)
        context = self.smooth(unet(context))
        joined = self.join(context)
        verdicts = {}
        for index, features in encoded.items():
            follows, trust, strictness = planes(self.judge(features + joined)).split([1, 3, 1], 1)
            # Training starts from a cautious merge, in which brighter frames count for more as they are less noisy.
            usual = 0.3 / code_gain(sample, index).clamp(0.4, 4.0).square()
            verdicts[index] = _Verdict(
                (3 * follows).sigmoid(), _positive(trust, usual, 10), _positive(strictness, 20, 6)
            )
        summary = self.summarise(context)
        fill, fill_trust, floor = planes(summary[:, :5]).split([3, 1, 1], 1)
        top, floor = code_gain(sample, 0), _positive(floor, 0.02, 6)
        if sample.processed is not None:
            floor = floor + _CRUSHED * sample.processed.view(-1, 1, 1, 1)
        return _Plan(
            alignment,
            verdicts,
            fill=((fill - 1).sigmoid() * top.log()).exp(),
            fill_trust=_positive(fill_trust, 1e-3, 8),
            floor=floor,
            hints=summary[:, 5:, :height, :width],
        )

    def _keeps_black(self, sample: BracketSample, index: int) -> bool:
        """Tell whether a frame counts where it is black. No other frame knows more than the brightest does there."""
        return self.trusts_black and index == sample.frames.shape[1] - 1

    def _merge(self, sample: BracketSample, plan: _Plan, window: Window) -> Tensor:
        """Return the mu-law of the merged window."""
        kept, factor = sample.frames[:, sample.reference][..., *window], plan.alignment.factor
        rows, columns = (slice(side.start // factor, (side.stop + factor - 1) // factor) for side in window)

        def full(image: Tensor) -> Tensor:
            return enlarge(image[..., rows, columns], factor, kept.shape[2:])

        floor, clipped = full(plan.floor), clipping(kept, *CLIP)
        kept_lit = _lit(kept, floor)
        kept_weight = _unclipped(kept) * (1.0 if self._keeps_black(sample, sample.reference) else kept_lit)
        fill_weight = clipped * full(plan.fill_trust)
        weights = kept_weight + fill_weight
        # Differences from the reference are summed, so that it comes back exactly where nothing else is trusted.
        change = fill_weight * (full(plan.fill) - 1)
        grid = pixel_grid(kept, window[0].start, window[1].start)
        for index, flows in plan.alignment.flows.items():
            follows_objects, trust, strictness = map(full, plan.verdicts[index])
            places = grid.add(full(flows.flatten(1, 2)).unflatten(1, (2, 2)), alpha=factor)
            dense, camera = sample_each(sample.frames[:, index], places, "bicubic").clamp_(0, 1).unbind(1)
            coded = torch.lerp(camera, dense, follows_objects)
            seen = coded * code_gain(sample, index)
            # Each sample is also checked on its own, since a reduced image hides fine misalignment. A black
            # reference is nothing to check against.
            mismatch = (seen.clamp_max(1) - kept) * strictness * kept_lit
            weight = trust * (1.0 if self._keeps_black(sample, index) else _lit(coded, floor)) / (mismatch.square() + 1)
            if index:  # No frame knows more than the darkest of what that one clips.
                weight = weight * clipping(coded, CLIP[1], CLIP[0]).square()
            change = change.addcmul(weight, seen - kept)
            weights = weights + weight
        own = exposure_of(sample, sample.reference)
        blend = mu_law(kept.addcdiv(change, weights).clamp_min(1e-4).log().mul(GAMMA).exp() / own)
        hints = plan.hints[..., rows, columns]
        hints = F.interpolate(hints, scale_factor=factor / 2) if factor > 2 else hints
        return self._refined(blend, mu_law(power(kept, GAMMA) / own), clipped, hints)

    def _refined(self, blend: Tensor, kept: Tensor, clipped: Tensor, hints: Tensor) -> Tensor:
        """Return the blend's mu-law after a bounded correction, less a learned share of its detail at two scales."""
        fixed, size = blend.detach(), blend.shape[2:]
        fine = fixed - box_mean(fixed, 1)
        coarse = fixed - enlarge(box_mean(reduce(fixed, 2), 1), 2, size)
        # Differences are taken before the cast to half precision, whose steps are as large as the noise.
        departure = (kept - fixed).mul_(_CONTRAST).clamp_(-3, 3)
        features = self.detail(stack_features([3 * fixed - 1.5, _CONTRAST * fine, departure, clipped], 2))
        features = features + self.hint(hints[..., : features.shape[2], : features.shape[3]])
        outputs = F.pixel_shuffle(self.refine(features).contiguous(), 2)[..., : size[0], : size[1]]
        correction, less_fine, less_coarse = (outputs.float() / 4).tanh().split([3, 1, 1], 1)
        refined = blend.add(correction, alpha=_CORRECTION)
        return refined.addcmul(less_fine, fine, value=-2).addcmul(less_coarse, coarse, value=-2)

    def merge(self, sample: BracketSample, alignment: Alignment) -> tuple[Tensor, _Plan]:
        """See the base class."""
        plan = self._plan(sample, alignment)
        tile = tile_on(sample.frames.device, _TILE)
        return tiled(partial(self._merge, sample, plan), sample.frames.shape[3:], tile, _HALO), plan

    def weight_maps(self, sample: BracketSample, plan: _Plan) -> Maps:
        """Return each source's share of the blend, judging clipping from the reference frame's mean colour."""
        grey = plan.alignment.frames[:, sample.reference].mean(1, keepdim=True)

        def usable(index: int, coded: Tensor) -> Tensor:
            return _unclipped(coded) * (1.0 if self._keeps_black(sample, index) else _lit(coded, plan.floor))

        weights = {sample.reference: usable(sample.reference, grey)}
        for index, verdict in plan.verdicts.items():
            coded = grey / code_gain(sample, index)
            weights[index] = verdict.trust.mean(1, keepdim=True) * usable(index, coded)
        named = {f"weight_{index + 1}": weights[index] for index in sorted(weights)}
        named["weight_fill"] = clipping(grey, *CLIP) * plan.fill_trust
        total = torch.stack(list(named.values())).sum(0)
        return {name: (weight / total)[:, 0] for name, weight in named.items()}
