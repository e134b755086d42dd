"""Time our two models beside their peers in one run: `python -m benchmarks.speed`. Needs the `test` extra."""

import argparse
import multiprocessing
import resource
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import torch
from skimage.restoration import unwrap_phase

import lightning_hdr
from benchmarks.safnet_s import SAFNetS
from lightning_hdr.datamodules.brackets import BracketSynthesis
from lightning_hdr.datamodules.modulo import ModuloSynthesis
from lightning_hdr.evaluation.tables import print_table
from lightning_hdr.files.folders import HDR_SUFFIXES, list_files
from lightning_hdr.files.images import read_hdr
from lightning_hdr.imaging.precision import fast_dtype
from lightning_hdr.imaging.procedural import procedural_scene
from lightning_hdr.inference.methods import pick_device

Frames = tuple[list[np.ndarray], list[float]]


def modulo_image(scene: np.ndarray, seed: int) -> np.ndarray:
    """Return a 512 x 512 RGB modulo image of 12 bits."""
    square = cv2.resize(scene[:, : len(scene)], (512, 512), interpolation=cv2.INTER_AREA)
    sample = ModuloSynthesis(exposure="quantile").modulo_of(lambda _: square, seed)
    return sample.modulo[0].permute(1, 2, 0).byte().contiguous().numpy()


def bracket(scene: np.ndarray, seed: int) -> Frames:
    """Return three 1500 x 1000 frames of 16 bits, and their stops."""
    sample = BracketSynthesis().bracket_of(cv2.resize(scene, (1500, 1000)), seed)
    frames = (sample.frames[0] * 65535).round().permute(0, 2, 3, 1).contiguous().numpy().astype(np.uint16)
    return list(frames), sample.exposures[0].log2().tolist()


def phase_unwrap(image: np.ndarray) -> list[np.ndarray]:
    """Run scikit-image on each channel."""
    return [unwrap_phase(channel * (2 * np.pi / 256) - np.pi) for channel in image.transpose(2, 0, 1)]


def safnet(dtype: torch.dtype) -> Callable[[Frames], object]:
    """Return SAFNet-S from arrays to an array, in eager mode."""
    device = pick_device(None)
    network = SAFNetS().to(device).eval()

    def merge(given: Frames) -> object:
        frames = torch.from_numpy(np.stack(given[0]) / np.float32(65535)).to(device).permute(0, 3, 1, 2).contiguous()
        with torch.no_grad(), torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
            return network(frames[None], 2 ** torch.tensor([given[1]], device=device)).float().cpu().numpy()

    return merge


def race(title: str, runners: dict[str, Callable[..., object]], inputs: list[object]) -> None:
    """Print each runner's median warm time, and its ratio to the first one's. They take turns on each input."""
    seconds: dict[str, list[float]] = {name: [] for name in runners}
    for given in [inputs[0], *inputs]:
        for name, runner in runners.items():
            start = time.perf_counter()
            runner(given)
            seconds[name].append(time.perf_counter() - start)
    medians = {name: statistics.median(times[1:]) for name, times in seconds.items()}
    peer = next(iter(medians.values()))
    print_table(
        title, "method", {name: {"seconds": median, "ratio": median / peer} for name, median in medians.items()}
    )


def at_scale(task: str, images: list[np.ndarray], stops: list[float], repeats: tuple[int, int]) -> dict[str, float]:
    """Run on the images and on a mosaic of them; return the ratio of times per pixel and this process's peak memory."""

    def seconds(given: list[np.ndarray]) -> float:
        start = time.perf_counter()
        lightning_hdr.unwrap(given[0]) if task == "unwrap" else lightning_hdr.merge(given, stops)
        return time.perf_counter() - start

    small = statistics.median(seconds(images) for _ in range(5))
    height, width = np.multiply(images[0].shape[:2], repeats)
    margins = ((0, height - images[0].shape[0]), (0, width - images[0].shape[1]), (0, 0))
    large = seconds([np.pad(image, margins, "symmetric") for image in images])
    return {
        "megapixels": float(height * width / 1e6),
        "seconds": large,
        "time per pixel": large / small / (repeats[0] * repeats[1]),
        "peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
    }


def main() -> None:
    """Print the three tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", type=Path, help="a folder of HDR images; default: procedural scenes")
    root = parser.parse_args().root
    scenes = (
        [read_hdr(path, True) for path in list_files(root, HDR_SUFFIXES)]
        if root
        else [procedural_scene(seed, 512, 768) for seed in range(8)]
    )
    images = [modulo_image(scene, seed) for seed, scene in enumerate(scenes)]
    brackets = [bracket(scene, seed) for seed, scene in enumerate(scenes[-3:])]
    half = fast_dtype(pick_device(None))
    print(f"{pick_device(None)}, {torch.get_num_threads()} threads; half precision is {half}")
    unwrappers: dict[str, Callable[..., object]] = {
        "scikit-image": phase_unwrap,
        "jumpnet": lightning_hdr.unwrap,
        "jumpnet-fine": lambda image: lightning_hdr.unwrap(image, method="jumpnet-fine"),
        "jumpnet, float32": lambda image: lightning_hdr.unwrap(image, precision="float32"),
    }
    race("Unwrapping, 512 x 512", unwrappers, list(images))
    mergers: dict[str, Callable[..., object]] = {
        "SAFNet-S, float32": safnet(torch.float32),
        "SAFNet-S, half": safnet(half),
        "flowmerge": lambda given: lightning_hdr.merge(*given),
        "flowmerge, float32": lambda given: lightning_hdr.merge(*given, precision="float32"),
    }
    race("Merging, 1500 x 1000", mergers, list(brackets))
    # A fresh process each, so that its peak memory is its own.
    with multiprocessing.get_context("forkserver").Pool(1, maxtasksperchild=1) as pool:
        large = {
            "jumpnet": pool.apply(at_scale, ("unwrap", images[-1:], [], (6, 8))),
            "flowmerge": pool.apply(at_scale, ("merge", *brackets[0], (4, 4))),
        }
    print_table("Large images", "method", large)


if __name__ == "__main__":
    main()
