"""HDRCNN (Eilertsen et al., SIGGRAPH Asia 2017): predict the logarithm of what clips, and keep the rest."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lightning_hdr.errors import require
from lightning_hdr.networks.base import pad_to_multiple
from lightning_hdr.networks.single_image import SingleImage
from lightning_hdr.networks.tiles import tile_on, tiled

EPSILON = 1 / 255
_TILE, _HALO = 1024, 192


def highlights(image: Tensor) -> Tensor:
    """Return (B, 1, H, W) weights of the prediction in linear RGB: 0 up to a coded 0.95, and 1 at white."""
    return ((image.amax(1, keepdim=True).sqrt() - 0.95) / 0.05).clamp(0, 1)


class Skip(nn.Conv2d):
    """Joins the decoder's features with the encoder's in the log domain; it starts as their sum."""

    def __init__(self, width: int) -> None:
        super().__init__(2 * width, width, 1)
        self.weight.data.copy_(torch.eye(width).repeat(1, 2)[..., None, None])
        nn.init.zeros_(self.bias)  # type: ignore[arg-type]

    def join(self, decoded: Tensor, encoded: Tensor) -> Tensor:
        """Keep the shape (B, width, H, W)."""
        return self(torch.cat([decoded, (encoded.square() + EPSILON).log()], 1))


class HDRCNN(SingleImage):
    """VGG16's convolutions, and a decoder in the log domain.

    Args:
        width: Channels of the first level; the paper has 64.
    """

    def __init__(self, width: int = 12) -> None:
        super().__init__()
        require(width > 0, "HDRCNN needs a positive width")
        widths = [3, width, 2 * width, 4 * width, 8 * width, 8 * width]
        self.encoder = nn.ModuleList()
        for (inputs, outputs), depth in zip(pairwise(widths), (2, 2, 3, 3, 3), strict=True):
            layers = [nn.Conv2d(outputs if index else inputs, outputs, 3, padding=1) for index in range(depth)]
            for layer in layers:  # Thirteen plain layers pass no signal from the default start.
                nn.init.kaiming_normal_(layer.weight)
            self.encoder.append(nn.Sequential(*(nn.Sequential(layer, nn.ReLU(True)) for layer in layers)))
        top = widths[-1]
        self.middle = nn.Sequential(nn.Conv2d(top, top, 3, padding=1), nn.BatchNorm2d(top), nn.ReLU(True))
        self.decoder = nn.ModuleList(
            nn.Sequential(nn.ConvTranspose2d(inputs, outputs, 4, 2, 1), nn.BatchNorm2d(outputs), nn.ReLU(True))
            for inputs, outputs in pairwise([top, *widths[:0:-1]])
        )
        self.skips = nn.ModuleList(Skip(each) for each in widths[::-1])
        self.output = nn.Conv2d(width, 3, 1)
        self.use_channels_last()

    def log_hdr(self, image: Tensor) -> Tensor:
        """Return (B, 3, H, W) log(HDR + 1 / 255) for linear values clipped at 1."""
        coded = pad_to_multiple(image.sqrt(), 32).contiguous(memory_format=torch.channels_last)
        features, encoded = coded - 0.45, []
        for stage in self.encoder:
            encoded.append(stage(features))
            features = F.max_pool2d(encoded[-1], 2)
        features = self.middle(features)
        *inner, last = self.skips
        for grow, skip in zip(self.decoder, inner, strict=True):
            features = skip.join(grow(features), encoded.pop())  # type: ignore[operator]
        return last.join(self.output(features), coded)[..., : image.shape[2], : image.shape[3]].float()  # type: ignore[operator]

    def forward(self, image: Tensor) -> Tensor:
        """Return (B, 3, H, W) HDR on the input's scale."""
        predicted = tiled(
            lambda window: self.log_hdr(image[..., *window]), image.shape[2:], tile_on(image.device, _TILE), _HALO
        )
        return torch.lerp(image, predicted.clamp_max(20).exp() - EPSILON, highlights(image))
