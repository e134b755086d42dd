"""Draw a map over its image, with a colour bar that states its range."""

import math
from functools import cache

import cv2
import numpy as np
import torch
from kornia.color import ColorMap
from torch import Tensor

from lightning_hdr.errors import require

BAR_HEIGHT = 24
"""Rows below a map that its colour bar takes."""

_FLAT = 0.2  # A map that spans less of [0, 1] than this is stretched, or it would be one colour.
_IMAGE_SHARE = 0.3  # Enough to recognise the scene, and little enough to read the colours.
_PANELS = 8  # The most channels that are shown.
_LEAST_WIDTH = 96  # Pixels that the bar's two numbers need.


@cache
def palette() -> np.ndarray:
    """Return the (256, 3) uint8 colours of viridis, from violet to yellow."""
    return (ColorMap("viridis", 256).colors.T * 255).round().byte().contiguous().numpy()


def in_colour(values: Tensor) -> np.ndarray:
    """Return (H, W) values in [0, 1] as (H, W, 3) uint8 in the palette's colours."""
    codes = (values.detach().float().nan_to_num().clamp(0, 1) * 255).round().byte().cpu().numpy()
    return cv2.applyColorMap(codes, palette()[:, None])


def shown_range(values: Tensor) -> tuple[float, float]:
    """Return the values at the two ends of a map's colour bar: 0 and 1, unless that would hide its structure."""
    finite = values[values.isfinite()]
    low, high = (finite.min().item(), finite.max().item()) if len(finite) else (0.0, 0.0)
    inside = low >= -1e-3 and high <= 1 + 1e-3
    if inside and (high - low >= _FLAT or high == low):
        return 0.0, 1.0
    return low, high if high > low else low + 1


def _write(picture: np.ndarray, text: str, left: int, baseline: int) -> None:
    for colour, thickness in (((0, 0, 0), 3), ((255, 255, 255), 1)):  # The outline suits any background.
        cv2.putText(picture, text, (left, baseline), cv2.FONT_HERSHEY_SIMPLEX, 0.36, colour, thickness, cv2.LINE_AA)


def _colour_bar(width: int, low: float, high: float) -> np.ndarray:
    bar = np.zeros((BAR_HEIGHT, width, 3), np.uint8)
    bar[2:10] = in_colour(torch.linspace(0, 1, width)[None])
    digits = 3 + max(0, math.floor(math.log10(max(abs(low), abs(high)) / (high - low))))
    left, right = f"{low:.{digits}g}", f"{high:.{digits}g}"
    _write(bar, left, 2, BAR_HEIGHT - 3)
    _write(bar, right, width - 3 - cv2.getTextSize(right, cv2.FONT_HERSHEY_SIMPLEX, 0.36, 1)[0][0], BAR_HEIGHT - 3)
    return bar


def _panels(channels: Tensor) -> dict[str, Tensor]:
    """Return a map's channels by caption. Of many, their mean and those that vary most are shown."""
    if len(channels) == 1:
        return {"": channels[0]}
    if len(channels) <= _PANELS:
        return {str(index): channel for index, channel in enumerate(channels)}
    varied = channels.flatten(1).var(1, correction=0).topk(_PANELS - 1).indices.sort().values.tolist()
    return {"mean": channels.mean(0)} | {str(index): channels[index] for index in varied}


def draw_map(values: Tensor, image: np.ndarray) -> np.ndarray:
    """Return a map as (rows, columns, 3) uint8, in colour over the grey image and above a colour bar.

    Args:
        values: (h, w), or (C, h, w) for one panel per channel, in any range.
        image: (H, W, 3) uint8, whose size each panel has.
    """
    require(values.ndim in (2, 3), f"a map is (B, H, W) or (B, C, H, W), but one has {values.ndim + 1} axes")
    panels = _panels(values.detach().float().reshape(-1, *values.shape[-2:]))
    low, high = shown_range(torch.stack(list(panels.values())))
    scale = max(1, -(-_LEAST_WIDTH // image.shape[1]))
    size = (image.shape[1] * scale, image.shape[0] * scale)
    grey = cv2.resize(cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB), size)
    drawn = []
    for caption, panel in panels.items():
        colours = cv2.resize(in_colour((panel - low) / (high - low)), size, interpolation=cv2.INTER_AREA)
        drawn.append(cv2.addWeighted(grey, _IMAGE_SHARE, colours, 1 - _IMAGE_SHARE, 0))
        _write(drawn[-1], caption, 3, 12)
    columns = min(len(drawn), _PANELS // 2)
    drawn += [np.zeros_like(grey)] * (-len(drawn) % columns)
    sheet = np.vstack([np.hstack(drawn[start : start + columns]) for start in range(0, len(drawn), columns)])
    return np.vstack([sheet, _colour_bar(sheet.shape[1], low, high)])
