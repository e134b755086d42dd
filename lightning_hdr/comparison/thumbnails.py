"""The viewer's pictures, as data addresses that a page can hold."""

import base64

import cv2
import numpy as np
from torch import Tensor

from lightning_hdr.contracts import Sample, target_of
from lightning_hdr.evaluation.pictures import draw_hdr, draw_input, draw_result
from lightning_hdr.tasks import to_unit

_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 94, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]


def _address(picture: np.ndarray) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(cv2.imencode(".jpg", picture[..., ::-1], _JPEG)[1]).decode()


def result_pictures(hdr: Tensor, sample: Sample) -> dict[str, str]:
    """Return the mu-law of a result, and its error map."""
    return {name: _address(picture) for name, picture in draw_result(hdr, sample).items()}


def scene_pictures(sample: Sample) -> dict[str, object]:
    """Return the inputs by name, the mu-law of the target, and a gain that suits its highlights and median."""
    target = target_of(sample)
    middle, high = np.quantile(to_unit(target, sample)[..., ::3, ::3].numpy(), [0.5, 0.98]).clip(1e-3)
    return {
        "name": sample.names[0],
        "inputs": [(name, _address(picture)) for name, picture in draw_input(sample).items()],
        "target": _address(draw_hdr(target, sample)),
        "gain": float(np.clip(1 / high, 0.03 / middle, 0.18 / middle)),
    }
