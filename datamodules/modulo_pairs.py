"""Stored modulo images with their originals, in the layout of UnModNet's release."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lightning_hdr.contracts import ModuloSample
from lightning_hdr.errors import naming, require
from lightning_hdr.files.folders import list_files
from lightning_hdr.files.images import finite, read_image
from lightning_hdr.files.layouts import original_folders
from lightning_hdr.imaging.modulo import sensor_range, wrap
from lightning_hdr.inputs.modulo import read_modulo

from .base import SceneDataModule
from .splits import Splits, split_folder


def _originals(root: Path) -> list[Path]:
    return [path for folder in original_folders(root) for path in list_files(folder, {".npy"})]


class ModuloPairs(SceneDataModule[Tensor]):
    """Random crops for training, and whole images for validation and test.

    Args:
        root: Holds `modulo/NAME.npy` and `origin/NAME.npy`, directly or in `train` and `test`.
        bits: Depth of the originals.
        sensor_bits: Depth of the modulo images.
    """

    task = "unwrap"
    root: Path

    def __init__(self, root: str | None = None, bits: int = 12, sensor_bits: int = 8, **kwargs: Any) -> None:
        super().__init__(root, **kwargs)
        require(root, "give the folder of the modulo images and their originals as --data.root")
        self.bits = bits
        self.sensor_bits = sensor_bits
        self.period, self.peak = sensor_range(bits, sensor_bits)

    def find(self) -> Splits:
        """Return the originals by split."""
        return split_folder(self.root, _originals, self.val_share, "origin/NAME.npy files")

    def load(self, name: str) -> Tensor:
        """Return an original as (C, H, W) counts, once it is known to wrap to its modulo image."""
        path = self.root / name
        modulo = read_modulo(path.parent.with_name("modulo") / path.name, self.bits, self.sensor_bits).modulo[0]
        with naming(path):
            counts = torch.from_numpy(finite(read_image(path))).permute(2, 0, 1)
            require(counts.max() <= self.peak, f"reaches {counts.max():g}, above {self.bits} bits: raise --data.bits")
            require(torch.equal(wrap(counts, self.period), modulo), f"modulo {self.period} is not its modulo image")
        return counts

    def check(self, scene: Tensor) -> None:
        """Refuse an image that has no room for a crop."""
        require(min(scene.shape[1:]) >= self.crop, f"is smaller than --data.crop ({self.crop})")

    def draw(self, rngs: Sequence[np.random.Generator], step: int) -> ModuloSample:
        """Return a batch of crops, half of them mirrored."""
        crops = []
        for rng in rngs:
            counts = self.random_scene(rng)
            top, left = (rng.integers(side - self.crop + 1) for side in counts.shape[1:])
            crop = counts[:, top : top + self.crop, left : left + self.crop]
            crops.append(crop.flip(2) if rng.random() < 0.5 else crop)
        return self._sample(torch.stack(torch.broadcast_tensors(*crops)))

    def case(self, name: str) -> ModuloSample:
        """Return the whole image."""
        return self._sample(self.scene(name)[None])._replace(names=(name,))

    def _sample(self, counts: Tensor) -> ModuloSample:
        return ModuloSample(
            wrap(counts, self.period), self.period, torch.full((len(counts), 1, 1, 1), float(self.peak)), counts
        )
