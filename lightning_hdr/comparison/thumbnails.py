"""The viewer's pictures, as data addresses that a page can hold."""

import base64
import math

import cv2
import numpy as np
from torch import Tensor

from lightning_hdr.contracts import ModuloSample, Sample, target_of
from lightning_hdr.evaluation.pictures import draw_input, draw_result
from lightning_hdr.tasks import to_unit

MAX_SIDE = 1600
_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 94, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]


def _address(picture: np.ndarray) -> str:
    scale = MAX_SIDE / max(picture.shape[:2])
    if scale < 1:
        picture = cv2.resize(
            picture, [math.ceil(side * scale) for side in picture.shape[1::-1]], interpolation=cv2.INTER_AREA
        )
    return "data:image/jpeg;base64," + base64.b64encode(cv2.imencode(".jpg", picture[..., ::-1], _JPEG)[1]).decode()


def result_pictures(hdr: Tensor, sample: Sample) -> dict[str, str]:
    """Return the mu-law of a result, and its error map."""
    return {name: _address(picture) for name, picture in draw_result(hdr, sample).items()}


def scene_pictures(sample: Sample) -> dict[str, object]:
    """Return the inputs by name, the mu-law of the target, and a gain that suits its highlights and median."""
    target = target_of(sample)
    middle, high = np.quantile(to_unit(target, sample)[..., ::3, ::3].numpy(), [0.5, 0.98]).clip(1e-3)
    frames = draw_input(sample)
    names = ["Modulo image"] if isinstance(sample, ModuloSample) else [f"Frame {n + 1}" for n in range(len(frames))]
    return {
        "name": sample.names[0],
        "inputs": list(zip(names, map(_address, frames), strict=True)),
        "target": result_pictures(target, sample)["result"],
        "gain": float(np.clip(1 / high, 0.03 / middle, 0.18 / middle)),
    }
