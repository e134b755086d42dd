"""All that differs between the tasks, stated once: the sample, its unit, its inputs and its own scores."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from lightning_hdr.contracts import BracketSample, Estimate, Method, ModuloSample, PhotoSample, Sample
from lightning_hdr.errors import InputError, require
from lightning_hdr.imaging.brackets import linearise
from lightning_hdr.imaging.modulo import clipped
from lightning_hdr.imaging.tone import GAMMA, power


class Task(NamedTuple):
    """One kind of problem. The functions take the task's sample.

    Attributes:
        name: Also the command that runs it.
        sample: The type of its sample.
        given: The sample's field that holds the input images.
        unit: Says how images are brought to [0, 1] for scoring.
        top: Returns the greatest value of the target, which broadcasts against it.
        inputs: Returns the input images by name, each (B, C, H, W) display values in [0, 1].
        recorded: Returns what an ordinary sensor records of the scene in the target's unit, and where it clips.
        scale_tolerance: The factor by which a stored result's scale may differ from the scene's.
        own_scores: Scores that other tasks do not have.
        about_scores: Defines those.
    """

    name: str
    sample: type
    given: str
    unit: str
    top: Callable[[Any], Tensor | float]
    inputs: Callable[[Any], dict[str, Tensor]]
    recorded: Callable[[Any], tuple[Tensor, Tensor | float]]
    scale_tolerance: float
    own_scores: tuple[str, ...] = ()
    about_scores: str = ""


def _clipped_counts(sample: ModuloSample) -> tuple[Tensor, float]:
    """Return equation 8 of UnModNet's supplement, which takes the true image."""
    if sample.target is None:
        raise InputError("this method starts from an ordinary sensor's image, which a modulo image does not determine")
    return clipped(sample.target, sample.period), sample.period - 1


def _reference_radiance(sample: BracketSample) -> tuple[Tensor, Tensor]:
    exposure = sample.exposures[:, sample.reference]
    return linearise(sample.frames[:, sample.reference], exposure), 1 / exposure.view(-1, 1, 1, 1)


UNWRAP = Task(
    "unwrap",
    ModuloSample,
    given="modulo",
    unit="after division by the peak count",
    top=lambda sample: sample.peak,
    inputs=lambda sample: {"Modulo image": sample.modulo / (sample.period - 1)},
    recorded=_clipped_counts,
    scale_tolerance=4.0,
    own_scores=("wrong_percent",),
    about_scores="Wrong is the share of the samples that are off by half a count or more.",
)
MERGE = Task(
    "merge",
    BracketSample,
    given="frames",
    unit="on the darkest frame's scale",
    top=lambda sample: 1.0,
    inputs=lambda sample: {f"Frame {number}": frame for number, frame in enumerate(sample.frames.unbind(1), 1)},
    recorded=_reference_radiance,
    scale_tolerance=1.8,
    own_scores=("psnr_mu_moving",),
    about_scores="Moving regions are where a frame's codes differ from the target's by over 0.05, in 7 x 7 means.",
)
EXPAND = Task(
    "expand",
    PhotoSample,
    given="photo",
    unit="after division by the top of the target's range",
    top=lambda sample: sample.peak,
    inputs=lambda sample: {"Photograph": sample.photo},
    recorded=lambda sample: (power(sample.photo, GAMMA), 1.0),
    scale_tolerance=1.8,
)
TASKS = {task.name: task for task in (UNWRAP, MERGE, EXPAND)}


def task_of(sample: Sample) -> Task:
    """Return the task that a sample belongs to."""
    for task in TASKS.values():
        if isinstance(sample, task.sample):
            return task
    raise InputError(f"expected a ModuloSample, a BracketSample or a PhotoSample, not {type(sample).__name__}")


def to_unit(hdr: Tensor, sample: Sample) -> Tensor:
    """Scale and clip an image in the sample's unit to [0, 1], the range that scores use."""
    return (hdr / task_of(sample).top(sample)).clamp(0, 1)


def require_task(own: str | None, wanted: str, name: object) -> None:
    """Refuse a method of another task. One that expands may be scored on modulo data, as UnModNet's paper does."""
    fits = own in (None, wanted) or (own, wanted) == ("expand", "unwrap")
    require(fits, f"{name}: is a method for '{own}', but the data are for '{wanted}'")


def as_estimate(answer: Any, sample: Sample) -> Estimate:
    """Check what a method returned for a sample: an `Estimate`, a pair like it, or only the HDR image."""
    hdr, maps = answer if isinstance(answer, tuple) and len(answer) == 2 else (answer, {})
    require(
        hasattr(hdr, "shape") and isinstance(maps, Mapping),
        f"a method returns the HDR image or an Estimate, not {type(answer).__name__}",
    )
    given = getattr(sample, task_of(sample).given)
    shape = (len(given), *given.shape[-3:])
    require(tuple(hdr.shape) == shape, f"its result has the shape {tuple(hdr.shape)}, but must have {shape}")
    return Estimate(torch.as_tensor(hdr, device=given.device), maps)


def as_photograph(sample: ModuloSample | PhotoSample) -> PhotoSample:
    """Return what an ordinary sensor would have recorded in place of a modulo sensor."""
    if isinstance(sample, PhotoSample):
        return sample
    counts, white = _clipped_counts(sample)
    target = None if sample.target is None else sample.target / white
    return PhotoSample(power(counts / white, 1 / GAMMA), sample.peak / white, target, sample.names)


def adapted(method: Method, task: str, reads_mosaics: bool = False) -> Method:
    """Let a method of some task take the modulo samples that it was not written for.

    A method that expands gets the clipped image. One that knows no mosaics gets two RGB images, one for each green.
    """

    def checked(sample: Sample) -> Estimate:
        return as_estimate(method(sample), sample)

    def run(sample: Sample) -> Estimate:
        if not isinstance(sample, ModuloSample):
            return checked(sample)
        if sample.modulo.shape[1] == 4 and not reads_mosaics:
            first, second = (run(_planes(sample, [0, green, 2])) for green in (1, 3))
            return first._replace(hdr=torch.cat([first.hdr, second.hdr[:, 1:2]], 1))
        if task == "expand":
            hdr, maps = checked(as_photograph(sample))
            return Estimate(hdr * (sample.period - 1), maps)
        return checked(sample)

    return run


def _planes(sample: ModuloSample, planes: list[int]) -> ModuloSample:
    images = {name: getattr(sample, name) for name in ("modulo", "target", "clean")}
    return sample._replace(**{name: image[:, planes] for name, image in images.items() if image is not None})
