"""A simulated camera: what lies between the sensor and the JPEG.

Frames are (B, N, 3, H, W). Each effect is drawn so that it is neutral on average over the frames and the
mid-tones, because a merger should even out the frames' differences and keep the camera's look.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from lightning_hdr.imaging.brackets import clipping, per_frame
from lightning_hdr.imaging.draws import Draws
from lightning_hdr.imaging.flow import box_mean
from lightning_hdr.imaging.noise import noise_spread
from lightning_hdr.imaging.precision import exact
from lightning_hdr.imaging.tone import power
from lightning_hdr.imaging.warp import from_knots

_MID_TONE = 0.45  # The coded brightness at which colours keep their saturation.
_DEEP_SHADOW = 0.25  # The coded brightness below which the camera's denoiser also smears detail.
_STREAK = 7  # Side of the motion blur's kernel, in pixels.


class Camera(NamedTuple):
    """The settings of B cameras, each (B, 1, 1, 1, 1).

    Attributes:
        black_point: Linear level, as a share of clipping, below which all is black.
        shoulder: How strongly highlights are compressed; at 0 they clip abruptly.
        contrast: Share of an S-curve in the tone curve, which gives it a toe.
        floor: The code of black, from 0 to 1.
        matrix: By how much the colour matrix multiplies the sensor's saturation, and with it the colour noise.
        tint: Change of saturation per unit of coded brightness.
        bleach: Share of their saturation that nearly clipped highlights lose.
    """

    black_point: Tensor
    shoulder: Tensor
    contrast: Tensor
    floor: Tensor
    matrix: Tensor
    tint: Tensor
    bleach: Tensor


def draw_camera(draws: Draws) -> Camera:
    """Return one random camera per stream; some have the plain sRGB curve."""
    one = (1, 1, 1, 1)
    styled = draws.chance(0.85, *one)
    return Camera(
        black_point=draws.log_uniform(3e-4, 2e-2, *one) * draws.chance(0.55, *one),
        shoulder=draws.uniform(0, 4, *one) * styled,
        contrast=draws.uniform(0.25, 0.95, *one) * styled,
        floor=draws.log_uniform(0.002, 0.03, *one) * draws.chance(0.4, *one),
        matrix=draws.uniform(1, 1.7, *one),
        tint=0.3 * draws.normal(*one) * styled,
        bleach=draws.uniform(0, 0.7, *one) * draws.chance(0.6, *one) * styled,
    )


def saturate(image: Tensor, factor: Tensor) -> Tensor:
    """Multiply the distance of (..., 3, H, W) colours from grey by a factor; weak channels may go below 0."""
    return torch.lerp(image.mean(-3, keepdim=True), image, factor)


def tone_curve(linear: Tensor, camera: Camera) -> Tensor:
    """Return the codes, from 0 to 1, of linear values that clip at 1."""
    lit = ((linear - camera.black_point) / (1 - camera.black_point)).clamp_(0, 1)
    lit = lit * (1 + camera.shoulder) / (1 + camera.shoulder * lit)
    srgb = torch.where(lit < 0.0031308, 12.92 * lit, 1.055 * power(lit, 1 / 2.4) - 0.055)  # IEC 61966-2-1
    coded = torch.lerp(srgb, srgb.square() * (3 - 2 * srgb), camera.contrast)
    return coded.mul_(1 - camera.floor).add_(camera.floor)


def _blur(frames: Tensor) -> Tensor:
    return box_mean(frames.flatten(0, 1), 1).view_as(frames)


def _drift(frames: Tensor, draws: Draws) -> Tensor:
    """Return each frame's gain: its exposure and white balance are a little off, and the light may change."""
    count, size = frames.shape[1], frames.shape[3:]
    stops = draws.normal(count, 1, 1, 1) * draws.uniform(0, 0.15, 1, 1, 1, 1)
    stops = stops + draws.normal(count, 3, 1, 1) * draws.uniform(0, 0.1, 1, 1, 1, 1)
    knots = [2 + side // 96 for side in size]
    stops = stops + draws.normal(count, 1, *knots) * draws.log_uniform(0.02, 0.2, 1, 1, 1, 1)
    gains = 2 ** (stops - stops.mean(1, keepdim=True))
    return from_knots(gains.flatten(0, 1), size).view_as(frames)


@exact
def develop(signal: Tensor, camera: Camera, gain: Tensor, read: Tensor, draws: Draws) -> Tensor:
    """Return the codes, from 0 to 1 and not yet rounded, that cameras make of exposed linear frames.

    Args:
        signal: Linear values of 0 or more, where 1 clips.
        camera: One camera per bracket.
        gain: (B,) signal per electron.
        read: (B,) standard deviation in the dark.
        draws: One stream per bracket.
    """
    one, each = (1, 1, 1, 1), (signal.shape[1], 1, 1, 1)
    sensor = saturate(signal * _drift(signal, draws), 1 / camera.matrix)
    # Demosaicing and denoising leave noise in blotches.
    noise = draws.normal(*signal.shape[1:])
    noise = torch.lerp(noise, 1.5 * _blur(noise), draws.uniform(0.2, 1, *one))
    sensor.addcmul_(noise, noise_spread(sensor, per_frame(gain[:, None]), per_frame(read[:, None])))
    coded = tone_curve(saturate(sensor.clamp_max_(1), camera.matrix), camera)

    brightness = coded.mean(2, keepdim=True)
    saturation = 1 + camera.tint * (brightness - _MID_TONE) + 0.04 * draws.normal(*each)
    saturation *= 1 - camera.bleach * clipping(coded.amax(2, keepdim=True), 0.75, 1.0).square_()
    coded = saturate(coded, saturation)
    # Cameras adapt their curve to each frame, and treat each colour a little differently.
    lift = (
        (draws.normal(*each) + 0.6 * draws.normal(each[0], 3, 1, 1))
        * draws.uniform(0, 0.1, *one)
        * (camera.contrast > 0)
    )
    coded = coded.addcmul(lift - lift.mean(1, keepdim=True), coded * (1 - coded))

    # Below 0 this sharpens. Above 0 it blurs after the tone curve, as denoising and resizing do.
    smoothing = draws.uniform(-0.25, 0.25, *one) + 0.1 * draws.normal(*each)
    smoothing = smoothing + draws.uniform(0, 0.7, *one) * clipping(brightness, _DEEP_SHADOW, 0.0)
    return torch.lerp(coded, _blur(coded), smoothing).clamp_(0, 1)


@exact
def streak(frame: Tensor, draws: Draws) -> Tensor:
    """Blur (B, 3, H, W) radiance along a random line of up to a few pixels, as a long exposure by hand does."""
    offsets = torch.arange(_STREAK, device=frame.device) - _STREAK // 2
    angle = draws.uniform(0, torch.pi, 1, 1)
    along = offsets * angle.cos() + offsets[:, None] * angle.sin()
    across = offsets * angle.sin() - offsets[:, None] * angle.cos()
    kernel = (-0.5 * ((along / draws.log_uniform(0.45, 2, 1, 1)) ** 2 + (across / 0.4) ** 2)).exp()
    kernels = (kernel / kernel.sum((1, 2), keepdim=True)).repeat_interleave(3, 0)[:, None]
    padded = F.pad(frame, (_STREAK // 2,) * 4, mode="replicate").flatten(0, 1)[None]
    return F.conv2d(padded, kernels, groups=len(kernels)).view_as(frame)
