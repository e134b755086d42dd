"""The three sensors of `simulate`, and the files that each writes."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from lightning_hdr.contracts import BracketSample, ModuloSample, target_of
from lightning_hdr.errors import require
from lightning_hdr.files.samples import bracket_names, write_bracket, write_modulo, write_tensor
from lightning_hdr.files.spikes import write_spikes
from lightning_hdr.imaging.draws import Draws
from lightning_hdr.imaging.mosaic import filter_colours
from lightning_hdr.imaging.spikes import fire
from lightning_hdr.imaging.tone import luminance

from .brackets import BracketSynthesis
from .hdr_images import level_of
from .modulo import ModuloSynthesis

_MAX_SPIKE_BITS = 2**31


class ModuloSimulator:
    """A modulo image of the whole picture, exposed so that 5 to 30% of it rolls over.

    Args:
        bayer: The pattern of a colour filter in front of the sensor.
        same_exposure: Whether every image gets the first one's exposure.
        **settings: Those of `ModuloSynthesis`.
    """

    outputs = ("{}.png", "truth/{}.npy")

    def __init__(self, bayer: str | None = None, same_exposure: bool = False, **settings: Any) -> None:
        require(not (bayer and settings.get("grey")), "a grey image has no Bayer mosaic")
        if bayer:
            settings["grey"] = True
        self.data = ModuloSynthesis(**settings)
        self.bayer = bayer
        self.same_exposure = same_exposure
        self._counts_per_unit: float | None = None
        if settings.get("gain") or settings.get("read_noise"):
            self.outputs += ("clean/{}.npy",)  # type: ignore[assignment]

    def record(self, image: np.ndarray, seed: int) -> ModuloSample:
        """Return the sample of an (H, W, 3) image. A mosaic is its one channel."""
        if self.bayer:
            image = filter_colours(torch.from_numpy(image).permute(2, 0, 1)[None], self.bayer)[0, 0, ..., None].numpy()
        light = torch.from_numpy(image.mean(2, keepdims=True) if self.data.grey else image).permute(2, 0, 1)[None]
        if self._counts_per_unit is not None:
            return self.data.recorded(light * self._counts_per_unit, seed)
        charge = self.data.charge_of(lambda _: image, seed)
        if self.same_exposure:
            self._counts_per_unit = float(charge.max() / light.max())
        return self.data.recorded(charge, seed)

    def write(self, sample: ModuloSample, paths: dict[str, Path]) -> str:
        """Write the modulo image, the true counts, and with noise also the counts without it."""
        write_modulo(paths["{}.png"], sample, self.bayer)
        write_tensor(paths["truth/{}.npy"], target_of(sample))
        if sample.clean is not None:
            write_tensor(paths["clean/{}.npy"], sample.clean)
        return f"{(sample.modulo != target_of(sample)).float().mean():.1%} rolled over"


class BracketSimulator:
    """A noisy bracket of 16-bit frames, with its exposure file and target."""

    def __init__(self, frames: int, stops: float, still: bool) -> None:
        motion: dict[str, Any] = {"shake": 0.0, "objects": 0} if still else {}
        self.data = BracketSynthesis(frames, (stops, stops), **motion)
        self.outputs = [f"{{}}/{name}" for name in (*bracket_names(frames), "HDRImg.hdr")]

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

    def __init__(self, frames: int, size: tuple[int, int]) -> None:
        self.frames = frames
        self.size = tuple(size)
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
