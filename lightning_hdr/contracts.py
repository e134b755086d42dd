"""What data sets, methods and callbacks exchange. B is the batch; tensors are float32 but for masks."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, TypeAlias

from torch import Tensor


class ModuloSample(NamedTuple):
    """A batch of modulo images.

    Attributes:
        modulo: (B, C, H, W) whole sensor counts in [0, period); C is 1 for grey, 3 for RGB, or 4 for the planes of a
            Bayer mosaic: red, green, blue and the other green.
        period: Counts per rollover, 2 ** sensor bits.
        peak: (B, 1, 1, 1) highest count of the HDR image, 2 ** bits - 1.
        target: (B, C, H, W) whole counts in [0, peak], where known.
        names: A scene name per image, in validation and test.
        clean: Where the sensor adds noise, which the target holds too: the counts without that noise.
    """

    modulo: Tensor
    period: int
    peak: Tensor
    target: Tensor | None = None
    names: tuple[str, ...] = ()
    clean: Tensor | None = None


class PhotoSample(NamedTuple):
    """A batch of ordinary photographs.

    Attributes:
        photo: (B, C, H, W) in [0, 1], as a camera coded it; gamma 2.2 undoes that only roughly. C is 1 or 3.
        peak: (B, 1, 1, 1) the greatest value of the HDR image.
        target: (B, C, H, W) linear RGB in [0, peak], where known. Its mid-tones equal `photo ** 2.2`.
        names: A scene name per image, in validation and test.
    """

    photo: Tensor
    peak: Tensor
    target: Tensor | None = None
    names: tuple[str, ...] = ()


class BracketSample(NamedTuple):
    """A batch of exposure brackets, darkest frame first.

    Attributes:
        frames: (B, N, 3, H, W) in [0, 1], coded with gamma 2.2.
        exposures: (B, N) exposure of each frame over the first frame's, so 1 or more.
        reference: Index of the frame whose pose is kept.
        target: (B, 3, H, W) linear RGB in [0, 1] on the first frame's scale, where known.
        names: A scene name per bracket, in validation and test.
        camera_flow: (B, N, 2, h, w) flow of the background from the reference into each frame, in pixels, on a
            coarse grid from corner to corner. Only training crops have it: they are too small to show it.
        toe: Linear level, as a share of clipping, below which a frame's values cannot be trusted, as in a film's fog.
        processed: (B,) 1 where the frames went through a camera's own tone curve, and with it through colour processing
            that no calibration undoes; otherwise 0. None stands for 0.
        judges: (B, J, 3, H, W) codes in [0, 1] of further frames in the reference's pose, darkest first. Where there
            are any, a result is scored by them and not by the target. A method must not read them.
        judge_stops: (B, J) their exposures, in stops.
        judged: (B, H, W) booleans: the pixels that the judges score.
    """

    frames: Tensor
    exposures: Tensor
    reference: int
    target: Tensor | None = None
    names: tuple[str, ...] = ()
    camera_flow: Tensor | None = None
    toe: float = 0.0
    processed: Tensor | None = None
    judges: Tensor | None = None
    judge_stops: Tensor | None = None
    judged: Tensor | None = None


Sample: TypeAlias = ModuloSample | BracketSample | PhotoSample

Maps: TypeAlias = Mapping[str, Tensor]
"""Named (B, h, w) or (B, C, h, w) maps of any size, usually in [0, 1]: attention, edges, masks, confidence."""


class Estimate(NamedTuple):
    """A method's answer: `hdr` has the shape and unit of the sample's target."""

    hdr: Tensor
    maps: Maps = MappingProxyType({})


Method: TypeAlias = Callable[[Any], Estimate]
"""Maps one task's sample to an estimate: a solver function or a network's `estimate`."""


def target_of(sample: Sample) -> Tensor:
    """Return the target of a sample that must have one."""
    if sample.target is None:
        raise ValueError("training and scoring need samples with a target")
    return sample.target
