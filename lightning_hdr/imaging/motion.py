"""Set a still HDR image in motion: camera shake, and objects that move and hide what lies behind."""

import torch
from torch import Tensor
from torch.nn import functional as F

from lightning_hdr.imaging.draws import Draws
from lightning_hdr.imaging.precision import exact
from lightning_hdr.imaging.upload import upload
from lightning_hdr.imaging.warp import from_knots, pixel_grid, sample_at, sides

_KNOT_SPACING = 48  # Pixels between the control points of a bend.


def _shifts(
    size: torch.Size, centre: Tensor, shift: Tensor, degrees: Tensor, bend: Tensor, draws: Draws
) -> tuple[Tensor, Tensor]:
    """Return the (B, 2, h, w) control points of a random flow, and of its inverse.

    The flow is a shift, a turn about the (B, 2) `centre` and a bend, whose spreads are (B,).
    """
    rows, columns = (2 + side // _KNOT_SPACING for side in size)
    bends = bend.view(-1, 1, 1, 1) * draws.normal(2, rows, columns)
    turn, slide = draws.normal(3).split([1, 2], 1)
    spacing = upload([(size[1] - 1) / (columns - 1), (size[0] - 1) / (rows - 1)], centre.device)
    offsets = pixel_grid(bends) * spacing[:, None, None] - centre[..., None, None]
    angle = (degrees * turn[:, 0]).deg2rad()  # kornia's rotation matrix makes the host wait for a GPU.
    rotation = torch.stack([angle.cos(), angle.sin(), -angle.sin(), angle.cos()], 1).view(-1, 2, 2)
    turned = torch.einsum("bij,bjhw->bihw", rotation, offsets)
    flow = turned - offsets + (shift[:, None] * slide)[..., None, None] + bends
    # Exact for the shift and the turn; the bend is so smooth that it hardly changes along the flow.
    return flow, -torch.einsum("bji,bjhw->bihw", rotation, flow)


def _places(image: Tensor, knots: Tensor) -> Tensor:
    return from_knots(knots, image.shape[2:]).add_(pixel_grid(image))


def _mirrored(image: Tensor, places: Tensor) -> Tensor:
    """Sample bicubically with mirrored borders, in half the time of torch's own, which mirrors each of 16 taps."""
    last = (sides(image) - 1)[:, None, None]
    folded = places.div_(2 * last.clamp_min(1)).abs_().frac_().sub_(0.5).abs_().mul_(-2 * last).add_(last + 1)
    padded = F.pad(image, (1, 1, 1, 1), "reflect" if min(image.shape[2:]) > 1 else "replicate")
    return sample_at(padded, folded, "bicubic", "zeros")


def _cover(like: Tensor, centre: Tensor, radii: Tensor, draws: Draws) -> Tensor:
    """Return the (B, 1, H, W) opacity of a ragged ellipse with a soft or sharp edge."""
    reach = (
        ((pixel_grid(like) - centre[..., None, None]) / radii[..., None, None]).square_().sum(1, keepdim=True).sqrt_()
    )
    knots = draws.normal(1, *(2 + side // 24 for side in like.shape[2:])) * draws.uniform(0.05, 0.4, 1, 1, 1)
    sharpness = radii.mean(1).view(-1, 1, 1, 1) / draws.log_uniform(1, 4, 1, 1, 1)
    return from_knots(knots + 1, like.shape[2:]).sub_(reach).mul_(sharpness).clamp_(0, 1)


@exact
def moving_scene(
    background: Tensor,
    textures: Tensor,
    frames: int,
    reference: int,
    shake: Tensor,
    turn: Tensor,
    speed: Tensor,
    draws: Draws,
) -> tuple[Tensor, Tensor]:
    """Return (B, frames, 3, H, W) radiance in [0, 1], and the camera's flow as `BracketSample` holds it.

    The reference instant is not resampled.

    Args:
        background: (B, 3, H, W) radiance in [0, 1].
        textures: (B, K, 3, H, W) radiance in [0, 1], from which K objects are cut.
        frames: Number of instants.
        reference: Index of the instant that is the target.
        shake: (B,) spread of the camera's shift, in pixels.
        turn: (B,) spread of the camera's turn, in degrees.
        speed: (B, K) spread of each object's shift, in pixels; at 0 the object is left out.
        draws: One stream per sample.
    """
    size = background.shape[2:]
    extent, side = sides(background), min(size)
    layers = []
    for texture, spread in zip(textures.unbind(1), speed.unbind(1), strict=True):
        centre = draws.uniform(0.05, 0.95, 2) * extent
        cover = _cover(background, centre, draws.uniform(0.3, 1, 2) * min(0.5 * side, 120), draws)
        cover *= (spread > 0).view(-1, 1, 1, 1)
        layers.append((torch.cat([texture * cover, cover], 1), centre, spread))
    scene = background.new_empty(len(background), frames, 3, *size)
    middle = extent.expand(len(scene), 2) / 2
    camera, inverses = zip(*(_shifts(size, middle, shake, turn, shake / 15, draws) for _ in range(frames)), strict=True)
    camera_flow = torch.stack(inverses, 1)
    camera_flow[:, reference] = 0
    for index, instant in enumerate(scene.unbind(1)):
        instant.copy_(background if index == reference else _mirrored(background, _places(background, camera[index])))
        for layer, centre, spread in layers:
            if index != reference:
                knots, _ = _shifts(size, centre, spread, (spread / 3).clamp_max(6), (spread / 6).clamp_max(3), draws)
                layer = sample_at(layer, _places(layer, knots))
            instant.addcmul_(instant, layer[:, 3:], value=-1).add_(layer[:, :3])
    return scene.clamp_(0, 1), camera_flow
