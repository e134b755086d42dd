"""What every network has in common."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lightning_hdr.contracts import Estimate
from lightning_hdr.recorded import Recorded

_WIDEST_SPREAD = 1000  # Single activations reach some tens of standard deviations.


class Network(Recorded, nn.Module):
    """A network that is a Method and can be rebuilt from its checkpoint.

    A subclass sets `task` and implements `estimate`. Its constructor takes plain values
    (numbers, text, lists), which are recorded in `settings`.
    """

    task: ClassVar[Literal["unwrap", "merge", "expand"]]
    reads_mosaics: ClassVar[bool] = False
    """Whether `estimate` takes a mosaic's four planes. Otherwise it gets them as two RGB images."""
    added_settings: ClassVar[Mapping[str, Any]] = {}
    """For each argument that stored files may lack because it is newer, the value that they were made with."""
    seen: frozenset[str] = frozenset()
    """The ids of the scenes that its weights have been trained on, which scoring leaves out."""
    half_precision: bool = True
    """Whether inference may run its convolutions in half precision."""

    def estimate(self, sample: Any) -> Estimate:
        """Map the task's sample, of any size, to an HDR image of that size."""
        raise NotImplementedError

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Return `estimate` of a sample, unless a subclass has a forward pass of its own."""
        return self.estimate(*args, **kwargs)

    def fits_float16(self) -> bool:
        """Tell whether the activations that batch norm has seen stay well below float16's greatest value, 65,504."""
        norms = (each for each in self.modules() if isinstance(each, nn.BatchNorm2d) and each.track_running_stats)
        return all(norm.running_var.max() < _WIDEST_SPREAD**2 for norm in norms)  # type: ignore[union-attr]

    def use_channels_last(self) -> None:
        """Store the kernels in the layout that convolutions run fastest in."""
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload, unused-ignore]


def pad_to_multiple(image: Tensor, multiple: int, at_least: int = 0) -> Tensor:
    """Repeat the last row and column of (B, C, H, W) until both sides divide by `multiple`."""
    least = -(-at_least // multiple)
    # In this form, an exporter can tell that the new sides divide.
    rows, columns = (
        torch.sym_max((side + multiple - 1) // multiple, least) * multiple - side for side in image.shape[-2:]
    )
    needed = torch.compiler.is_exporting() or rows or columns
    padding: Any = (0, columns, 0, rows)  # Symbolic sizes while exporting.
    return F.pad(image, padding, mode="replicate") if needed else image


def densely(layers: Iterable[nn.Module], features: Tensor) -> Tensor:
    """Return (B, C, H, W) features joined with each layer's output after a ReLU; a layer sees all before it."""
    for layer in layers:
        features = torch.cat([features, layer(features).relu_()], 1)
    return features


def stack_features(planes: Sequence[Tensor], multiple: int = 1) -> Tensor:
    """Join (B, C, H, W) planes, which need no gradient, in the type and layout that convolutions run in.

    The result is padded as by `pad_to_multiple`, without another copy.
    """
    if torch.compiler.is_exporting():  # Each write into a slice would become a scatter.
        return pad_to_multiple(torch.cat(list(planes), 1), multiple)
    kind, (batch, _, height, width) = planes[0].device.type, planes[0].shape
    dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else planes[0].dtype
    channels = sum(plane.shape[1] for plane in planes)
    joined = planes[0].new_empty(batch, channels, height + -height % multiple, width + -width % multiple, dtype=dtype)
    start = 0
    for plane in planes:
        joined[:, start : start + plane.shape[1], :height, :width] = plane
        start += plane.shape[1]
    joined[..., :height, width:] = joined[..., :height, width - 1 : width]
    joined[..., height:, :] = joined[..., height - 1 : height, :]
    return joined.contiguous(memory_format=torch.channels_last)
