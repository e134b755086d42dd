"""Warping. A flow is (B, 2, H, W) in pixels, x first: where each output pixel is found in the source."""

import torch
from torch import Tensor
from torch.nn import functional as F

from lightning_hdr.imaging.precision import exact


def pixel_grid(like: Tensor) -> Tensor:
    """Return the (2, H, W) x and y of each pixel of an (..., H, W) image."""
    y, x = (torch.arange(side, dtype=torch.float32, device=like.device) for side in like.shape[-2:])
    return torch.stack(torch.meshgrid(x, y, indexing="xy"))


@exact
def sample_at(image: Tensor, places: Tensor, mode: str = "bilinear") -> Tensor:
    """Read (B, C, H, W) at (B, 2, h, w) pixel positions; the border repeats.

    kornia's `remap` does the same with several more passes over the grid, and is slow to import.
    """
    scale = places.new_tensor([2 / max(1, side - 1) for side in image.shape[:1:-1]])
    return F.grid_sample(image, (places * scale[:, None, None]).sub_(1).movedim(1, 3), mode, "border", True)


def warp(image: Tensor, flow: Tensor, mode: str = "bilinear") -> Tensor:
    """Read (B, C, H, W) along a flow."""
    return sample_at(image, flow + pixel_grid(flow), mode)


@exact
def resize_flow(flow: Tensor, size: tuple[int, ...]) -> Tensor:
    """Return the same motion on an image of another (height, width)."""
    scale = flow.new_tensor([size[1] / flow.shape[3], size[0] / flow.shape[2]])
    return F.interpolate(flow * scale[:, None, None], size, mode="bilinear")


def from_knots(knots: Tensor, size: tuple[int, ...]) -> Tensor:
    """Spread (B, C, h, w) values at control points, from corner to corner, over an image of (height, width)."""
    return F.interpolate(knots, size, mode="bilinear", align_corners=True)
