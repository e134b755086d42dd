"""AttenDense (Metwaly and Monga): merge a bracket with no alignment step."""

from types import MappingProxyType

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lightning_hdr.contracts import Maps
from lightning_hdr.networks.base import densely
from lightning_hdr.networks.fixed_bracket import DirectMerger, encode_frames


def _down(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 5, 2, 2), nn.LeakyReLU(0.2, True), nn.BatchNorm2d(outputs))


class _Up(nn.Sequential):
    """A 5 x 5 transposed convolution that doubles the size, a leaky ReLU and batch norm."""

    def __init__(self, inputs: int, outputs: int) -> None:
        layer = nn.ConvTranspose2d(inputs, outputs, 5, 2, 2, output_padding=1)
        super().__init__(layer, nn.LeakyReLU(0.2, True), nn.BatchNorm2d(outputs))

    def forward(self, features: Tensor) -> Tensor:
        """Go round two CPU gradients that take 20 times as long as they need: the bias's, and a joined output's."""
        layer, activation, norm = self.children()
        grown = F.conv_transpose2d(features, layer.weight, None, 2, 2, 1)  # type: ignore[arg-type]
        grown = norm(activation(grown.add_(layer.bias[:, None, None].to(grown.dtype))))  # type: ignore[index]
        if grown.requires_grad and grown.is_cpu and not torch.compiler.is_compiling():
            grown.register_hook(lambda gradient: gradient.contiguous(memory_format=torch.channels_last))
        return grown


class DenseBlock(nn.Module):
    """Two densely joined 3 x 3 layers, and a transition back to the input's width."""

    def __init__(self, width: int, growth: int, normalised: bool = False) -> None:
        super().__init__()

        def layer(inputs: int, outputs: int, size: int) -> nn.Module:
            convolution = nn.Conv2d(inputs, outputs, size, padding=size // 2)
            return nn.Sequential(convolution, nn.BatchNorm2d(outputs)) if normalised else convolution

        self.layers = nn.ModuleList(layer(width + index * growth, growth, 3) for index in range(2))
        self.transition = layer(width + 2 * growth, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        """Keep the shape (B, width, H, W)."""
        return self.transition(densely(self.layers, features))


class AttenDense(DirectMerger):
    """An encoder per frame, a dense merger and a decoder with skips from all encoders.

    Args:
        width: Channels of the first level; the paper has 64.
        frames: Frames per bracket. The middle one is the reference.
        residual: If true, radiance enters through the mu-law and the output corrects the reference frame's
            mu-law. That is not in the paper, and lets a short run keep fine detail.
        normalised: Whether the dense blocks have batch norm. That is not in the paper either. Without it, Muon lets
            their activations grow past the range of float16.
    """

    added_settings = MappingProxyType({"normalised": False})
    multiple = 16
    halo = 176
    tile = 1536

    def __init__(self, width: int = 20, frames: int = 3, residual: bool = True, normalised: bool = True) -> None:
        super().__init__(width, frames, residual)
        self.encoders = nn.ModuleList(
            nn.ModuleList([_down(6, width), _down(width, 2 * width), _down(2 * width, 4 * width)])
            for _ in range(frames)
        )
        self.merger = nn.Sequential(
            _down(4 * width * frames, 4 * width), *(DenseBlock(4 * width, 2 * width, normalised) for _ in range(3))
        )
        self.decoder = nn.ModuleList(
            [
                _Up(4 * width, 4 * width),
                _Up(4 * width * (frames + 1), 2 * width),
                _Up(2 * width * (frames + 1), width),
                _Up(width * (frames + 1), width),
            ]
        )
        self.output = self.output_layer(width, 5)
        self.use_channels_last()

    def logits(self, inputs: list[Tensor]) -> tuple[Tensor, Maps]:
        """See the base class."""
        levels = encode_frames(self.encoders, inputs)
        features = self.decoder[0](self.merger(torch.cat(levels[-1], 1)))
        for block in self.decoder[1:]:
            features = block(torch.cat([features, *levels.pop()], 1))
        return self.output(features), {}
