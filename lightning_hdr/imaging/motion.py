"""Set a still HDR image in motion: camera shake, and objects that move and hide what lies behind."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from lightning_hdr.imaging.draws import Draws
from lightning_hdr.imaging.precision import exact
from lightning_hdr.imaging.upload import upload
from lightning_hdr.imaging.warp import from_knots, pixel_grid, sample_at, sides

_BEND_SPACING = 48  # Pixels between the control points of a bend.
_RAGGED_SPACING = 24  # Pixels between the control points of an object's outline.
_LARGEST_RADIUS = 120  # Pixels. Larger objects would leave no background in a training crop.
_CAMERA_BEND = 1 / 15  # Of the camera's shift. It stands for parallax and a rolling shutter.
# An object turns and bends more the faster it moves, but stays recognisable.
_OBJECT_TURN, _GREATEST_TURN = 1 / 3, 6  # Degrees per pixel of its shift, and degrees.
_OBJECT_BEND, _GREATEST_BEND = 1 / 6, 3  # Pixels per pixel of its shift, and pixels.


class _Object(NamedTuple):
    """A (B, 4, H, W) layer of premultiplied colour and opacity, its (B, 2) centre and the (B,) spread of its shift."""

    layer: Tensor
    centre: Tensor
    speed: Tensor


def _random_flow(
    size: torch.Size, centre: Tensor, shift: Tensor, degrees: Tensor, bend: Tensor, draws: Draws
) -> tuple[Tensor, Tensor]:
    """Return the (B, 2, h, w) control points of a random flow, and of its inverse.

    The flow is a shift, a turn about the (B, 2) `centre` and a bend, whose spreads are (B,).
    """
    height, width = size
    rows = 2 + height // _BEND_SPACING
    columns = 2 + width // _BEND_SPACING
    bends = bend.view(-1, 1, 1, 1) * draws.normal(2, rows, columns)
    turn, slide = draws.normal(3).split([1, 2], 1)
    spacing = upload([(width - 1) / (columns - 1), (height - 1) / (rows - 1)], centre.device)
    offsets = pixel_grid(bends) * spacing[:, None, None] - centre[..., None, None]
    angle = (degrees * turn[:, 0]).deg2rad()  # kornia's rotation matrix makes the host wait for a GPU.
    rotation = torch.stack([angle.cos(), angle.sin(), -angle.sin(), angle.cos()], 1).view(-1, 2, 2)
    turned = torch.einsum("bij,bjhw->bihw", rotation, offsets)
    flow = turned - offsets + (shift[:, None] * slide)[..., None, None] + bends
    # Exact for the shift and the turn; the bend is so smooth that it hardly changes along the flow.
    inverse = -torch.einsum("bji,bjhw->bihw", rotation, flow)
    return flow, inverse


def _places(image: Tensor, control_points: Tensor) -> Tensor:
    """Return the (B, 2, H, W) positions that a flow reads an image at."""
    return from_knots(control_points, image.shape[2:]).add_(pixel_grid(image))


def _mirrored(image: Tensor, places: Tensor) -> Tensor:
    """Sample bicubically with mirrored borders, in half the time of torch's own, which mirrors each of 16 taps."""
    last = (sides(image) - 1)[:, None, None]
    # A mirrored image repeats after twice its side. Each position is folded into the first half of that period.
    phase = places.div_(2 * last.clamp_min(1)).abs_().frac_()
    from_far_border = phase.sub_(0.5).abs_().mul_(2 * last)
    folded = from_far_border.neg_().add_(last + 1)  # One more, for the padding.
    padded = F.pad(image, (1, 1, 1, 1), "reflect" if min(image.shape[2:]) > 1 else "replicate")
    return sample_at(padded, folded, "bicubic", "zeros")


def _cover(like: Tensor, centre: Tensor, radii: Tensor, draws: Draws) -> Tensor:
    """Return the (B, 1, H, W) opacity of a ragged ellipse with a soft or sharp edge."""
    offsets = (pixel_grid(like) - centre[..., None, None]) / radii[..., None, None]
    distance = offsets.square_().sum(1, keepdim=True).sqrt_()  # 1 on the ellipse.
    grid = (2 + side // _RAGGED_SPACING for side in like.shape[2:])
    raggedness = draws.normal(1, *grid) * draws.uniform(0.05, 0.4, 1, 1, 1)
    outline = from_knots(raggedness + 1, like.shape[2:])
    edge_width = draws.log_uniform(1, 4, 1, 1, 1)  # Pixels.
    return outline.sub_(distance).mul_(radii.mean(1).view(-1, 1, 1, 1) / edge_width).clamp_(0, 1)


def _cut_object(texture: Tensor, speed: Tensor, draws: Draws) -> _Object:
    """Cut an object out of a (B, 3, H, W) texture; where its speed is 0, it is invisible."""
    centre = draws.uniform(0.05, 0.95, 2) * sides(texture)
    radii = draws.uniform(0.3, 1, 2) * min(0.5 * min(texture.shape[2:]), _LARGEST_RADIUS)
    cover = _cover(texture, centre, radii, draws)
    cover *= (speed > 0).view(-1, 1, 1, 1)
    return _Object(torch.cat([texture * cover, cover], 1), centre, speed)


def _moved(thing: _Object, draws: Draws) -> Tensor:
    """Return an object's layer at another instant."""
    degrees = (thing.speed * _OBJECT_TURN).clamp_max(_GREATEST_TURN)
    bend = (thing.speed * _OBJECT_BEND).clamp_max(_GREATEST_BEND)
    flow, _ = _random_flow(thing.layer.shape[2:], thing.centre, thing.speed, degrees, bend, draws)
    return sample_at(thing.layer, _places(thing.layer, flow))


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
    objects = [_cut_object(*pair, draws) for pair in zip(textures.unbind(1), speed.unbind(1), strict=True)]
    middle = sides(background).expand(len(background), 2) / 2
    camera = [_random_flow(size, middle, shake, turn, shake * _CAMERA_BEND, draws) for _ in range(frames)]
    scene = background.new_empty(len(background), frames, 3, *size)
    for index, instant in enumerate(scene.unbind(1)):
        at_rest = index == reference
        flow, _ = camera[index]
        instant.copy_(background if at_rest else _mirrored(background, _places(background, flow)))
        for thing in objects:
            colour, opacity = (thing.layer if at_rest else _moved(thing, draws)).split([3, 1], 1)
            instant.addcmul_(instant, opacity, value=-1).add_(colour)
    camera_flow = torch.stack([inverse for _, inverse in camera], 1)
    camera_flow[:, reference] = 0
    return scene.clamp_(0, 1), camera_flow
