"""The ResNet of Wu et al. (ECCV 2018): merge a bracket as image translation, with no flow."""

import torch
from torch import Tensor, nn

from lightning_hdr.contracts import Maps
from lightning_hdr.networks.fixed_bracket import DirectMerger, encode_frames


def _down(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 5, 2, 2), nn.BatchNorm2d(outputs), nn.LeakyReLU(0.2, True))


def _up(inputs: int, outputs: int) -> nn.Module:
    layer = nn.ConvTranspose2d(inputs, outputs, 5, 2, 2, output_padding=1)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(True))


def _block(width: int) -> nn.Module:
    first, second = ([nn.Conv2d(width, width, 3, padding=1), nn.BatchNorm2d(width)] for _ in range(2))
    return nn.Sequential(*first, nn.ReLU(True), *second)


class Wu(DirectMerger):
    """An encoder per frame, nine residual blocks and a decoder with skips from all encoders.

    Args:
        width: Channels of the first level; the paper has 64.
        frames: Frames per bracket. The middle one is the reference.
        residual: As in `AttenDense`; not in the paper.
    """

    multiple = 8
    halo = 184
    tile = 1536

    def __init__(self, width: int = 20, frames: int = 3, residual: bool = True) -> None:
        super().__init__(width, frames, residual)
        self.encoders = nn.ModuleList(nn.ModuleList([_down(6, width), _down(width, 2 * width)]) for _ in range(frames))
        self.merger = _down(2 * width * frames, 4 * width)
        self.blocks = nn.ModuleList(_block(4 * width) for _ in range(9))
        self.decoder = nn.ModuleList(
            [_up(8 * width, 2 * width), _up(2 * width * (frames + 1), width), _up(width * (frames + 1), width)]
        )
        self.output = self.output_layer(width, 5)
        self.use_channels_last()

    def logits(self, inputs: list[Tensor]) -> tuple[Tensor, Maps]:
        """Return twice the output, whose sigmoid is the paper's tanh moved to [0, 1]."""
        levels = encode_frames(self.encoders, [2 * each - 1 for each in inputs])
        features = self.merger(torch.cat(levels[-1], 1))
        levels.append([features])
        for block in self.blocks:
            features = features + block(features)
        for block in self.decoder:
            features = block(torch.cat([features, *levels.pop()], 1))
        return 2 * self.output(features), {}
