"""Our two models beside their peers, in one run. `python -m benchmarks.speed` runs these sections alone."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from skimage.restoration import unwrap_phase

import lightning_hdr
from benchmarks.inputs import Setup, frame_arrays, modulo_array, resized, usual_sample
from benchmarks.methods import python_call, store_input
from benchmarks.paper_width import inference, paper_network
from benchmarks.timing import Rows, in_fresh_process, measure, race
from lightning_hdr.networks.safnet_s import SAFNetS


def _phase_unwrap(image: np.ndarray) -> list[np.ndarray]:
    return [unwrap_phase(channel * (2 * np.pi / 256) - np.pi) for channel in image.transpose(2, 0, 1)]


def _safnet(plain: bool) -> Callable[[Any], object]:
    """Return SAFNet-S from arrays to an array."""
    run = inference(SAFNetS(), plain)

    def merge(given: tuple[list[np.ndarray], list[float]]) -> object:
        frames = torch.from_numpy(np.stack(given[0]) / np.float32(65535)).permute(0, 3, 1, 2).contiguous()
        return run((frames[None], 2 ** torch.tensor([given[1]]))).cpu().numpy()

    return merge


def _races(scenes: list[np.ndarray]) -> Rows:
    unwrappers: dict[str, Callable[..., object]] = {
        "scikit-image, as called": _phase_unwrap,
        "phase-unwrap, in threads": lambda image: lightning_hdr.unwrap(image, method="phase-unwrap"),
        "jumpnet": lightning_hdr.unwrap,
        "jumpnet-fine": lambda image: lightning_hdr.unwrap(image, method="jumpnet-fine"),
        "jumpnet-quick, float32": lambda image: lightning_hdr.unwrap(
            image, method="jumpnet-quick", precision="float32"
        ),
        "jumpnet, float32": lambda image: lightning_hdr.unwrap(image, precision="float32"),
    }
    if torch.cuda.is_available():  # On a CPU it would take most of the run.
        one_pass = inference(paper_network("unmodnet"))
        unwrappers["UnModNet, one pass"] = lambda image: one_pass((torch.tensor(image).permute(2, 0, 1)[None].float(),))
    mergers: dict[str, Callable[..., object]] = {
        "SAFNet-S, eager float32": _safnet(True),
        "SAFNet-S, as the suite runs it": _safnet(False),
        "flowmerge": lambda given: lightning_hdr.merge(*given),
        "flowmerge, float32": lambda given: lightning_hdr.merge(*given, precision="float32"),
    }
    images: Any = (usual_sample("unwrap", scene, seed) for seed, scene in enumerate(scenes))
    brackets: Any = (usual_sample("merge", scene, seed) for seed, scene in enumerate(scenes[-3:]))
    return race(unwrappers, list(map(modulo_array, images))) | race(mergers, list(map(frame_arrays, brackets)))


def peers(setup: Setup) -> Rows:
    """Unwrapping 512 x 512 and merging 1500 x 1000, from array to array."""
    return in_fresh_process(_races, setup.scenes)


def large(setup: Setup) -> Rows:
    """Our models on a mosaic of the usual input."""
    rows, stored = {}, setup.folder / "large.pickle"
    for name, task, size in (("jumpnet", "unwrap", (3072, 4096)), ("flowmerge", "merge", (4000, 6000))):
        usual, per_pixel = usual_sample(task, setup.scenes[-1]), []
        for sample in (usual, resized(usual, size)):
            store_input(stored, task, sample)
            row = measure(python_call, task, name, stored)
            per_pixel.append(row["seconds"] / sample[0].shape[-2:].numel())
        rows[f"{name}, {size[0] * size[1] / 1e6:.1f} MP"] = row | {"per pixel, over usual": per_pixel[1] / per_pixel[0]}
    return rows


if __name__ == "__main__":
    import runpy
    import sys

    sys.argv[1:1] = ["peers", "large"]
    runpy.run_module("benchmarks", run_name="__main__")
