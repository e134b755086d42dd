"""Run a local function on a large image piece by piece, in bounded memory."""

import math
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from lightning_hdr.contracts import Estimate

Window = tuple[slice, slice]
WHOLE = (slice(None), slice(None))
_BYTES_PER_PIXEL = 2048  # About what the papers' networks need at full width in float32.


def tile_on(device: torch.device, on_cpu: int) -> int:
    """Return the side of a tile. A CPU's suits its cache; on a GPU, a tile fills about a quarter of the memory."""
    if device.type != "cuda" or not torch.cuda.is_available():
        return on_cpu
    return math.isqrt(torch.cuda.get_device_properties(device).total_memory // (4 * _BYTES_PER_PIXEL))


def _spans(size: int, tile: int, halo: int) -> Iterator[tuple[slice, slice, slice]]:
    """Yield what to read, what to keep of it and where that goes; all start on a multiple of `halo`."""
    count = max(1, -(-(size - 2 * halo) // tile))
    step = -(-size // (count * halo)) * halo
    for start in range(0, size, step):
        first = max(0, start - halo)
        yield slice(first, start + step + halo), slice(start - first, start - first + step), slice(start, start + step)


def tiled(function: Callable[[Window], Tensor], size: tuple[int, ...], tile: int, halo: int) -> Tensor:
    """Assemble an (..., H, W) image from overlapping windows of about `tile` pixels a side.

    Args:
        function: Returns the result for a window of rows and columns.
        size: Height and width of the whole image.
        tile: Side of the part kept from each window.
        halo: Margin that is computed and dropped; a multiple of the network's coarsest stride.
    """
    if torch.compiler.is_exporting():  # A graph with free sizes cannot count tiles.
        return function((slice(0, size[0]), slice(0, size[1])))
    whole = None
    for read_rows, keep_rows, rows in _spans(size[0], tile, halo):
        for read_columns, keep_columns, columns in _spans(size[1], tile, halo):
            part = function((read_rows, read_columns))
            if part.shape[-2:] == tuple(size):
                return part
            if whole is None:  # Channels last, like the parts.
                whole = part.new_empty(len(part), *size, *part.shape[1:-2]).movedim((1, 2), (-2, -1))
            whole[..., rows, columns] = part[..., keep_rows, keep_columns]
    assert whole is not None
    return whole


def tiled_estimate(function: Callable[[Window], Estimate], size: tuple[int, ...], tile: int, halo: int) -> Estimate:
    """Do as `tiled` for an estimate whose maps have the image's size."""
    names: list[str] = []

    def joined(window: Window) -> Tensor:
        hdr, maps = function(window)
        names[:] = maps
        return torch.cat([hdr, *(values[:, None].float() for values in maps.values())], 1)

    whole = tiled(joined, size, tile, halo)
    colours = whole.shape[1] - len(names)
    return Estimate(whole[:, :colours].contiguous(), dict(zip(names, whole[:, colours:].unbind(1), strict=True)))
