"""The HDR images that both synthesisers start from."""

from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from lightning_hdr.errors import require
from lightning_hdr.files.folders import LINEAR_SUFFIXES, list_files, walk
from lightning_hdr.files.images import read_hdr
from lightning_hdr.files.layouts import layout_of
from lightning_hdr.files.scenes import scene_folders, target_in
from lightning_hdr.imaging.procedural import procedural_scene

from .base import SceneDataModule
from .splits import Splits, split_folder

_PROCEDURAL = [[f"procedural_{seed}" for seed in seeds] for seeds in (range(100, 164), range(4), range(10, 14))]


def _images_in(root: Path) -> list[Path]:
    """List the linear images, and refuse the data sets whose inputs would pass for such."""
    layout = layout_of(root)
    require(layout != "modulo-pairs", f"{root}: holds modulo images; add --config data/modulo-pairs")
    has_targets = layout == "kalantari" or (layout == "brackets" and any(map(target_in, scene_folders(root))))
    require(not has_targets, f"{root}: holds brackets, not HDR images; add --config data/kalantari")
    return [path for folder in walk(root) for path in list_files(folder, LINEAR_SUFFIXES)]


def resize(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """Resize (H, W, 3) linear values without ringing, which would go negative beside lamps."""
    if image.shape[:2] == (height, width):
        return image
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if height < len(image) else cv2.INTER_LINEAR)


def window(image: np.ndarray, side: int, centre: np.ndarray) -> np.ndarray:
    """Return the square nearest to a (row, column) centre that lies inside the image."""
    side = min(side, *image.shape[:2])
    row, column = centre.tolist()
    top = min(max(int(row) - side // 2, 0), image.shape[0] - side)
    left = min(max(int(column) - side // 2, 0), image.shape[1] - side)
    return image[top : top + side, left : left + side]


def random_centre(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a (row, column) anywhere in the image."""
    return np.array([rng.random() * side for side in image.shape[:2]])


def colour_cast(rng: np.random.Generator, strength: float) -> np.ndarray:
    """Return three channel gains; for half of the draws they are 1."""
    logs = rng.normal(0, strength, 3)
    return np.exp(logs).astype(np.float32) if rng.random() < 0.5 and strength else np.ones(3, np.float32)


def augmented_crop(image: np.ndarray, side: int, centre: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a (3, side, side) view near the centre: zoomed half of the time, flipped and turned."""
    zoom = 2 ** rng.uniform(-1, 1) if rng.random() < 0.5 else 1
    crop = resize(window(image, round(side * zoom), centre), side, side)
    rows, columns, turn = rng.random(), rng.random(), rng.random()
    if turn < 0.25:  # Reading across the rows later would take five times as long.
        crop, rows, columns = cv2.transpose(crop), columns, rows
    return crop[:: -1 if rows < 0.5 else 1, :: -1 if columns < 0.5 else 1].transpose(2, 0, 1)


def probe(image: np.ndarray, rng: np.random.Generator, count: int = 512) -> tuple[np.ndarray, np.ndarray]:
    """Meter one camera's view, a square as tall as the image: (count, 2) places and their (count, 3) values."""
    side = min(image.shape[:2])
    places = (rng.random(2) * np.subtract(image.shape[:2], side) + rng.random((count, 2)) * side).astype(int)
    return places, image[places[:, 0], places[:, 1]]


def level_of(values: np.ndarray, share: float) -> float:
    """Return the positive value that a share of the lit samples exceed."""
    lit = np.sort(values[values > 0])
    return float(lit[min(int((1 - share) * len(lit)), len(lit) - 1)]) if len(lit) else 1.0


class HDRImages(SceneDataModule[Tensor]):
    """Scenes are the linear images in and below `root`, or procedural ones without a root."""

    def find(self) -> Splits:
        """Return the image names by split."""
        if self.root is None:
            train, val, test = _PROCEDURAL
            return Splits(train, val, test)
        return split_folder(self.root, _images_in, self.val_share, "HDR images (EXR, Radiance, PFM, TIFF or .npy)")

    def load(self, name: str) -> Tensor:
        """Return (H, W, 3) linear RGB."""
        if self.root is None:
            return torch.from_numpy(procedural_scene(int(name.rpartition("_")[2])))
        image = read_hdr(self.root / name, dither=True)
        require(image.any(), f"{self.root / name}: the image is black")
        return torch.from_numpy(image)

    def overview(self, name: str, side: int) -> np.ndarray:
        """Return the whole scene as (H, W, 3), shrunk until its shorter side is at most `side`."""
        image = self.scene(name).numpy()
        scale = min(1, side / min(image.shape[:2]))
        return resize(image, round(image.shape[0] * scale), round(image.shape[1] * scale))
