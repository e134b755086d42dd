"""A camera's own tripod stacks, which score a merger without ground truth."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from lightning_hdr.contracts import BracketSample
from lightning_hdr.errors import naming, require
from lightning_hdr.files.scenes import scene_files, scene_folders
from lightning_hdr.imaging.blocks import full_scale
from lightning_hdr.imaging.draws import Draws
from lightning_hdr.imaging.motion import moving_scene
from lightning_hdr.imaging.tone import GAMMA
from lightning_hdr.inputs.bracket import read_bracket
from lightning_hdr.inputs.calibration import calibrate
from lightning_hdr.inputs.merging import prepare
from lightning_hdr.solvers.weighted_merge import debevec_merge, flow_merge

from .base import SceneDataModule
from .hdr_images import resize
from .splits import Splits, stable_hash

_OBJECTS = 3
_SPEED, _SHAKE = (0.01, 0.07), 0.015  # Spreads of the objects' and the camera's shifts, as shares of the height.
_CLIPPED = 249.5 / 255  # What the darkest given frame shows as bright as this, no method can know.


def _set_in_motion(frames: list[np.ndarray], instants: list[int], count: int, seed: int) -> list[np.ndarray]:
    """Return each (H, W, 3) frame at one of `count` instants of a moving scene; the middle one is at rest.

    The objects are cut from each frame's own mirror image, so they have its exposure, noise and colours.
    """
    moved = []
    for frame, instant in zip(frames, instants, strict=True):
        draws, white = Draws([seed]), full_scale(frame)
        still = torch.from_numpy(frame / np.float32(white)).permute(2, 0, 1)[None]
        height, width = still.shape[2:]
        textures = torch.stack([still.flip(3).roll(draws.integers(width)[0], 3) for _ in range(_OBJECTS)], 1)
        shake, speed = height * draws.uniform(0, _SHAKE), height * draws.uniform(*_SPEED, _OBJECTS)
        scene = moving_scene(still, textures, count, count // 2, shake, shake / 12, speed, draws)[0]
        codes = scene[0, instant].permute(1, 2, 0).numpy() * white
        moved.append((codes if white == 1 else codes.round()).astype(frame.dtype, order="C"))
    return moved


class Stacks(SceneDataModule[Any]):
    """Gives a merger every other frame of a stack, and scores its result by the frames between and around those.

    Args:
        root: A folder with one folder per stack: five frames or more from a tripod, about a stop apart, with their
            exposures in EXIF or an exposure file.
        moving: Whether camera shake and three moving objects are added to the frames.
        case_size: Greatest shorter side of a case, in pixels.
    """

    task = "merge"
    root: Path

    def __init__(self, root: str | None = None, moving: bool = False, case_size: int = 1024, **kwargs: Any) -> None:
        super().__init__(root, **kwargs)
        require(root, "no stacks are built in: give their folder as --data.root")
        require(case_size >= 32, "case_size must be 32 or more")
        self.moving = moving
        self.case_size = case_size

    def find(self) -> Splits:
        """Return every stack, for validation and for test alike."""
        names = [folder.relative_to(self.root).as_posix() for folder in scene_folders(self.root)]
        require(names, f"{self.root}: holds no folders with frames")
        return Splits([], names, names)

    def setup(self, stage: str) -> None:
        """Find the stacks."""
        require(stage != "fit", "stacks have no target to train on: use them with test or compare")
        super().setup(stage)

    def case(self, name: str) -> BracketSample:
        """Return the given frames, calibrated as `merge` would, with their judges.

        The target, a plain merge of the given frames, is for pictures only.
        """
        label = self.root.resolve().name if name == "." else name
        with naming(self.root / name):
            stack = read_bracket(scene_files(self.root / name))
            require(len(stack.frames) >= 5, f"a stack needs five frames or more, not {len(stack.frames)}")
            require(stack.readings, "has no exposures: a stack needs them in EXIF, or in an exposure file")
            height, width = stack.frames[0].shape[:2]
            scale = min(1, self.case_size / min(height, width))
            frames = [resize(frame, round(height * scale), round(width * scale)) for frame in stack.frames]
            stops = stack.readings[0]
            if len(stack.readings) > 1:  # The pixels tell stops from seconds.
                whole = calibrate(stack._replace(frames=frames))
                stops = [whole.stops[whole.order.index(index)] for index in range(len(frames))]
            order = np.argsort(stops).tolist()
            given, judges = order[1::2], order[::2]
            if self.moving:
                instants = [given.index(each) if each in given else len(given) // 2 for each in range(len(frames))]
                frames = _set_in_motion(frames, instants, len(given), stable_hash(label))
            bracket = stack._replace(
                frames=[frames[index] for index in given],
                names=[stack.names[index] for index in given],
                readings=[[stops[index] for index in given]],
            )
            calibration = calibrate(bracket)

        def codes(index: int) -> Tensor:
            unit = frames[index] / np.float32(full_scale(frames[index]) * calibration.white)
            # Linear frames are judged as they would be shown.
            return torch.from_numpy(unit ** (1 / GAMMA) if calibration.response == "linear" else unit).permute(2, 0, 1)

        clipped = cv2.dilate(codes(given[0]).amax(0).contiguous().numpy(), np.ones((5, 5))) >= _CLIPPED
        require(not clipped.all(), f"{self.root / name}: its second darkest frame is clipped everywhere")
        sample = prepare(bracket, calibration).sample
        return sample._replace(
            target=(flow_merge if self.moving else debevec_merge)(sample).hdr,
            names=(label,),
            judges=torch.stack([codes(index) for index in judges])[None],
            judge_stops=torch.tensor([[stops[index] for index in judges]]),
            judged=torch.from_numpy(~clipped)[None],
        )
