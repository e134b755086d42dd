"""What JPEG does to an image, in torch, so that training never has to leave its device."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from lightning_hdr.imaging.precision import exact
from lightning_hdr.imaging.upload import upload

_TO_YCBCR = torch.tensor([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]])  # JFIF
_TO_RGB = _TO_YCBCR.inverse()

_FREQUENCY = torch.arange(8.0)
_DCT = (math.pi / 8 * _FREQUENCY[:, None] * (_FREQUENCY + 0.5)).cos() / 2
_DCT[0] /= math.sqrt(2)

# Smooth stand-ins for the quantisation tables at quality 50 (ITU-T T.81, annex K); each camera has its own anyway.
_RADIUS_SQUARED = _FREQUENCY[:, None] ** 2 + _FREQUENCY**2
_LUMA_STEPS = (11 + 1.25 * _RADIUS_SQUARED).clamp_max(105)
_CHROMA_STEPS = (16 + 4.5 * _RADIUS_SQUARED).clamp_max(99)


def mix_colours(matrix: Tensor, image: Tensor) -> Tensor:
    """Multiply each pixel of (..., 3, H, W) by a (..., 3, 3) matrix."""
    return (matrix @ image.flatten(-2)).view_as(image)


def _quantise_blocks(planes: Tensor, table: Tensor, coarseness: Tensor) -> Tensor:
    """Round the 8 x 8 cosine transform of (B, C, H, W) codes to a table's steps times the (B,) coarseness."""
    dct = upload(_DCT, planes.device)
    steps = (upload(table, planes.device) * coarseness.view(-1, 1, 1)).round().clamp_min(1)

    def transform(image: Tensor, matrix: Tensor) -> Tensor:
        across = image.unflatten(3, (-1, 8)) @ matrix.T
        return matrix @ across.flatten(3).unflatten(2, (-1, 8))

    steps = steps.repeat(1, 1, planes.shape[3] // 8)[:, None, None]
    rounded = transform(planes, dct).div_(steps).round_().mul_(steps)
    return transform(rounded.flatten(2, 3), dct.T).flatten(2, 3)


@exact
def jpeg(image: Tensor, quality: Tensor) -> Tensor:
    """Return (B, 3, H, W) RGB in [0, 1] as it reads back from an 8-bit JPEG with colour at half size.

    Args:
        image: Coded values in [0, 1].
        quality: (B,) from 50 to 100, on libjpeg's scale.
    """
    height, width = image.shape[2:]
    padded = F.pad(image * 255 - 128, (0, -width % 16, 0, -height % 16), mode="replicate")
    luma, chroma = mix_colours(upload(_TO_YCBCR, image.device), padded).split([1, 2], 1)
    coarseness = 2 - quality / 50
    luma = _quantise_blocks(luma, _LUMA_STEPS, coarseness)
    chroma = _quantise_blocks(F.avg_pool2d(chroma, 2), _CHROMA_STEPS, coarseness)
    joined = torch.cat([luma, F.interpolate(chroma, scale_factor=2.0, mode="bilinear")], 1)
    codes = mix_colours(upload(_TO_RGB, image.device), joined)[..., :height, :width] + 128
    return codes.round_().clamp_(0, 255).div_(255)
