"""Real brackets with a target, in the layout of Kalantari and Ramamoorthi's data set or one like it."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from lightning_hdr.contracts import BracketSample
from lightning_hdr.errors import InputError, naming, require
from lightning_hdr.files.images import read_hdr
from lightning_hdr.files.scenes import scene_files, scene_folders
from lightning_hdr.imaging.blocks import full_scale
from lightning_hdr.imaging.tone import GAMMA
from lightning_hdr.inputs.bracket import Bracket, read_bracket, to_16_bits

from .base import SceneDataModule
from .splits import Splits, split_folder

_WHITE = 65535


class Scene(NamedTuple):
    """(N, 3, H, W) uint16 frames, darkest first, their (N,) exposures and the (3, H, W) float32 target."""

    frames: Tensor
    exposures: Tensor
    target: Tensor


def _sample(frames: np.ndarray, exposures: Tensor, target: np.ndarray) -> BracketSample:
    coded = torch.from_numpy(frames / np.float32(_WHITE))
    return BracketSample(coded, exposures, frames.shape[1] // 2, torch.from_numpy(target))


def _stated_stops(bracket: Bracket) -> tuple[list[int], list[float]]:
    """Return the frames' order, darkest first, and their stops from 0.

    A data set's exposures are part of its definition, so they are never refused; `data check` compares them with the
    pixels. Those only put the frames in order, and decide whether bare numbers are stops or seconds.
    """
    codes = [frame[::8, ::8] / full_scale(frame) for frame in bracket.frames]
    order = np.argsort([each.mean() for each in codes], kind="stable").tolist()
    readings = [np.sort(stops) - min(stops) for stops in bracket.readings]
    steps = []
    for dark, bright in pairwise(codes[index] for index in order):
        usable = (dark > 0.02) & (bright > 0.02) & (bright < 0.95)
        steps.append(GAMMA * np.median(np.log2(bright[usable] / dark[usable])) if usable.any() else np.nan)
    return order, min(readings, key=lambda stops: np.nansum(np.abs(np.diff(stops) - steps))).tolist()


def _check_scale(target: np.ndarray, frames: list[np.ndarray], stops: list[float]) -> None:
    """Refuse a target that is not on the darkest frame's scale. One frame whose mid-tones agree with it is enough."""
    ratios = []
    for frame, stop in zip(frames, stops, strict=True):
        coded = frame[::4, ::4] / full_scale(frame)
        if (middle := (coded > 0.1) & (coded < 0.9)).any():
            ratios.append(np.median(target[::4, ::4][middle] * 2**stop / coded[middle] ** GAMMA))
    require(
        not ratios or any(0.6 < ratio < 1.6 for ratio in ratios),
        f"its target is {np.median(ratios or [1]):.2g} times its frames' radiance; "
        "1 must be where the darkest frame clips",
    )


class Kalantari(SceneDataModule[Scene]):
    """Random patches of the training scenes, and whole validation and test scenes.

    Args:
        root: The data set's folder, with or without `Training` and `Test`, or one scene's folder.
        augment: Whether patches are flipped, turned, and have their colour channels permuted.
    """

    task = "merge"
    root: Path

    def __init__(self, root: str | None = None, augment: bool = True, **kwargs: Any) -> None:
        super().__init__(root, **kwargs)
        require(root, "Kalantari's data set is not built in: give its folder as --data.root")
        self.augment = augment
        self._frames = 0

    def find(self) -> Splits:
        """Return the scene folders by split."""
        return split_folder(self.root, scene_folders, self.val_share, "scene folders with frames")

    def load(self, name: str) -> Scene:
        """Read a scene at 16 bits."""
        folder = self.root / name
        with naming(folder):
            files = scene_files(folder)
            if files.target is None:
                raise InputError("has no target, such as HDRImg.hdr")
            bracket, target = read_bracket(files), read_hdr(files.target)
            require(bracket.readings, "has no exposure file, such as exposure.txt")
            require(target.shape == bracket.frames[0].shape, f"{files.target.name} and the frames differ in size")
            order, stops = _stated_stops(bracket)
            _check_scale(target, [bracket.frames[index] for index in order], stops)
        frames = [to_16_bits(frame, full_scale(frame)) for frame in bracket.frames]
        planes = np.stack([frames[index].transpose(2, 0, 1) for index in order])
        return Scene(
            torch.from_numpy(planes),
            2 ** torch.tensor(stops).float(),
            torch.from_numpy(target.clip(0, 1)).permute(2, 0, 1),
        )

    def check(self, scene: Scene) -> None:
        """Refuse a scene that cannot join the others in a batch."""
        height, width = scene.target.shape[1:]
        require(min(height, width) >= self.crop, f"{width} x {height} is smaller than --data.crop ({self.crop})")
        count = self._frames = self._frames or len(scene.frames)
        require(len(scene.frames) == count, f"has {len(scene.frames)} frames, but the scenes before it have {count}")

    def draw(self, rngs: Sequence[np.random.Generator], step: int) -> BracketSample:
        """Return a batch of patches."""
        frames, exposures, targets = zip(*map(self._patch, rngs), strict=True)
        return _sample(np.stack(frames), torch.stack(exposures), np.stack(targets))

    def _patch(self, rng: np.random.Generator) -> tuple[np.ndarray, Tensor, np.ndarray]:
        scene = self.random_scene(rng)
        top, left = (rng.integers(side - self.crop + 1) for side in scene.target.shape[1:])
        turns, flip, channels = (
            (int(rng.integers(4)), rng.choice([1, -1]), rng.permutation(3)) if self.augment else (0, 1, np.arange(3))
        )
        frames, target = (
            np.rot90(
                image.numpy()[..., top : top + self.crop, left : left + self.crop][..., channels, :, ::flip],
                turns,
                (-2, -1),
            )
            for image in (scene.frames, scene.target)
        )
        return frames, scene.exposures, target

    def case(self, name: str) -> BracketSample:
        """Return the whole scene."""
        frames, exposures, target = self.scene(name)
        label = self.root.resolve().name if name == "." else name
        return _sample(frames.numpy()[None], exposures[None], target.numpy()[None])._replace(names=(label,))
