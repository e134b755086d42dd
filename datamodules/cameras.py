"""Numbered simulated cameras, each with the curve that the suite's own calibration recovers for it."""

from functools import cache
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lightning_hdr.imaging.blocks import Blocks
from lightning_hdr.imaging.brackets import per_frame, triangle_weights
from lightning_hdr.imaging.camera import Camera, develop, draw_camera, tone_curve
from lightning_hdr.imaging.draws import Draws
from lightning_hdr.imaging.jpeg import jpeg
from lightning_hdr.imaging.procedural import procedural_scene
from lightning_hdr.imaging.response import matching_levels, recover_response
from lightning_hdr.imaging.tone import GAMMA, power
from lightning_hdr.imaging.upload import upload

CAMERAS = 400
_CHARTS = 8  # Procedural scenes that the cameras are calibrated on.
_UNNOTICED = 0.003  # Calibration takes the sRGB curve with a lower black point for the plain one.
_MID_TONES = np.geomspace(0.05, 0.4, 16)


@cache
def _chart(number: int) -> Tensor:
    scene = torch.from_numpy(procedural_scene(1000 + number, 128, 192)).permute(2, 0, 1)
    return (scene / scene.median()).contiguous()


@cache
def calibrated_camera(number: int) -> tuple[Camera, Tensor, float]:
    """Return a camera, the (256,) table from its codes to gamma 2.2, and the scale of what that table gives.

    The table is fitted to one bracket, as it is for a user's photographs, so it has a real calibration's errors.
    No bracket shows how far the shoulder lies above the mid-tones, so those come out too bright or too dark by
    the returned factor.
    """
    draws = Draws([number])
    camera = draw_camera(draws)
    step = float(draws.uniform(1.3, 3))
    exposures = draws.log_uniform(0.02, 0.3, 1) * 2 ** (step * torch.arange(-1, 2))
    noise = draws.log_uniform(1e-5, 5e-4), draws.log_uniform(1e-4, 2e-3)
    frames = develop(_chart(number % _CHARTS) * per_frame(exposures), camera, *noise, draws)[0]
    # The chart stands still, so its 4 x 4 blocks match without alignment.
    squares = F.pixel_unshuffle((frames * 255).round() / 255, 4).unflatten(1, (3, 16)).flatten(3)
    blocks = [Blocks.of(frame.permute(1, 2, 0).numpy()) for frame in squares]
    curve = recover_response([matching_levels(*pair) for pair in pairwise(blocks)], [step, step])
    seen = curve(tone_curve(torch.from_numpy(_MID_TONES).float(), camera).flatten().numpy())
    table = curve(np.linspace(0, 1, 256)) ** (1 / GAMMA)
    return camera, torch.from_numpy(table).float(), float(np.median(seen / _MID_TONES))


def through_cameras(
    signal: Tensor, gain: Tensor, read: Tensor, draws: Draws, stored: bool = True
) -> tuple[Tensor, Tensor]:
    """Record (B, N, 3, H, W) exposed linear frames with random cameras, and recode their files to gamma 2.2.

    The mid-tones keep their scale. `gain` and `read` are (B,), as `imaging.camera.develop` takes them.
    Unless the frames are `stored`, they are spared the rounding to 8 bits and JPEG.
    Also returns `BracketSample.processed`, which is 0 for a camera with the plain sRGB curve.
    """
    cameras, tables, scales = zip(*map(calibrated_camera, draws.integers(CAMERAS)), strict=True)
    device, count = signal.device, signal.shape[1]
    camera = Camera(*upload(torch.cat([torch.stack(each) for each in cameras], 1), device))
    coded = develop(signal / upload(scales, device).view(-1, 1, 1, 1, 1), camera, gain, read, draws)
    table = upload(torch.stack(tables), device)

    def look_up(codes: Tensor) -> Tensor:
        return table.gather(1, codes.long().view(len(signal), -1)).view_as(signal)

    if stored:
        quality = 100 - draws.log_uniform(1, 35).repeat_interleave(count)
        frames = look_up(jpeg(coded.flatten(0, 1), quality).mul_(255).round_())
    else:
        codes = coded * 255
        frames = torch.lerp(look_up(codes.floor()), look_up(codes.ceil()), codes.frac())
    return frames, ((camera.contrast > 0) | (camera.black_point > _UNNOTICED)).flatten().float()


def tripod_merge(radiance: Tensor, exposures: Tensor, draws: Draws) -> Tensor:
    """Return the merge that the cameras would give of (B, 3, H, W) radiance with no motion, noise or JPEG.

    With a copy of the draws that `through_cameras` got, each frame has the same tone and colour errors as there.
    """
    silence = radiance.new_zeros(len(radiance))
    frames, _ = through_cameras(radiance[:, None] * per_frame(exposures), silence, silence, draws, stored=False)
    weights = triangle_weights(frames).square_()
    coded = (weights * frames * per_frame(exposures ** (-1 / GAMMA))).sum(1) / weights.sum(1)
    return power(coded, GAMMA).clamp_max_(1)
