"""UnModNet (Zhou et al., NeurIPS 2020): unwrap a modulo image one rollover mask at a time."""

import math
from collections.abc import Callable
from types import MappingProxyType

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lightning_hdr.contracts import Estimate, Maps, ModuloSample
from lightning_hdr.errors import require
from lightning_hdr.imaging.modulo import laplacian, rollovers
from lightning_hdr.networks.base import Network, pad_to_multiple
from lightning_hdr.networks.unmodnet_blocks import (
    AttentionGate,
    Bottleneck,
    DenseResidual,
    RegionAttention,
    SqueezeExcitation,
    conv,
    up_conv,
)

_MASKS_SHOWN = 4


def unwrap_iteratively(sample: ModuloSample, next_mask: Callable[[Tensor], Tensor], nested: bool = True) -> Tensor:
    """Add one period wherever the next mask is set, until a mask is empty or the bit depth is used up.

    Args:
        sample: The modulo images.
        next_mask: Maps (B, C, H, W) partly unwrapped counts to a boolean mask of that shape.
        nested: Whether each mask is confined to the one before it.

    Returns:
        (B, C, H, W) counts.
    """
    image, levels = sample.modulo, rollovers(sample.peak, sample.period)
    allowed = torch.ones_like(image, dtype=torch.bool)
    for level in range(int(levels.max())):
        mask = next_mask(image) & allowed & (level < levels)
        if not mask.any():
            break
        image = image + sample.period * mask
        allowed = mask if nested else mask.any((1, 2, 3), keepdim=True)
    return image


def _by_maximum(image: Tensor) -> Tensor:
    scaled = image / image.amax((1, 2, 3), keepdim=True).clamp_min(1)
    return scaled.contiguous(memory_format=torch.channels_last)


class EdgeSeparator(nn.Module):
    """Tells modulo edges from intensity edges."""

    def __init__(self, channels: int, width: int, cell: int, dropout: float, released: bool, grid: int) -> None:
        super().__init__()

        def level(inputs: int, outputs: int, cell: int) -> nn.Module:
            attention = RegionAttention(outputs, outputs // 8, cell, grid)
            entry = conv(inputs, outputs, 1, plain=released)
            return nn.Sequential(entry, attention, Bottleneck(outputs, dropout, "norm" if released else "relu"))

        self.released = released
        self.stem = conv(2 * channels, width, 7)
        self.entry = conv(width, width, 3)
        self.down = nn.ModuleList([level(width, 2 * width, cell), level(2 * width, 4 * width, cell // 2)])
        self.middle = Bottleneck(4 * width, dropout, "end" if released else "relu")
        self.grow = nn.ModuleList([up_conv(4 * width, 2 * width, released), up_conv(2 * width, width, released)])
        self.up = nn.ModuleList([level(4 * width, 2 * width, cell // 2), level(2 * width, width, cell)])
        self.head = nn.Sequential(conv(2 * width, width, 3), nn.Conv2d(width, channels, 7, padding=3), nn.Tanh())

    def forward(self, counts: Tensor) -> Tensor:
        """Return (B, C, H, W) logits of the modulo edges in partly unwrapped counts."""
        return self.separate(_by_maximum(counts), _by_maximum(laplacian(counts).abs()))

    def separate(self, image: Tensor, edges: Tensor) -> Tensor:
        """Do as `forward`, given the image and its absolute Laplacian, each over its maximum."""
        stem = self.stem(torch.cat([image, edges], 1))
        features, skips = self.entry(stem), []
        for down in self.down:
            skips.append(features)
            features = F.max_pool2d(down(features), 2)
        for _ in range(6):  # One set of weights, as in the authors' release.
            features = self.middle(features)
        for grow, up in zip(self.grow, self.up, strict=True):
            features = up(self._join(grow(features), skips.pop()))
        return self.head(self._join(features, stem)).float() + edges

    def _join(self, decoded: Tensor, skip: Tensor) -> Tensor:
        return torch.cat([skip, decoded] if self.released else [decoded, skip], 1)


class MaskPredictor(nn.Module):
    """An attention U-Net that predicts where one more period is missing."""

    def __init__(self, channels: int, width: int, cell: int, dropout: float, released: bool, grid: int) -> None:
        super().__init__()

        def level(inputs: int, outputs: int) -> nn.Module:
            entry = conv(inputs, outputs, 1, plain=released)
            return nn.Sequential(entry, Bottleneck(outputs, dropout, "norm" if released else "relu"))

        self.released = released
        half = width // 2
        widths = [width << index for index in range(4)]
        self.image_features = conv(channels, half, 7)
        self.edge_features = nn.Sequential(
            conv(channels, half, 7),
            RegionAttention(half, half // 2, cell, grid),
            DenseResidual(half, half // 2, released),
        )
        self.entry = nn.Sequential(conv(width, width, 1, plain=released), SqueezeExcitation(width), level(width, width))
        self.down = nn.ModuleList(nn.Sequential(conv(each, each, 4, 2), level(each, 2 * each)) for each in widths)
        self.grow = nn.ModuleList(up_conv(2 * each, each) for each in widths[::-1])
        self.gates = nn.ModuleList(AttentionGate(each, released) for each in widths[::-1])
        self.up = nn.ModuleList(level(2 * each, each) for each in widths[::-1])
        self.head = nn.Conv2d(width, channels, 1)

    def forward(self, counts: Tensor, edges: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Return (B, C, H, W) logits of the next mask, and the (B, 1, h, w) gates, finest first."""
        edges = edges.contiguous(memory_format=torch.channels_last)
        read, attend, dense = self.edge_features
        local = read(edges)
        attended = attend(local)
        of_edges = dense(attended, local if self.released else attended)
        features = self.entry(torch.cat([self.image_features(_by_maximum(counts)), of_edges], 1))
        skips, gates = [], []
        for down in self.down:
            skips.append(features)
            features = down(features)
        for grow, gate, up in zip(self.grow, self.gates, self.up, strict=True):
            features, skip = grow(features), skips.pop()
            gates.append(gate(skip, features))
            features = up(torch.cat([skip * gates[-1], features], 1))
        return self.head(features).float(), gates[::-1]


class UnModNet(Network):
    """The edge separator, the mask predictor and the loop that runs them.

    Args:
        width: Channels of the first level, a multiple of 4; the paper has 64.
        channels: 3 for RGB or 1 for grey. The other kind of image is run as repeated or as separate channels.
        cell: Side of an attention cell at full size, a multiple of 4. 32 is the paper's grid on 256 pixels.
        dropout: After each bottleneck.
        edge_separator: If false, the predictor sees the plain Laplacian in place of modulo edges.
        nested: Whether each mask is confined to the one before it.
        threshold: Probability above which a mask is set. A mask that is set in error misleads all later passes,
            so a small network does better above the paper's 0.5.
        as_released: Whether norms and activations stand exactly where the authors' release has them.
        grid: If above 0, attention cuts any image into this many cells each way, as the release does with 8. Its cost
            then grows with the square of the pixels.
    """

    task = "unwrap"
    added_settings = MappingProxyType({"threshold": 0.5, "as_released": False, "grid": 0})

    def __init__(
        self,
        width: int = 12,
        channels: int = 3,
        cell: int = 8,
        dropout: float = 0.0,
        edge_separator: bool = True,
        nested: bool = True,
        threshold: float = 0.7,
        as_released: bool = False,
        grid: int = 0,
    ) -> None:
        super().__init__()
        require(min(width, cell) > 0 and width % 4 == cell % 4 == 0, "width and cell must be multiples of 4")
        require(channels in (1, 3), f"channels must be 1 or 3, not {channels}")
        require(0 < threshold < 1, f"threshold must lie between 0 and 1, not {threshold}")
        require(grid in (0, 1, 2, 4, 8), f"grid must be 0, 1, 2, 4 or 8, not {grid}")
        self.margin = math.log(threshold / (1 - threshold))
        self.channels = channels
        self.nested = nested
        design = (channels, width, cell, dropout, as_released, grid)
        self.separator = EdgeSeparator(*design) if edge_separator else None
        self.predictor = MaskPredictor(*design)
        self.use_channels_last()

    def prepare(self, image: Tensor) -> Tensor:
        """Give (B, C, H, W) the network's channels, and sides that all levels can halve."""
        image = pad_to_multiple(image, 16, at_least=32)
        return image.flatten(0, 1)[:, None] if self.channels == 1 else image.expand(-1, 3, -1, -1)

    def edges(self, counts: Tensor) -> Tensor:
        """Return what the predictor is given as the edges of prepared counts, in [0, 1]."""
        return (self.separator(counts) > 0).float() if self.separator else _by_maximum(laplacian(counts).abs())

    def forward(self, counts: Tensor) -> tuple[Tensor, Maps]:
        """Return the next mask's logits over the threshold's, with edges and gates, for (B, C, H, W) partial counts."""
        batch, channels, height, width = counts.shape
        prepared = self.prepare(counts)
        edges = self.edges(prepared)
        logits, gates = self.predictor(prepared, edges)

        def restore(image: Tensor, level: int = 0) -> Tensor:
            return image.reshape(batch, -1, *image.shape[2:])[
                ..., : (height - 1) // 2**level + 1, : (width - 1) // 2**level + 1
            ]

        maps = {f"gate_{level + 1}": restore(gate, level).float().mean(1) for level, gate in enumerate(gates)}
        logits = restore(logits).mean(1, keepdim=True) if channels == 1 else restore(logits)
        return logits - self.margin, {"edges": restore(edges).mean(1), **maps}

    def estimate(self, sample: ModuloSample) -> Estimate:
        """Unwrap. The maps are the first pass's edges and gates, and the first four masks."""
        maps: dict[str, Tensor] = {}

        def next_mask(counts: Tensor) -> Tensor:
            logits, seen = self(counts)
            maps.update({} if maps else seen)
            return logits > 0

        hdr = unwrap_iteratively(sample, next_mask, self.nested)
        counts = rollovers(hdr, sample.period)
        masks = {f"mask_{level}": (counts >= level).float().mean(1) for level in range(1, _MASKS_SHOWN + 1)}
        return Estimate(hdr, maps | masks)
