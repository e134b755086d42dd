"""Moving exposure brackets synthesised from HDR images."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from lightning_hdr.contracts import BracketSample
from lightning_hdr.errors import require
from lightning_hdr.imaging.brackets import per_frame, photograph
from lightning_hdr.imaging.camera import saturate, streak
from lightning_hdr.imaging.draws import Draws
from lightning_hdr.imaging.jpeg import jpeg
from lightning_hdr.imaging.motion import moving_scene

from .cameras import through_cameras, tripod_merge
from .hdr_images import HDRImages, augmented_crop, colour_cast, level_of, probe, random_centre
from .splits import stable_hash


class Stills(NamedTuple):
    """What a loader hands to the training device, where it becomes a `BracketSample`.

    Attributes:
        layers: (B, 1 + objects, 3, H, W) background and textures; 1 clips in the reference frame.
        frames: Frames per bracket.
        reference: Index of the reference frame.
        seeds: One per sample.
    """

    layers: Tensor
    frames: int
    reference: int
    seeds: list[int]


class BracketSynthesis(HDRImages):
    """Fresh moving brackets at each step, and one fixed bracket per validation or test image.

    Args:
        frames: Frames per bracket.
        stops: Least and greatest step between neighbouring frames.
        clipped: Least and greatest share of the scene that clips in the reference frame.
        shake: Greatest spread of the camera's shift, in pixels.
        speed: Greatest spread of an object's shift, in pixels.
        objects: Most moving objects in a crop; a whole scene has two more.
        gain: Least and greatest signal per electron, with 1 the clipping level. It sets the shot noise.
        read_noise: Least and greatest standard deviation in the dark, on that scale.
        variety: Whether training also draws other frame counts and references, colour casts, grain, 8-bit and JPEG
            frames, and exposures that are slightly off.
        case_size: Greatest shorter side of a validation or test case, in pixels.
        camera: Share of the brackets that a simulated camera develops, with a tone curve, colour processing,
            denoising, sharpening and JPEG. The suite's own calibration takes them back to gamma 2.2.
        night: Share of the brackets that are exposed up to eight stops darker than `clipped` asks.
        vivid: Share of the brackets whose colours are made stronger, until weak channels reach zero.
        harsh: Share of the brackets with far stronger noise: up to 30 times the greatest `gain`, and 10 times the
            greatest `read_noise`.
        blurred: Share of the brackets whose longest exposure has motion blur, unless it is the reference.
        turn: Greatest spread, in degrees, of a further turn of the camera, which one bracket in eight has.
        extra_frames: With `variety`, how many more frames than `frames` a bracket may have.
        tripod_target: Whether a camera with its own tone curve gets, as its target, a plain merge of its frames with
            no motion and no noise. A merger then learns to average out the frames' colour errors, as real cameras
            need, and not to guess those of this simulator.
    """

    task = "merge"

    def __init__(
        self,
        frames: int = 3,
        stops: tuple[float, float] = (1.5, 3.3),
        clipped: tuple[float, float] = (0.02, 0.2),
        shake: float = 4.0,
        speed: float = 30.0,
        objects: int = 1,
        gain: tuple[float, float] = (1e-5, 3e-4),
        read_noise: tuple[float, float] = (1e-4, 1e-3),
        variety: bool = False,
        case_size: int = 256,
        camera: float = 0.0,
        night: float = 0.0,
        vivid: float = 0.0,
        harsh: float = 0.0,
        blurred: float = 0.0,
        turn: float = 0.0,
        extra_frames: int = 1,
        tripod_target: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require(frames >= 2, f"a bracket needs two frames or more, not {frames}")
        require(min(*stops, *gain, *read_noise) > 0, "stops, gain and read_noise must be above 0")
        require(min(shake, speed, objects) >= 0, "shake, speed and objects cannot be negative")
        require(min(turn, extra_frames) >= 0, "turn and extra_frames cannot be negative")
        for name, share in {
            "camera": camera,
            "night": night,
            "vivid": vivid,
            "harsh": harsh,
            "blurred": blurred,
        }.items():
            require(0 <= share <= 1, f"{name} is a share from 0 to 1, not {share}")
        self.frames = frames
        self.stops = stops
        self.clipped = clipped
        self.shake = shake
        self.speed = speed
        self.objects = objects
        self.gain = gain
        self.read_noise = read_noise
        self.variety = variety
        self.case_size = case_size
        self.camera = camera
        self.night = night
        self.vivid = vivid
        self.harsh = harsh
        self.blurred = blurred
        self.turn = turn
        self.extra_frames = extra_frames
        self.tripod_target = tripod_target

    def draw(self, rngs: Sequence[np.random.Generator], step: int) -> Stills:
        """Return exposed crops; motion and noise are added on the training device."""
        frames, reference = self.frames, self.frames // 2
        shared = np.random.default_rng([self.seed, step, 0, 1])
        if self.variety and shared.random() < 0.25:
            frames = int(shared.integers(2, self.frames + self.extra_frames + 1))
            reference = int(shared.integers(frames))
        layers = np.empty((len(rngs), 1 + self.objects, 3, self.crop, self.crop), np.float32)
        for sample, rng in zip(layers, rngs, strict=True):
            image = self.random_scene(rng).numpy()
            places, values = probe(image, rng, 128)
            gains = colour_cast(rng, 0.4 * self.variety)
            gains /= level_of(values * gains, rng.uniform(*self.clipped))
            # Highlights are rare, and hold most of the error.
            bright = places[(values * gains >= 0.999).any(1).argmax()] + rng.uniform(-0.4, 0.4, 2) * self.crop
            for index, layer in enumerate(sample):
                centre = bright if index == 0 and rng.random() < 0.5 else random_centre(image, rng)
                np.multiply(augmented_crop(image, self.crop, centre, rng), gains[:, None, None], out=layer)
        return Stills(torch.from_numpy(layers), frames, reference, [int(rng.integers(2**63)) for rng in rngs])

    def on_after_batch_transfer(self, batch: Any, dataloader_idx: int) -> BracketSample:
        """Finish a training batch on the device."""
        return self.shoot(batch, self.variety) if isinstance(batch, Stills) else batch

    def case(self, name: str) -> BracketSample:
        """Return a bracket of the whole image, with the motion and noise that its name decides."""
        return self.bracket_of(self.overview(name, self.case_size), stable_hash(name))._replace(names=(name,))

    def bracket_of(self, image: np.ndarray, seed: int, variety: bool = False) -> BracketSample:
        """Return one bracket of an (H, W, 3) image."""
        rng = np.random.default_rng([seed, 1])
        image = image * colour_cast(rng, 0.4 * variety)
        image = image / np.float32(level_of(probe(image, rng, 4096)[1], rng.uniform(*self.clipped)))
        count = self.objects + 2 if self.objects else 0
        textures = [np.roll(image[:, ::-1], rng.integers(image.shape[1]), 1) for _ in range(count)]
        layers = torch.from_numpy(np.stack([image, *textures])).permute(0, 3, 1, 2).contiguous()
        return self.shoot(Stills(layers[None], self.frames, self.frames // 2, [seed]), variety)._replace(
            camera_flow=None
        )

    def shoot(self, stills: Stills, variety: bool) -> BracketSample:
        """Move, expose and record still layers."""
        layers, frames, reference, seeds = stills
        draws = Draws(seeds, layers.device)
        stops = draws.uniform(*self.stops, frames).cumsum(1)
        if frames > self.frames + 1:  # Long brackets have shorter steps.
            stops *= self.frames / (frames - 1)
        exposures = 2 ** (stops - stops[:, :1])
        layers = self._restyle(layers, variety, draws)
        layers = (layers / exposures[:, reference].view(-1, 1, 1, 1, 1)).clamp_(0, 1)
        scene, camera_flow = self._move(layers, frames, reference, draws)
        coded, processed = torch.empty_like(scene), scene.new_zeros(len(scene))
        target = scene[:, reference].clone()
        for developed, rows, own in draws.divide(self.camera):
            if developed:
                recorded, processed[rows], target[rows] = self._camera_frames(
                    scene[rows], exposures[rows], reference, own
                )
            else:
                recorded = self._plain_frames(scene[rows], exposures[rows], reference, variety, own)
            coded[rows] = recorded
        # As far off as an estimate from a whole image is: mostly a tenth of a pixel, at times whole pixels.
        spread = draws.log_uniform(0.02, 0.2) * (1 + 20 * draws.chance(0.1))
        error = draws.normal(frames, 2, 1, 1) + 0.7 * draws.normal(*camera_flow.shape[1:])
        camera_flow = camera_flow + spread.view(-1, 1, 1, 1, 1) * error
        return BracketSample(coded, exposures, reference, target, (), camera_flow, processed=processed)

    def _restyle(self, layers: Tensor, variety: bool, draws: Draws) -> Tensor:
        """Return the layers with stronger colours, less light or grain, as the settings ask."""
        one = (1, 1, 1, 1)
        if self.vivid:
            layers = saturate(layers, 1 + draws.uniform(0, 1.2, *one) * draws.chance(self.vivid, *one))
        if self.night:
            layers = layers * 2 ** (-8 * draws.uniform(0, 1, *one) ** 1.3 * draws.chance(self.night, *one))
        if variety:  # Grain that belongs to the scene, and that a denoiser must keep.
            strength = draws.log_uniform(3e-4, 1e-2, *one) * draws.chance(0.15, *one)
            layers = layers.addcmul(strength, draws.normal(1, *layers.shape[2:]))
        return layers

    def _move(self, layers: Tensor, frames: int, reference: int, draws: Draws) -> tuple[Tensor, Tensor]:
        """Return the radiance that each frame receives, and the camera's flow."""
        objects = layers.shape[1] - 1
        textures = layers[:, 1:] * draws.uniform(0.3, 1, objects, 1, 1, 1)
        shake = draws.uniform(0, self.shake) * draws.chance(0.85)
        turn = shake / 15
        if self.turn:
            turn = turn + draws.uniform(0, self.turn) * draws.chance(1 / 8)
        speed = self.speed * draws.log_uniform(0.04, 1, objects) * draws.chance(0.6, objects)
        scene, camera_flow = moving_scene(layers[:, 0], textures, frames, reference, shake, turn, speed, draws)
        for blurred, rows, own in draws.divide(self.blurred):
            if blurred and reference < frames - 1:
                scene[:, -1][rows] = streak(scene[:, -1][rows], own)
        return scene, camera_flow

    def _noise(self, draws: Draws) -> tuple[Tensor, Tensor]:
        """Return each bracket's (B,) signal per electron and read noise."""
        gain, read = draws.log_uniform(*self.gain), draws.log_uniform(*self.read_noise)
        if not self.harsh:
            return gain, read
        harsh = draws.chance(self.harsh)
        return (
            gain.where(~harsh, self.gain[1] * draws.log_uniform(0.5, 30)),
            read.where(~harsh, self.read_noise[1] * draws.log_uniform(0.5, 10)),
        )

    def _camera_frames(
        self, scene: Tensor, exposures: Tensor, reference: int, draws: Draws
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Record with simulated cameras. Return the frames, `BracketSample.processed` and the target."""
        noise, target = self._noise(draws), scene[:, reference]
        same_draws = draws.copy() if self.tripod_target else None
        frames, processed = through_cameras(scene * per_frame(exposures), *noise, draws)
        if same_draws:
            target = target.lerp(tripod_merge(target, exposures, same_draws), processed.view(-1, 1, 1, 1))
        return frames, processed, target

    def _plain_frames(self, scene: Tensor, exposures: Tensor, reference: int, variety: bool, draws: Draws) -> Tensor:
        """Record with gamma 2.2 and white noise. With `variety`, some brackets are 8-bit or JPEG."""
        if not variety:
            return photograph(scene, exposures, *self._noise(draws), draws)
        frames = scene.shape[1]
        drift = draws.normal(frames) * draws.uniform(0, 0.12, 1) * draws.chance(0.3, 1)  # Stops.
        actual = exposures * 2 ** (drift - drift[:, reference, None])
        coded = photograph(scene, actual, *self._noise(draws), draws)
        coded = coded.where(draws.chance(0.75, 1, 1, 1, 1), (coded * 255).round_() / 255)
        for compressed, rows, own in draws.divide(0.2 * (1 - self.camera)):
            if compressed:
                quality = own.uniform(70, 98).repeat_interleave(frames)
                coded[rows] = jpeg(coded[rows].flatten(0, 1), quality).unflatten(0, (-1, frames))
        return coded
