"""The benchmarks' scenes, and sensor data made from them."""

from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch

from lightning_hdr.contracts import BracketSample, ModuloSample, PhotoSample, Sample
from lightning_hdr.datamodules.brackets import BracketSynthesis
from lightning_hdr.datamodules.modulo import ModuloSynthesis
from lightning_hdr.files.folders import HDR_SUFFIXES, list_files
from lightning_hdr.files.images import read_hdr
from lightning_hdr.imaging.procedural import procedural_scene

SIZES = {
    "unwrap": {"small": (256, 256), "usual": (512, 512), "10x": (1620, 1620)},
    "merge": {"small": (256, 256), "usual": (1000, 1500), "10x": (3162, 4743)},
}
SIZES["expand"] = SIZES["merge"]


class Setup(NamedTuple):
    """What a section is given: the (H, W, 3) scenes, a scratch folder, and the sizes and methods that are wanted."""

    scenes: list[np.ndarray]
    folder: Path
    sizes: list[str]
    methods: list[str]


def read_scenes(root: Path | None) -> list[np.ndarray]:
    """Return a folder's HDR images, or procedural ones that no training or test uses."""
    if root is None:
        return [procedural_scene(seed, 512, 768) for seed in range(1000, 1008)]
    return [read_hdr(path, True) for path in list_files(root, HDR_SUFFIXES)]


def usual_sample(task: str, scene: np.ndarray, seed: int = 0) -> Sample:
    """Return a 512 x 512 modulo image of 12 bits, or three frames or one photograph of 1500 x 1000."""
    if task == "expand":
        bracket: Any = usual_sample("merge", scene, seed)
        return PhotoSample(bracket.frames[:, 1], torch.ones(1, 1, 1, 1), bracket.target)
    if task == "merge":
        return BracketSynthesis().bracket_of(cv2.resize(scene, (1500, 1000)), seed)
    square = cv2.resize(scene[:, : len(scene)], (512, 512), interpolation=cv2.INTER_AREA)
    return ModuloSynthesis(exposure="quantile").modulo_of(lambda _: square, seed)


def resized(sample: Sample, size: tuple[int, int]) -> Sample:
    """Cut a sample to (height, width), or mirror it out to that, so that each pixel is as hard at every size."""

    def fit(image: torch.Tensor) -> torch.Tensor:
        margins = [(0, 0)] * (image.ndim - 2) + [
            (0, max(0, new - old)) for new, old in zip(size, image.shape[-2:], strict=True)
        ]
        return torch.from_numpy(np.pad(image.numpy()[..., : size[0], : size[1]], margins, "symmetric"))

    images = {
        name: fit(each) for name, each in sample._asdict().items() if name in ("modulo", "frames", "photo", "target")
    }
    return sample._replace(**images, names=("scene",))  # type: ignore[arg-type]


def modulo_array(sample: ModuloSample) -> np.ndarray:
    """Return the (H, W, 3) uint8 image."""
    return sample.modulo[0].permute(1, 2, 0).byte().contiguous().numpy()


def photo_array(sample: PhotoSample) -> np.ndarray:
    """Return the (H, W, 3) uint8 photograph."""
    return (255 * sample.photo[0]).round().permute(1, 2, 0).byte().contiguous().numpy()


def frame_arrays(sample: BracketSample) -> tuple[list[np.ndarray], list[float]]:
    """Return the (H, W, 3) uint16 frames and their stops."""
    frames = [(frame * 65535).round_().permute(1, 2, 0).to(torch.uint16).contiguous() for frame in sample.frames[0]]
    return [frame.numpy() for frame in frames], sample.exposures[0].log2().tolist()
