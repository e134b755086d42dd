"""What the published mergers share: a fixed number of frames, each as coded and as linear channels."""

import torch
from torch import Tensor, nn

from lightning_hdr.contracts import BracketSample, Estimate, Maps, target_of
from lightning_hdr.errors import require
from lightning_hdr.imaging.brackets import linearise
from lightning_hdr.imaging.precision import exact
from lightning_hdr.imaging.tone import inverse_mu_law, mu_law
from lightning_hdr.networks.base import Network, pad_to_multiple
from lightning_hdr.networks.tiles import Window, tile_on, tiled_estimate


def _read_exactly(block: nn.Module, frame: Tensor) -> Tensor:
    """Run a first layer in float32; in bfloat16 it alone would cost 0.1 dB. Its features are half precision again."""
    device = frame.device.type
    if block.training or not torch.is_autocast_enabled(device):
        return block(frame)
    return exact(block.forward)(frame).to(torch.get_autocast_dtype(device))


def encode_frames(encoders: nn.ModuleList, inputs: list[Tensor]) -> list[list[Tensor]]:
    """Run each frame through its own list of blocks; return all frames' features at each level, finest first."""
    first, *later = zip(*encoders, strict=True)
    levels = [[_read_exactly(block, frame) for block, frame in zip(first, inputs, strict=True)]]
    for blocks in later:
        levels.append([block(features) for block, features in zip(blocks, levels[-1], strict=True)])
    return levels


class FixedBracket(Network):
    """A merger that is built for `frames` frames and keeps the middle one's pose."""

    task = "merge"

    def __init__(self, width: int, frames: int) -> None:
        super().__init__()
        require(width > 0 and frames >= 2, f"{type(self).__name__} needs a positive width and two frames or more")
        self.frames = frames

    def check(self, sample: BracketSample) -> None:
        """Refuse a bracket of another length or reference than the network was built for."""
        name, count = type(self).__name__, sample.frames.shape[1]
        require(count == self.frames, f"this {name} takes {self.frames} frames, not {count}")
        require(sample.reference == count // 2, f"{name} keeps the middle frame's pose and takes no other reference")


class DirectMerger(FixedBracket):
    """A merger with no alignment step. A subclass sets the sizes below, and implements `logits`.

    Attributes:
        multiple: What the sides of its input must divide by.
        halo: Pixels beyond which an input has no effect on an output, a multiple of `multiple`.
        tile: Side of the parts that a larger image is merged in.
    """

    multiple: int
    halo: int
    tile: int

    def __init__(self, width: int, frames: int, residual: bool) -> None:
        super().__init__(width, frames)
        self.residual = residual

    def output_layer(self, width: int, size: int) -> nn.Conv2d:
        """Return the last convolution; a residual network starts as the reference frame."""
        layer = nn.Conv2d(width, 3, size, padding=size // 2)
        for weight in layer.parameters() if self.residual else ():
            nn.init.zeros_(weight)
        return layer

    def logits(self, inputs: list[Tensor]) -> tuple[Tensor, Maps]:
        """Map each frame's (B, 6, H, W) channels to (B, 3, H, W) logits of radiance, and to full-size maps."""
        raise NotImplementedError

    def merge(self, frames: Tensor, exposures: Tensor) -> tuple[Tensor, Maps]:
        """Return the (B, 3, H, W) mu-law of the merged image, not yet clipped to [0, 1], and the maps."""
        radiance = linearise(frames, exposures)
        radiance = mu_law(radiance) if self.residual else radiance
        inputs = (pad_to_multiple(each, self.multiple) for each in torch.cat([frames, radiance], 2).unbind(1))
        output, maps = self.logits([each.contiguous(memory_format=torch.channels_last) for each in inputs])
        output = output[..., : frames.shape[3], : frames.shape[4]].float()
        return radiance[:, self.frames // 2] + 0.1 * output if self.residual else mu_law(output.sigmoid()), maps

    def forward(self, frames: Tensor, exposures: Tensor) -> Tensor:
        """Return `merge` without the maps."""
        return self.merge(frames, exposures)[0]

    def errors(self, sample: BracketSample) -> Tensor:
        """Return the (B, 3, H, W) result minus the target after the mu-law, unclipped so that it can be trained on."""
        self.check(sample)
        return self(sample.frames, sample.exposures) - mu_law(target_of(sample))

    def estimate(self, sample: BracketSample) -> Estimate:
        """Merge."""
        self.check(sample)

        def part(window: Window) -> Estimate:
            merged, maps = self.merge(sample.frames[..., *window], sample.exposures)
            return Estimate(inverse_mu_law(merged.clamp(0, 1)), maps)

        return tiled_estimate(part, sample.frames.shape[3:], tile_on(sample.frames.device, self.tile), self.halo)
