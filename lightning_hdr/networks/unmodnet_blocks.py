"""The building blocks of UnModNet."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lightning_hdr.networks.base import pad_to_multiple


class InstanceNorm(nn.Module):
    """Instance norm without affine terms."""

    def forward(self, features: Tensor) -> Tensor:
        """Keep the shape (B, C, H, W)."""
        if not features.is_cpu or torch.compiler.is_exporting():
            return F.instance_norm(features)
        # On a CPU only batch norm has a quick channels-last kernel.
        images = [F.batch_norm(image, None, None, training=True) for image in features.split(1)]
        return images[0] if len(images) == 1 else torch.cat(images)


def normed(layer: nn.Module) -> nn.Sequential:
    """Follow a layer by instance norm and ReLU."""
    return nn.Sequential(layer, InstanceNorm(), nn.ReLU(True))


def conv(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Sequential:
    """Return a padded convolution with instance norm and ReLU."""
    return normed(nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2))


def up_conv(inputs: int, outputs: int) -> nn.Sequential:
    """Return a 4 x 4 transposed convolution that doubles the size."""
    return normed(nn.ConvTranspose2d(inputs, outputs, 4, 2, 1))


class Bottleneck(nn.Module):
    """1 x 1, 3 x 3 and 1 x 1 convolutions at one width, added to their input, then dropout."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.body = nn.Sequential(conv(width, width, 1), conv(width, width, 3), *list(conv(width, width, 1))[:2])
        self.dropout = nn.Dropout(dropout)

    def forward(self, features: Tensor) -> Tensor:
        """Keep the shape (B, width, H, W)."""
        return self.dropout((features + self.body(features)).relu_())


class RegionAttention(nn.Module):
    """Self-attention inside square cells of a fixed side, so that its cost is linear in the pixels."""

    def __init__(self, width: int, inner: int, cell: int) -> None:
        super().__init__()
        self.cell = cell
        self.project = nn.Conv2d(width, 3 * max(1, inner), 1)
        self.output = nn.Conv2d(max(1, inner), width, 1)
        self.strength = nn.Parameter(torch.zeros(()))

    def forward(self, features: Tensor) -> Tensor:
        """Keep the shape (B, width, H, W)."""
        projected = pad_to_multiple(self.project(features), self.cell)
        batch, inner = len(projected), projected.shape[1] // 3
        rows, columns = (side // self.cell for side in projected.shape[2:])

        def cells(image: Tensor) -> Tensor:
            side = image.shape[2] // rows
            grid = image.reshape(batch, -1, rows, side, columns, side).permute(0, 2, 4, 3, 5, 1)
            return grid.reshape(batch, rows * columns, side * side, -1).contiguous()

        key, value = cells(F.max_pool2d(projected[:, inner:], 2)).chunk(2, -1)
        # On a CPU, the fused kernel is quicker in float32 at these small head sizes.
        with torch.autocast("cpu", enabled=False):
            query, key, value = (
                part.float() if part.is_cpu else part for part in (cells(projected[:, :inner]), key, value)
            )
            attended = F.scaled_dot_product_attention(query, key, value, scale=1.0)
        grid = attended.reshape(batch, rows, columns, self.cell, self.cell, inner).transpose(2, 3)
        image = grid.reshape(batch, rows * self.cell, columns * self.cell, inner).permute(0, 3, 1, 2)
        return features + self.strength * self.output(image[..., : features.shape[2], : features.shape[3]])


class DenseResidual(nn.Module):
    """Three densely joined 3 x 3 layers and a 1 x 1, added to their input."""

    def __init__(self, width: int, growth: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(conv(width + index * growth, growth, 3) for index in range(3))
        self.output = nn.Conv2d(width + 3 * growth, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        """Keep the shape (B, width, H, W)."""
        joined = features
        for layer in self.layers:
            joined = torch.cat([joined, layer(joined)], 1)
        return features + self.output(joined)


class SqueezeExcitation(nn.Module):
    """Scale each channel by a function of all channels' means, with reduction ratio 8."""

    def __init__(self, width: int) -> None:
        super().__init__()
        inner = max(1, width // 8)
        self.gate = nn.Sequential(nn.Linear(width, inner), nn.ReLU(True), nn.Linear(inner, width), nn.Sigmoid())

    def forward(self, features: Tensor) -> Tensor:
        """Keep the shape (B, width, H, W)."""
        return features * self.gate(features.mean((2, 3)))[..., None, None]


class AttentionGate(nn.Module):
    """Additive attention between a skip and the decoder's features, at the skip's width."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.skip, self.decoded = (conv(width, width, 1)[:2] for _ in range(2))
        self.output = nn.Conv2d(width, 1, 1)

    def forward(self, skip: Tensor, decoded: Tensor) -> Tensor:
        """Return a (B, 1, H, W) gate in [0, 1]."""
        return self.output((self.skip(skip) + self.decoded(decoded)).relu_()).sigmoid()
