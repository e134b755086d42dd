"""Ordinary photographs synthesised from HDR images, for the methods that expand a single image."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lightning_hdr.contracts import PhotoSample
from lightning_hdr.errors import require
from lightning_hdr.imaging.camera import develop, draw_camera
from lightning_hdr.imaging.draws import Draws
from lightning_hdr.imaging.jpeg import jpeg
from lightning_hdr.imaging.scale import match_scale
from lightning_hdr.imaging.tone import GAMMA, power

from .hdr_images import HDRImages, augmented_crop, level_of, probe, random_centre
from .splits import stable_hash

_GAIN = (1e-6, 2e-4)  # Signal per electron, with 1 the clipping level.
_READ_NOISE = (5e-5, 1e-3)
_JPEG_QUALITY = (75, 100)
_NEAR_HIGHLIGHTS = 0.8  # Share of the crops. Highlights are rare, and are what a network has to learn.


class PhotoSynthesis(HDRImages):
    """Fresh 8-bit photographs at each step, and one fixed photograph per validation or test image.

    Args:
        clipped: Least and greatest share of the scene that clips.
        headroom: Stops above the photograph's white that the target keeps.
        camera: Share of the photographs that a simulated camera develops, with its own tone curve, colour
            processing, noise and JPEG. The others have gamma 2.2.
        case_size: Greatest shorter side of a validation or test case, in pixels.
    """

    task = "expand"

    def __init__(
        self,
        clipped: tuple[float, float] = (0.02, 0.3),
        headroom: float = 4.0,
        camera: float = 0.7,
        case_size: int = 256,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require(0 <= clipped[0] <= clipped[1] <= 1, "clipped must be two rising shares from 0 to 1")
        require(headroom > 0, f"headroom must be above 0, not {headroom}")
        require(0 <= camera <= 1, f"camera is a share from 0 to 1, not {camera}")
        self.clipped = clipped
        self.headroom = headroom
        self.camera = camera
        self.case_size = case_size

    def draw(self, rngs: Sequence[np.random.Generator], step: int) -> PhotoSample:
        """Return a batch of exposed, augmented crops."""
        scenes = torch.from_numpy(np.stack([self._crop(rng) for rng in rngs]))
        return self._photograph(scenes, Draws([int(rng.integers(2**63)) for rng in rngs]))

    def case(self, name: str) -> PhotoSample:
        """Return a photograph of the whole image, with the exposure and the camera that its name decides."""
        image = self.overview(name, self.case_size)
        rng = np.random.default_rng(stable_hash(name))
        level = level_of(probe(image, rng, 4096)[1], rng.uniform(*self.clipped))
        scene = torch.from_numpy(image).permute(2, 0, 1).contiguous()[None] / level
        return self._photograph(scene, Draws([stable_hash(name)]))._replace(names=(name,))

    def _crop(self, rng: np.random.Generator) -> np.ndarray:
        """Return (3, crop, crop) radiance, where 1 clips."""
        image = self.random_scene(rng).numpy()
        places, values = probe(image, rng)
        level = level_of(values, rng.uniform(*self.clipped))
        centre = random_centre(image, rng)
        if rng.random() < _NEAR_HIGHLIGHTS:
            centre = places[(values >= level).any(1).argmax()] + rng.uniform(-0.4, 0.4, 2) * self.crop
        return augmented_crop(image, self.crop, centre, rng) / np.float32(level)

    def _photograph(self, scenes: Tensor, draws: Draws) -> PhotoSample:
        photo = power(scenes.clamp_max(1), 1 / GAMMA).mul_(255).round_().div_(255)
        for developed, rows, own in draws.divide(self.camera):
            if developed:
                noise = own.log_uniform(*_GAIN), own.log_uniform(*_READ_NOISE)
                coded = develop(scenes[rows, None], draw_camera(own), *noise, own)[:, 0]
                photo[rows] = jpeg(coded, own.uniform(*_JPEG_QUALITY))
        peak = torch.full((len(scenes), 1, 1, 1), 2**self.headroom)
        target = match_scale(scenes, power(photo, GAMMA), 1.0).minimum(peak)
        return PhotoSample(photo, peak, target)
