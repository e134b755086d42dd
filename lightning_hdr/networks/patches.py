"""Convolutions on chosen squares of an image only, after Ren et al., "SBNet", CVPR 2018."""

import torch
from torch import Tensor

from lightning_hdr.networks.unet import Residual

_MARGIN = 2  # The reach of a residual block.


class Patches:
    """Some cells of a grid that lies over a batch of images.

    Args:
        chosen: (N,) numbers of the cells, counted through the batch, row by row.
        grid: The batch size, and the rows and columns of cells.
    """

    def __init__(self, chosen: Tensor, grid: tuple[int, ...]) -> None:
        self.grid = grid
        _, rows, columns = grid
        self.image = chosen // (rows * columns)
        self.row = chosen // columns % rows
        self.column = chosen % columns

    def _cells(self, images: Tensor) -> Tensor:
        """Return a (B, rows, columns, h, w, ...) view of (B, ..., H, W) images."""
        _, rows, columns = self.grid
        pixels = images.movedim((-2, -1), (1, 2))
        return pixels.unflatten(2, (columns, -1)).unflatten(1, (rows, -1)).transpose(2, 3)

    def cut(self, images: Tensor) -> Tensor:
        """Return the (N, ..., h, w) chosen cells of (B, ..., H, W) images of any resolution."""
        return self._cells(images)[self.image, self.row, self.column].movedim((1, 2), (-2, -1))

    def paste(self, images: Tensor, patches: Tensor) -> None:
        """Write what `cut` would return into the images."""
        self._cells(images)[self.image, self.row, self.column] = patches.movedim((-2, -1), (1, 2))

    def surroundings(self, side: int) -> Tensor:
        """Return, for each patch with a margin, the numbers of its pixels among all patches' pixels.

        The result is (N, side + 4, side + 4). Where the next cell is not chosen, the patch's own border repeats.
        """
        batch, rows, columns = self.grid
        own = torch.arange(len(self.image), device=self.image.device)
        slots = own.new_full((batch, rows + 2, columns + 2), -1)
        slots[self.image, self.row + 1, self.column + 1] = own
        places = torch.arange(-_MARGIN, side + _MARGIN, device=own.device)
        cells = places // side + 1
        image, row, column, own = (each.view(-1, 1, 1) for each in (self.image, self.row, self.column, own))
        neighbour = slots[image, row + cells[:, None], column + cells]

        def pixel(patch: Tensor, within: Tensor) -> Tensor:
            return (patch * side + within[:, None]) * side + within

        return torch.where(neighbour < 0, pixel(own, places.clamp(0, side - 1)), pixel(neighbour, places % side))


class PatchResidual(Residual):
    """A residual block on patches, each of which also reads the borders of its chosen neighbours."""

    def __init__(self, width: int) -> None:
        super().__init__(width, normalised=True)
        self.first.padding = self.second.padding = (0, 0)

    def forward(self, patches: Tensor, surroundings: Tensor) -> Tensor:  # type: ignore[override]
        """Keep the shape (N, width, side, side); `surroundings` is from `Patches`."""
        pixels = patches.movedim(1, 3).flatten(0, 2)
        widened = pixels.index_select(0, surroundings.flatten()).unflatten(0, surroundings.shape)
        return self.change(widened.movedim(3, 1)).add_(patches)
