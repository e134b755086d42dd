"""The three sensors of `simulate`, and the files that each writes."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from lightning_hdr.contracts import BracketSample, ModuloSample, target_of
from .brackets import BracketSynthesis
from .hdr_images import level_of
from .modulo import ModuloSynthesis
from lightning_hdr.errors import require
from lightning_hdr.files.samples import bracket_names, write_bracket, write_modulo, write_tensor
from lightning_hdr.files.spikes import write_spikes
from lightning_hdr.imaging.draws import Draws
from lightning_hdr.imaging.spikes import fire
from lightning_hdr.imaging.tone import luminance

_MAX_SPIKE_BITS = 2**31


class ModuloSimulator:
    """A modulo image of the whole picture, exposed so that 5 to 30% of it rolls over."""

    outputs = ("{}.png", "truth/{}.npy")

    def __init__(self, options: Namespace) -> None:
        settings = ("bits", "sensor_bits", "grey", "exposure", "gain", "read_noise")
        self.data = ModuloSynthesis(**{name: getattr(options, name) for name in settings})

    def record(self, image: np.ndarray, seed: int) -> ModuloSample:
        """Return the sample of an (H, W, 3) image."""
        return self.data.modulo_of(lambda _: image, seed)

    def write(self, sample: ModuloSample, paths: dict[str, Path]) -> str:
        """Write the modulo image and the true counts."""
        write_modulo(paths["{}.png"], sample)
        write_tensor(paths["truth/{}.npy"], target_of(sample))
        return f"{(sample.modulo != target_of(sample)).float().mean():.1%} rolled over"


class BracketSimulator:
    """A noisy bracket of 16-bit frames, with its exposure file and target."""

    def __init__(self, options: Namespace) -> None:
        still = {"shake": 0.0, "objects": 0} if options.still else {}
        self.data = BracketSynthesis(options.frames, (options.stops, options.stops), **still)
        self.outputs = [f"{{}}/{name}" for name in (*bracket_names(options.frames), "HDRImg.hdr")]

    def record(self, image: np.ndarray, seed: int) -> BracketSample:
        """Return the sample of an (H, W, 3) image."""
        return self.data.bracket_of(image, seed)

    def write(self, sample: BracketSample, paths: dict[str, Path]) -> str:
        """Write the scene's files."""
        *inputs, target = paths.values()
        write_bracket(inputs, sample)
        write_tensor(target, target_of(sample))
        return ""


class SpikeSimulator:
    """A stream of the picture's luminance; all but its brightest 1% fire at most every fourth readout."""

    outputs = ("{}.dat",)

    def __init__(self, options: Namespace) -> None:
        self.frames, self.size = options.frames, tuple(options.size)
        bits = self.frames * self.size[0] * self.size[1]
        require(min(self.frames, *self.size) > 0 and bits <= _MAX_SPIKE_BITS, "a stream must hold from 1 bit to 256 MB")

    def record(self, image: np.ndarray, seed: int) -> torch.Tensor:
        """Return the (frames, H, W) spikes of an (H, W, 3) image, stretched to the sensor's size."""
        light = luminance(
            torch.from_numpy(cv2.resize(image, self.size, interpolation=cv2.INTER_AREA)).permute(2, 0, 1)
        )[0]
        return fire(
            light * (0.25 / level_of(light.numpy(), 0.01)), self.frames, Draws([seed]).uniform(0, 1, *light.shape)[0]
        )

    def write(self, spikes: torch.Tensor, paths: dict[str, Path]) -> str:
        """Write the stream."""
        write_spikes(paths["{}.dat"], spikes.numpy())
        return ""


SIMULATORS: dict[str, Any] = {"modulo": ModuloSimulator, "bracket": BracketSimulator, "spikes": SpikeSimulator}
