"""AttenDense (Metwaly and Monga): merge a bracket with no alignment step."""

import torch
from torch import Tensor, nn

from lightning_hdr.contracts import BracketSample, Estimate
from lightning_hdr.errors import require
from lightning_hdr.imaging.brackets import linearise
from lightning_hdr.imaging.tone import inverse_mu_law, mu_law
from lightning_hdr.networks.base import Network, pad_to_multiple


def _down(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 5, 2, 2), nn.LeakyReLU(0.2, True), nn.BatchNorm2d(outputs))


def _up(inputs: int, outputs: int) -> nn.Module:
    layer = nn.ConvTranspose2d(inputs, outputs, 5, 2, 2, output_padding=1)
    return nn.Sequential(layer, nn.LeakyReLU(0.2, True), nn.BatchNorm2d(outputs))


class DenseBlock(nn.Module):
    """Two densely joined 3 x 3 layers, and a transition back to the input's width."""

    def __init__(self, width: int, growth: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Conv2d(width + index * growth, growth, 3, padding=1) for index in range(2))
        self.transition = nn.Conv2d(width + 2 * growth, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        """Keep the shape (B, width, H, W)."""
        for layer in self.layers:
            features = torch.cat([features, layer(features).relu_()], 1)
        return self.transition(features)


class AttenDense(Network):
    """An encoder per frame, a dense merger and a decoder with skips from all encoders.

    Args:
        width: Channels of the first level; the paper has 64.
        frames: Frames per bracket. The middle one is the reference.
        residual: If true, radiance enters through the mu-law and the output corrects the reference frame's
            mu-law. That is not in the paper, and lets a short run keep fine detail.
    """

    task = "merge"

    def __init__(self, width: int = 64, frames: int = 3, residual: bool = False) -> None:
        super().__init__()
        require(width > 0 and frames >= 2, "AttenDense needs a positive width and two frames or more")
        self.residual = residual
        self.encoders = nn.ModuleList(
            nn.ModuleList([_down(6, width), _down(width, 2 * width), _down(2 * width, 4 * width)])
            for _ in range(frames)
        )
        self.merger = nn.Sequential(
            _down(4 * width * frames, 4 * width), *(DenseBlock(4 * width, 2 * width) for _ in range(3))
        )
        self.decoder = nn.ModuleList(
            [
                _up(4 * width, 4 * width),
                _up(4 * width * (frames + 1), 2 * width),
                _up(2 * width * (frames + 1), width),
                _up(width * (frames + 1), width),
            ]
        )
        self.output = nn.Conv2d(width, 3, 5, padding=2)
        if residual:
            nn.init.zeros_(self.output.weight)
            nn.init.zeros_(self.output.bias)  # type: ignore[arg-type]
        self.use_channels_last()

    def forward(self, frames: Tensor, exposures: Tensor) -> Tensor:
        """Return the (B, 3, H, W) mu-law of the merged image, not yet clipped to [0, 1]."""
        radiance = linearise(frames, exposures)
        radiance = mu_law(radiance) if self.residual else radiance
        levels: list[list[Tensor]] = [[], [], []]
        for encoder, inputs in zip(self.encoders, torch.cat([frames, radiance], 2).unbind(1), strict=True):
            features = pad_to_multiple(inputs, 16).contiguous(memory_format=torch.channels_last)
            for level, block in zip(levels, encoder, strict=True):  # type: ignore[call-overload]
                features = block(features)
                level.append(features)
        features = self.decoder[0](self.merger(torch.cat(levels[-1], 1)))
        for block in self.decoder[1:]:
            features = block(torch.cat([features, *levels.pop()], 1))
        output = self.output(features)[..., : frames.shape[3], : frames.shape[4]].float()
        return radiance[:, frames.shape[1] // 2] + 0.1 * output if self.residual else mu_law(output.sigmoid())

    def check(self, sample: BracketSample) -> None:
        """Refuse a bracket of another length or reference than the network was built for."""
        count = len(self.encoders)
        require(sample.frames.shape[1] == count, f"this AttenDense takes {count} frames, not {sample.frames.shape[1]}")
        require(sample.reference == count // 2, "AttenDense keeps the middle frame's pose and takes no other reference")

    def estimate(self, sample: BracketSample) -> Estimate:
        """Merge."""
        self.check(sample)
        return Estimate(inverse_mu_law(self(sample.frames, sample.exposures).clamp(0, 1)))
