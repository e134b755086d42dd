"""The building blocks of UnModNet."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lightning_hdr.networks.base import densely, pad_to_multiple

_EPSILON = 1e-5  # As in torch's norms.


class InstanceNorm(nn.Module):
    """Instance norm without affine terms."""

    def forward(self, features: Tensor) -> Tensor:
        """Keep the shape (B, C, H, W)."""
        if not features.is_cpu or torch.compiler.is_exporting():
            return F.instance_norm(features)
        if features.dtype == torch.float32 and not torch.is_grad_enabled():
            # Batch norm's sums round coarsely enough to move the paper-width logits by 0.01.
            centred = features - features.mean((2, 3), keepdim=True)
            return centred.mul_((centred.square().mean((2, 3), keepdim=True) + _EPSILON).rsqrt())
        # On a CPU only batch norm has a quick channels-last kernel.
        images = [F.batch_norm(image, None, None, training=True) for image in features.split(1)]
        return images[0] if len(images) == 1 else torch.cat(images)


def normed(layer: nn.Module) -> nn.Sequential:
    """Follow a layer by instance norm and ReLU."""
    return nn.Sequential(layer, InstanceNorm(), nn.ReLU(True))


def conv(inputs: int, outputs: int, size: int, stride: int = 1, plain: bool = False) -> nn.Sequential:
    """Return a padded convolution, followed by instance norm and ReLU unless it is `plain`."""
    layer = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2)
    return nn.Sequential(layer) if plain else normed(layer)


def up_conv(inputs: int, outputs: int, plain: bool = False) -> nn.Sequential:
    """Return a 4 x 4 transposed convolution that doubles the size; `plain` is as for `conv`."""
    layer = nn.ConvTranspose2d(inputs, outputs, 4, 2, 1)
    return nn.Sequential(layer) if plain else normed(layer)


class Bottleneck(nn.Module):
    """1 x 1, 3 x 3 and 1 x 1 convolutions at one width, added to their input, then dropout.

    Args:
        width: Channels.
        dropout: Share of the outputs that training sets to zero.
        sum_at: Where the input is added to the last convolution: before its `norm`, before its `relu`, or at the `end`.
    """

    def __init__(self, width: int, dropout: float, sum_at: Literal["norm", "relu", "end"] = "relu") -> None:
        super().__init__()
        last = list(conv(width, width, 1))
        inside = ("norm", "relu", "end").index(sum_at) + 1
        self.body = nn.Sequential(conv(width, width, 1), conv(width, width, 3), *last[:inside])
        self.after_sum = nn.Sequential(*last[inside:], nn.Dropout(dropout))

    def forward(self, features: Tensor) -> Tensor:
        """Keep the shape (B, width, H, W)."""
        return self.after_sum(features + self.body(features))


class RegionAttention(nn.Module):
    """Self-attention inside cells of the image.

    Args:
        width: Channels.
        inner: Channels of the queries, keys and values.
        cell: Side of a cell, in pixels. With a fixed side, the cost is linear in the pixels.
        grid: If above 0, any image is cut into this many cells each way, and `cell` is not used.
    """

    def __init__(self, width: int, inner: int, cell: int, grid: int = 0) -> None:
        super().__init__()
        self.cell = cell
        self.grid = grid
        self.project = nn.Conv2d(width, 3 * max(1, inner), 1)
        self.output = nn.Conv2d(max(1, inner), width, 1)
        self.strength = nn.Parameter(torch.zeros(()))

    def forward(self, features: Tensor) -> Tensor:
        """Keep the shape (B, width, H, W)."""
        projected = pad_to_multiple(self.project(features), self.grid or self.cell)
        batch, channels, height, width = projected.shape
        inner = channels // 3
        tall, wide = (height // self.grid, width // self.grid) if self.grid else (self.cell, self.cell)
        rows, columns = height // tall, width // wide

        def cells(image: Tensor) -> Tensor:
            """Return (B, cells, pixels of a cell, C)."""
            parts = image.reshape(batch, -1, rows, image.shape[2] // rows, columns, image.shape[3] // columns)
            return parts.permute(0, 2, 4, 3, 5, 1).reshape(batch, rows * columns, -1, image.shape[1]).contiguous()

        memory = projected[:, inner:]
        if tall % 2 or wide % 2:  # Pooling leaves out each cell's odd row and column.
            memory = memory.reshape(batch, -1, rows, tall, columns, wide)[:, :, :, : tall // 2 * 2, :, : wide // 2 * 2]
            memory = memory.flatten(4).flatten(2, 3)
        query = cells(projected[:, :inner])
        key, value = cells(F.max_pool2d(memory, 2)).chunk(2, -1)
        with torch.autocast("cpu", enabled=False):
            if query.is_cpu:  # There, the fused kernel is quicker in float32 at these small head sizes.
                query, key, value = query.float(), key.float(), value.float()
            attended = F.scaled_dot_product_attention(query, key, value, scale=1.0)
        grid = attended.reshape(batch, rows, columns, tall, wide, inner).transpose(2, 3)
        image = grid.reshape(batch, rows * tall, columns * wide, inner).permute(0, 3, 1, 2)
        return features + self.strength * self.output(image[..., : features.shape[2], : features.shape[3]])


class DenseResidual(nn.Module):
    """Three densely joined 3 x 3 layers and a 1 x 1, added to a shortcut. `plain` layers have no norm."""

    def __init__(self, width: int, growth: int, plain: bool = False) -> None:
        super().__init__()
        self.layers = nn.ModuleList(conv(width + index * growth, growth, 3, plain=plain)[:2] for index in range(3))
        self.output = nn.Conv2d(width + 3 * growth, width, 1)

    def forward(self, features: Tensor, shortcut: Tensor) -> Tensor:
        """Keep the shape (B, width, H, W)."""
        return shortcut + self.output(densely(self.layers, features))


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

    def __init__(self, width: int, normed_output: bool = False) -> None:
        super().__init__()
        self.skip = conv(width, width, 1)[:2]
        self.decoded = conv(width, width, 1)[:2]
        self.output = nn.Conv2d(width, 1, 1)
        self.norm = InstanceNorm() if normed_output else nn.Identity()

    def forward(self, skip: Tensor, decoded: Tensor) -> Tensor:
        """Return a (B, 1, H, W) gate in [0, 1]."""
        return self.norm(self.output((self.skip(skip) + self.decoded(decoded)).relu_())).sigmoid()
