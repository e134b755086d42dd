"""Optical flow in torch, so that it runs on any device.

Two flows come out. The dense one follows objects. The camera's is smooth and fitted robustly to
the whole image, so it stays right in clipped and flat areas, which match anything.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from lightning_hdr.imaging.precision import exact
from lightning_hdr.imaging.upload import upload
from lightning_hdr.imaging.warp import pixel_grid, resize_flow, sample_at, sides, warp

_COARSEST = 16  # Least side of the pyramid's top.
_SEARCHED = 2  # The finest level with a whole-pixel search; the camera is first fitted there.
_WINDOW = 2  # Radius of the patches that are matched.
_NOISE = 0.003  # Differences this small count as a perfect match.
_LOCAL_MEAN = 0.8  # Share of the local brightness that is ignored: a camera's frames never agree on it exactly.


def box_mean(image: Tensor, radius: int) -> Tensor:
    """Return the mean of (B, C, H, W) over squares of side 2 * radius + 1.

    Shifted sums are several times quicker on a CPU than a convolution with few channels.
    """
    side, total = 2 * radius + 1, F.pad(image, (radius,) * 4, mode="replicate")
    for dim in (2, 3):
        first, second, *rest = (total.narrow(dim, shift, image.shape[dim]) for shift in range(side))
        total = first + second
        for shifted in rest:
            total += shifted
    return total.mul_(1 / side**2)


def _shrink(image: Tensor) -> Tensor:
    return F.interpolate(image, [(side + 1) // 2 for side in image.shape[2:]], mode="bilinear", antialias=True)


def _mismatch(fixed: Tensor, moving: Tensor, flows: Tensor) -> Tensor:
    """Return each patch's mean absolute difference under (B, K, 2, H, W) flows, as (B, K, H, W)."""
    places = (flows + pixel_grid(fixed)).transpose(1, 2).flatten(2, 3)
    warped = sample_at(moving, places).view(len(fixed), -1, *fixed.shape[2:])
    return box_mean(warped.sub_(fixed).abs_(), _WINDOW)


def _best(fixed: Tensor, moving: Tensor, flows: Tensor, penalty: Tensor | float = 0.0) -> Tensor:
    """Return, per pixel, the one of (B, K, 2, H, W) flows whose patch matches best."""
    choice = (_mismatch(fixed, moving, flows) + penalty).min(1).indices
    return flows.gather(1, choice[:, None, None].expand(-1, 1, *flows.shape[2:]))[:, 0]


def _search(fixed: Tensor, moving: Tensor, flow: Tensor, reach: int) -> Tensor:
    """Try all whole-pixel steps up to `reach`, with a slight preference for short ones."""
    reached = range(-reach, reach + 1)
    steps = upload([(x, y) for x in reached for y in reached], fixed.device)[..., None, None]
    return _best(fixed, moving, flow[:, None] + steps, 5e-4 * steps.norm(dim=1))


def _propagate(fixed: Tensor, moving: Tensor, flow: Tensor, hop: int) -> Tensor:
    """Try the flows of the four pixels `hop` away, which moves motion boundaries to the objects' edges."""
    padded, (height, width) = F.pad(flow, (hop,) * 4, mode="replicate"), flow.shape[2:]
    corners = [(hop, hop), (0, hop), (2 * hop, hop), (hop, 0), (hop, 2 * hop)]
    return _best(fixed, moving, torch.stack([padded[..., y : y + height, x : x + width] for y, x in corners], 1))


def _equations(fixed: Tensor, moving: Tensor, flow: Tensor) -> tuple[Tensor, Tensor]:
    """Return Lucas and Kanade's terms xx, xy, yy, xt, yt for a change of flow, (B, 5, H, W), and the difference t."""
    warped = warp(moving, flow)
    mean = F.pad(warped + fixed, (1, 1, 1, 1), mode="replicate") / 4
    x, y, t = mean[..., 1:-1, 2:] - mean[..., 1:-1, :-2], mean[..., 2:, 1:-1] - mean[..., :-2, 1:-1], fixed - warped
    return torch.cat([x * x, x * y, y * y, x * t, y * t], 1), t


def _solve(terms: Tensor, damping: float) -> Tensor:
    """Return the change of flow, at most a pixel, that fits summed terms."""
    xx, xy, yy, xt, yt = terms.unbind(1)
    xx, yy = xx + damping, yy + damping
    return (torch.stack([yy * xt - xy * yt, xx * yt - xy * xt], 1) / (xx * yy - xy * xy)[:, None]).clamp_(-1, 1)


def _refine(fixed: Tensor, moving: Tensor, flow: Tensor) -> Tensor:
    """Take one Lucas-Kanade step. Each neighbour's equation is taken about its own flow, which also smooths."""

    def explained(terms: Tensor) -> Tensor:
        return (terms[:, 0:2] * flow[:, :1]).addcmul_(terms[:, 1:3], flow[:, 1:])

    terms = _equations(fixed, moving, flow)[0]
    terms[:, 3:] += explained(terms)
    terms = box_mean(terms, _WINDOW)
    terms[:, 3:] -= explained(terms)
    return flow + _solve(terms, 5e-4)


def _fit_camera(fixed: Tensor, moving: Tensor, flow: Tensor) -> Tensor:
    """Return the second-degree polynomial flow that most textured pixels of a dense flow agree with."""
    height, width = flow.shape[2:]
    x, y = (pixel_grid(flow) + 0.5 - sides(flow)[:, None, None] / 2) * (2 / max(height, width))
    basis = torch.stack([torch.ones_like(x), x, y, x * x, x * y, y * y]).flatten(1).T
    xx, xy, yy = box_mean(_equations(fixed, moving, flow)[0][:, :3], _WINDOW).flatten(2)[..., None].unbind(1)
    corner = ((xx * yy - xy * xy) / (xx + yy + 1e-9)).clamp_min(0)
    trust = corner / (corner + 2e-5) + 1e-4
    observed = flow.flatten(2).mT
    ridge = torch.diag(upload([1e-6, 1e-3, 1e-3, 1e-2, 1e-2, 1e-2], flow.device))
    fitted = observed.median(1, keepdim=True).values
    for tolerance in (4, 2, 1, 0.5, 0.5, 0.25, 0.25):  # Pixels; reweighting drops the moving objects.
        weights = trust / (1 + (observed - fitted).square().sum(2, keepdim=True) / tolerance**2).square()
        weighted = (basis * weights / weights.sum(1, keepdim=True)).mT
        # `solve` would make the host wait for its error check; the ridge keeps the matrix regular.
        fitted = basis @ torch.linalg.solve_ex(weighted @ basis + ridge * tolerance, weighted @ observed).result
    return fitted.mT.reshape(flow.shape)


def _refine_camera(fixed: Tensor, moving: Tensor, flow: Tensor) -> Tensor:
    """Bend a smooth flow to the pixels that it nearly matches; where those are few, wider areas decide."""
    terms, difference = _equations(fixed, moving, flow)
    error, texture = box_mean(torch.cat([difference.square(), terms[:, :1] + terms[:, 2:3]], 1), _WINDOW).split(1, 1)
    terms *= 1 / ((1 + error / _NOISE**2) * (1 + error / (0.3 * texture + 1e-5)).square())
    cells = [F.adaptive_avg_pool2d(terms, (max(1, flow.shape[2] // 12), max(1, flow.shape[3] // 12)))]
    while max(cells[-1].shape[2:]) > 2:
        cells.append(_shrink(cells[-1]))
    terms = cells.pop()
    for finer in cells[::-1]:
        terms = box_mean(finer, 1) + 0.3 * F.interpolate(terms, finer.shape[2:], mode="bilinear")
    return flow + F.interpolate(_solve(terms, 1e-6), flow.shape[2:], mode="bilinear")


@exact
def estimate_flow(fixed: Tensor, moving: Tensor) -> tuple[Tensor, Tensor]:
    """Return the dense flow and the camera's flow from `fixed` into `moving`, both (B, 1, H, W) in [0, 1]."""
    pyramid = [torch.cat([fixed, moving], 1)]
    while min(pyramid[-1].shape[2:]) >= 2 * _COARSEST or len(pyramid) <= _SEARCHED:
        pyramid.append(_shrink(pyramid[-1]))
    dense = camera = torch.zeros_like(pyramid[-1])
    for level in reversed(range(len(pyramid))):
        detail = pyramid[level].sub(box_mean(pyramid[level], 3), alpha=_LOCAL_MEAN)
        pair = fixed, moving = detail[:, :1], detail[:, 1:]
        dense = resize_flow(dense, fixed.shape[2:])
        if level >= _SEARCHED:
            dense = _search(*pair, dense, reach=3 if level == len(pyramid) - 1 else 2 if level > _SEARCHED else 1)
        for hop in (3, 10) if level else (4,):
            dense = _propagate(*pair, dense, hop)
        for _ in range(2):
            dense = _refine(*pair, dense)
        if level <= _SEARCHED:
            camera = _fit_camera(*pair, dense) if level == _SEARCHED else resize_flow(camera, fixed.shape[2:])
            camera = _refine_camera(*pair, camera)
            if level:  # Noise and flat areas match anything, so the dense flow must earn each departure.
                dense = choose_flow(*pair, dense, camera, ratio=0.85, margin=0.0)
    return dense, camera


def choose_flow(
    fixed: Tensor, moving: Tensor, dense: Tensor, camera: Tensor, ratio: float = 0.7, margin: float = _NOISE
) -> Tensor:
    """Return the camera's flow, except where the dense one's error, plus `margin`, is below `ratio` times its own."""
    dense_error, camera_error = box_mean(_mismatch(fixed, moving, torch.stack([dense, camera], 1)), 1).split(1, 1)
    return torch.where(dense_error + margin < ratio * camera_error, dense, camera)
