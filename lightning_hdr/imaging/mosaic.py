"""Bayer mosaics. A mosaic is (B, 1, H, W). Its planes are (B, 4, h, w): red, green, blue and the other green.

The first green is the one in the rows of red. Every pattern is padded until it starts with red.
"""

from typing import Literal, TypeAlias, get_args

import torch
from torch import Tensor
from torch.nn import functional as F

from lightning_hdr.errors import require, unknown

Pattern: TypeAlias = Literal["RGGB", "GRBG", "GBRG", "BGGR"]
"""The colours of the top left 2 x 2 samples, row by row."""

PATTERNS = get_args(Pattern)
_ORDER = [0, 1, 3, 2]  # From reading order to the planes' order, and back.


def _red_corner(pattern: str) -> tuple[int, int]:
    if pattern not in PATTERNS:
        raise unknown("Bayer pattern", pattern, PATTERNS)
    return divmod(pattern.index("R"), 2)


def to_planes(mosaic: Tensor, pattern: str = "RGGB") -> Tensor:
    """Sort a mosaic's samples by colour.

    >>> to_planes(torch.tensor([[[[1.0, 2.0], [3.0, 4.0]]]])).flatten().tolist()
    [1.0, 2.0, 4.0, 3.0]
    """
    top, left = _red_corner(pattern)
    height, width = mosaic.shape[2:]
    require(min(height, width) > 1, f"a mosaic needs two rows and two columns, not {width} x {height}")
    # A reflection repeats samples of the right colour.
    padded = F.pad(mosaic, (left, (width + left) % 2, top, (height + top) % 2), mode="reflect")
    return F.pixel_unshuffle(padded, 2)[:, _ORDER]


def to_mosaic(planes: Tensor, pattern: str = "RGGB", size: tuple[int, ...] | None = None) -> Tensor:
    """Undo `to_planes` for a mosaic of (height, width) `size`."""
    top, left = _red_corner(pattern)
    mosaic = F.pixel_shuffle(planes[:, _ORDER], 2)[..., top:, left:]
    return mosaic if size is None else mosaic[..., : size[0], : size[1]]


def filter_colours(image: Tensor, pattern: str = "RGGB") -> Tensor:
    """Return the mosaic that a sensor records of (B, 3, H, W) RGB."""
    _red_corner(pattern)
    mosaic = torch.empty_like(image[:, :1])
    for place, colour in enumerate(pattern):
        row, column = divmod(place, 2)
        mosaic[:, 0, row::2, column::2] = image[:, "RGB".index(colour), row::2, column::2]
    return mosaic


def to_colour(image: Tensor) -> Tensor:
    """Return a mosaic's planes as RGB of their size, with the mean of the greens. Other images stay as they are."""
    if image.shape[1] != 4:
        return image
    red, green, blue, other_green = image.unbind(1)
    return torch.stack([red, (green + other_green) / 2, blue], 1)
