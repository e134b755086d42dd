"""Warping. A flow is (B, 2, H, W) in pixels, x first: where each output pixel is found in the source."""

import torch
from torch import Tensor
from torch.nn import functional as F

from lightning_hdr.imaging.precision import exact


def pixel_grid(like: Tensor, top: int = 0, left: int = 0) -> Tensor:
    """Return the (2, H, W) x and y of each pixel of an (..., H, W) image, whose corner lies at `top` and `left`."""
    y, x = (torch.arange(side, dtype=torch.float32, device=like.device) for side in like.shape[-2:])
    return torch.stack(torch.meshgrid(x + left, y + top, indexing="xy"))


def sides(image: Tensor) -> Tensor:
    """Return an (..., H, W) image's width and height as a float32 tensor, which an exported graph leaves free."""
    return torch.stack([torch.full((), side, dtype=torch.float32, device=image.device) for side in image.shape[:-3:-1]])


@exact
def sample_at(image: Tensor, places: Tensor, mode: str = "bilinear", padding: str = "border") -> Tensor:
    """Read (B, C, H, W) at (B, 2, h, w) pixel positions; by default the border repeats.

    kornia's `remap` does the same with several more passes over the grid, and is slow to import.
    """
    scale = 2 / (sides(image) - 1).clamp_min(1)
    return F.grid_sample(image, (places * scale[:, None, None]).sub_(1).movedim(1, 3), mode, padding, True)


def sample_each(image: Tensor, places: Tensor, mode: str) -> Tensor:
    """Read (B, C, H, W) at K sets of positions, (B, K, 2, h, w), as (B, K, C, h, w)."""
    # A CPU samples each batch entry on one thread, so the sets go into the batch.
    copies = image[:, None].expand(-1, places.shape[1], -1, -1, -1)
    return sample_at(copies.flatten(0, 1), places.flatten(0, 1), mode).unflatten(0, places.shape[:2])


def warp(image: Tensor, flow: Tensor, mode: str = "bilinear") -> Tensor:
    """Read (B, C, H, W) along a flow."""
    return sample_at(image, flow + pixel_grid(flow), mode)


@exact
def resize_flow(flow: Tensor, size: tuple[int, ...]) -> Tensor:
    """Return the same motion on an image of another (height, width)."""
    resized = F.interpolate(flow, size, mode="bilinear")
    return resized * (sides(resized) / sides(flow))[:, None, None]


@exact
def from_knots(knots: Tensor, size: tuple[int, ...]) -> Tensor:
    """Spread (B, C, h, w) values at control points, from corner to corner, over an image of (height, width)."""
    # Bilinear interpolation as two small products, which is several times quicker from so few knots.
    down, across = (
        F.interpolate(torch.eye(count, device=knots.device)[None], side, mode="linear", align_corners=True)[0]
        for count, side in zip(knots.shape[2:], size, strict=True)
    )
    return down.T @ (knots @ across)
