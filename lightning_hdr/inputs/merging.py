"""From a calibrated bracket to the sample that a merger takes, and from its estimate to the user's image."""

from typing import Literal, NamedTuple, TypeAlias, get_args

import cv2
import numpy as np
import torch
from torch import Tensor

from lightning_hdr.contracts import BracketSample
from lightning_hdr.errors import require, unknown
from lightning_hdr.imaging.blocks import full_scale, stretch
from lightning_hdr.imaging.jpeg import mix_colours
from lightning_hdr.imaging.response import decode_srgb
from lightning_hdr.imaging.tone import GAMMA
from lightning_hdr.inputs.bracket import Bracket, to_16_bits
from lightning_hdr.inputs.calibration import Calibration

Scale: TypeAlias = Literal["shortest", "reference"]
_FOG = 0.025  # A coded black level above this is fog, and twice as much above the fog is still unreliable.
_MID_GREY = np.array(0.46)  # The sRGB code of 18% grey.


class Prepared(NamedTuple):
    """A sample, and the (3, 3) matrix that takes its merged image to the colours and the scale that were asked for."""

    sample: BracketSample
    matrix: np.ndarray

    def finish(self, hdr: Tensor) -> Tensor:
        """Return a (1, 3, H, W) estimate in linear Rec. 709; colours outside that gamut are clipped to it."""
        if np.array_equal(self.matrix, np.eye(3)):
            return hdr
        return mix_colours(torch.from_numpy(self.matrix).float().to(hdr.device), hdr.contiguous()).clamp_min_(0)


def _linear(codes: np.ndarray, calibration: Calibration) -> np.ndarray:
    """Return the (3, n) linear values of (n,) codes in each channel."""
    return calibration.curve(stretch(codes, calibration.black[:, None], calibration.white))


def _recode(frames: list[np.ndarray], calibration: Calibration) -> np.ndarray:
    """Return (H, W, 3) frames as (N, 3, H, W) float32 with gamma 2.2."""
    as_given = calibration.response == "gamma" and calibration.white == 1 and not calibration.black.any()
    coded, tables = np.empty((len(frames), 3, *frames[0].shape[:2]), np.float32), {}
    for planes, frame in zip(coded, frames, strict=True):
        if as_given:
            np.divide(frame.transpose(2, 0, 1), np.float32(full_scale(frame)), out=planes)
            if frame.dtype.kind == "f":
                planes.clip(max=1, out=planes)
            continue
        frame = frame if frame.dtype == np.uint8 else to_16_bits(frame, full_scale(frame))
        if frame.dtype not in tables:
            codes = np.linspace(0, 1, int(full_scale(frame)) + 1)
            tables[frame.dtype] = (_linear(codes, calibration) ** (1 / GAMMA)).astype(np.float32)
        for plane, channel, table in zip(
            planes, cv2.split(np.ascontiguousarray(frame)), tables[frame.dtype], strict=True
        ):
            table.take(channel, out=plane, mode="clip")
    return coded


def prepare(
    bracket: Bracket, calibration: Calibration, reference: int | None = None, scale: Scale = "shortest"
) -> Prepared:
    """Put the frames darkest first and recode them to gamma 2.2; `reference` counts in the given order."""
    order, count = calibration.order, len(bracket.frames)
    require(
        reference is None or 0 <= reference < count, f"the reference must be from 0 to {count - 1}, not {reference}"
    )
    if scale not in get_args(Scale):
        raise unknown("scale", scale, get_args(Scale))
    frames = _recode([bracket.frames[index] for index in order], calibration)
    exposures = 2 ** torch.from_numpy(calibration.stops + calibration.drifts).float()[None]
    pose = count // 2 if reference is None else order.index(reference)
    # The reference frame keeps its stated exposure, and the others are fitted to it.
    toe, gain = 0.0, 2 ** (calibration.drifts[pose] + calibration.stops[pose] * (scale == "reference"))
    if calibration.response == "recover":
        if calibration.black.max() > _FOG:
            toe = float(_linear(calibration.black[1:2] + 2 * _FOG, calibration)[1, 0])
        if scale == "reference":  # A camera's shoulder leaves its mid-tones further below clipping than sRGB's are.
            gain *= float(decode_srgb(_MID_GREY) / calibration.curve(_MID_GREY))
    matrix = gain * (np.eye(3) if bracket.matrix is None else bracket.matrix)
    processed = torch.tensor([float(calibration.response == "recover")])
    return Prepared(
        BracketSample(torch.from_numpy(frames)[None], exposures, pose, toe=toe, processed=processed), matrix
    )
